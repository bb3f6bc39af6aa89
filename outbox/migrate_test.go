//go:build unix

package outbox

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
)

func TestStoredFormsAreFrozen(t *testing.T) {
	for i, sum := range []string{
		"0424484ce385f9303a0c1b080d66f4e3cbf37c23dd3c94e6043debdf6378ae6b",
		"1e5d4808a9ef7a89f41c429fb3ffab66639d569da6e70476f265c43aef898a9e",
		"17a58a204489485a7c36e546cd3a74799ec6cc94e65bb8faf898701f7fe73776",
	} {
		text := strings.ReplaceAll(migrations[i], "\r\n", "\n")
		assert.Equal(t, sum, fmt.Sprintf("%x", sha256.Sum256([]byte(text))),
			"databases have run migration %d already; add another instead", i+1)
	}
	assert.JSONEq(t, `{"endpoint_id":"e"}`, toJSON(endpointArgs{"e", nil}))
	assert.JSONEq(t, `{"endpoint_id":"e","others":["f"]}`, toJSON(endpointArgs{"e", []string{"f"}}))
	assert.Equal(t, "stdwebhook_endpoint", endpointArgs{}.Kind())
	assert.Equal(t, "stdwebhook_webhook", (&database{prefix: defaultPrefix}).queueName())
	assert.Equal(t, []DisabledReason{"gone", "failing", "requested", "unverified"},
		[]DisabledReason{DisabledGone, DisabledFailing, DisabledRequested, DisabledUnverified})
}

var (
	//go:embed testdata/version1.sql
	version1Rows string
	//go:embed testdata/version1_more.sql
	version1More string
	//go:embed testdata/version2.sql
	version2Rows string
)

func unmigrated(t *testing.T, from source, c Config) *Outbox {
	o, err := open(from, c)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, o.db.pool.Close()) })
	return o
}

func writeVersion1(t *testing.T, from source, url string) *Outbox {
	o, ctx := unmigrated(t, from, Config{}), t.Context()
	require.NoError(t, o.migrate(ctx, migrations[:1]))
	require.NoError(t, o.db.migrateRiver(ctx))
	require.NoError(t, second(o.db.pool.ExecContext(ctx, version1Rows+version1More)))
	require.NoError(t, o.db.do(ctx, `UPDATE webhook_endpoints SET url = $1`, url))
	return o
}

func TestVersion1DataStillWorks(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		to, clock, began := newReceiver(t), newClock(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		assert.ErrorContains(t, writeVersion1(t, from, to.url).Start(t.Context()), "call Migrate first")
		clock.micros.Store(micros(began.Add(time.Hour)))
		r := newRig(t, from, Config{now: clock.now, Saves: Rate{1, time.Hour}})

		e := r.endpoint("ep_1")
		e.PreviousSecretExpires = time.Time{}
		assert.Equal(t, Endpoint{
			ID: "ep_1", HeaderNames: []string{"Authorization", "X-Team"}, Created: began,
			Settings: Settings{URL: to.url, EventTypes: []string{"invoice.paid"}},
			Health:   deliver.Health{Failures: 2, FailingSince: began.Add(time.Second)},
		}, e)
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM webhook_endpoints
			WHERE headers || sealed_headers || options LIKE '%billing%'`))
		assert.Equal(t, []Attempt{{
			Started: began.Add(time.Second), Duration: 1500 * time.Microsecond, Outcome: deliver.Retry, Status: 503,
			Response: "later", Code: "http_status", Error: "status 503",
		}}, r.message("ep_1", "msg_queued").Log)
		assert.Equal(t, CodeEndpointDisabled, r.message("ep_deleted", "msg_failed").LastCode)
		all, err := r.Messages(r.ctx, acme, Query{Type: "invoice.paid", Since: began})
		require.NoError(t, err)
		assert.Len(t, all, 13)
		assert.Equal(t, len(`{"é": 5}`),
			r.count(`SELECT size FROM webhook_deliveries WHERE message_id = 'msg_available'`))
		kinds, err := queryAll(r.ctx, r.db.session, scanValue[string], `SELECT kind FROM river_job`)
		require.NoError(t, err)
		assert.Equal(t, []string{"send_email"}, kinds)

		uses := &usage{bucket: deliveriesBucket("ep_1")}
		require.NoError(t, r.db.readUsage(r.ctx, []*usage{uses}, r.now()))
		assert.Equal(t, 2, uses.used)
		var quota *QuotaError
		require.ErrorAs(t, third(r.CreateEndpoint(r.ctx, acme, Settings{URL: to.url})), &quota)
		assert.Equal(t, 20*time.Second, quota.RetryAfter)

		r.start()
		waitFor(t, "the stored messages", func() bool { return r.inStatus(Pending) == 1 })
		assert.ElementsMatch(t, []string{
			"msg_queued", "msg_active", "msg_parked", "msg_available", "msg_retryable", "msg_discarded",
			"msg_cancelled", "msg_jobless",
		}, to.ids())
		assert.Equal(t, CodeEndpointDeleted, r.message("ep_deleted", "msg_active").LastCode)
		require.NoError(t, third(r.Recover(r.ctx, acme, "ep_1", began)))
		waitFor(t, "the recovered message", func() bool { return r.inStatus(Delivered) == 10 })
		assert.Equal(t, `{"n": 4}`, string(to.last().body))
		assert.Equal(t, "Bearer frozen", to.last().header.Get("Authorization"))
		assert.Equal(t, "billing", to.last().header.Get("X-Team"))
		for _, text := range []string{
			"whsec_bmV3IGtleSBvZiB0aGUgZnJvemVuIGVuZHBvaW50ISE=", "whsec_b2xkIGtleSBvZiB0aGUgZnJvemVuIGVuZHBvaW50ISE=",
		} {
			secret, err := stdwebhook.ParseSecret(text)
			require.NoError(t, err)
			assert.True(t, to.last().signedBy(t, secret))
		}

		assert.Equal(t, began.Add(2*time.Hour), r.message("ep_1", "msg_later").NextAttempt)
		clock.advance(time.Hour)
		waitFor(t, "the retry", func() bool { return r.inStatus(Pending) == 0 })
		assert.Equal(t, 5, r.message("ep_1", "msg_later").Attempts)
	})
}

func TestVersion2DataStillWorks(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		to, clock, old := newReceiver(t), newClock(), unmigrated(t, from, Config{})
		require.NoError(t, old.db.migrateRiver(t.Context()))
		require.NoError(t, old.migrate(t.Context(), migrations[:2]))
		require.NoError(t, old.db.do(t.Context(), version2Rows))
		require.NoError(t, old.db.do(t.Context(), `UPDATE webhook_endpoints SET url = $1`, to.url))

		var failed, disabled atomic.Value
		clock.micros.Store(1798581970000000) // This is a moment after the kill.
		r := newRig(t, from, Config{
			now: clock.now, PollInterval: 10 * time.Millisecond,
			OnFailed:   func(_ context.Context, _ string, m Message) error { failed.Store(m.ID); return nil },
			OnDisabled: func(_ context.Context, name string, _ Endpoint) error { disabled.Store(name); return nil },
		})
		// Each step ends a wait of the old instance's: for a job, a hold, a retry and a pause, and a rate.
		var sent []string
		for _, step := range []struct {
			wait time.Duration
			ids  []string
		}{
			{0, []string{"overdue", "queued"}},
			{15 * time.Minute, []string{"held"}},
			{30 * time.Minute, []string{"retry", "paused", "behind_pause"}},
			{30 * time.Minute, []string{"behind_rate"}},
		} {
			clock.advance(step.wait)
			r.drain()
			sent = append(sent, step.ids...)
			require.ElementsMatch(t, sent, to.ids())
		}
		assert.Zero(t, r.inStatus(Pending))
		assert.Equal(t, 2, r.count(`SELECT attempts FROM webhook_deliveries WHERE message_id = 'retry'`))
		r.assertSentAsReleased(to.requests())

		r.start()
		waitFor(t, "the jobs and the hooks", func() bool {
			return r.count(`SELECT COUNT(*) FROM river_job WHERE state = 'available'`) == 0 &&
				r.count(`SELECT COUNT(*) FROM webhook_notices`) == 0
		})
		require.NoError(t, r.stop())
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM river_job WHERE state IN ('retryable', 'discarded')`))
		assert.Equal(t, "failed", failed.Load())
		assert.Equal(t, "gone", disabled.Load())
		assert.Len(t, to.ids(), len(sent))
	})
}

func TestMigrateFinishesWhatAFailureLeft(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		o, ctx := writeVersion1(t, from, newReceiver(t).url), t.Context()
		require.NoError(t, o.db.do(ctx, `ALTER TABLE river_job RENAME COLUMN kind TO hidden`))
		require.ErrorContains(t, o.Migrate(ctx), "deleting the first release's jobs")
		require.ErrorContains(t, o.Start(ctx), "at version 1 of")
		require.NoError(t, o.db.do(ctx, `ALTER TABLE river_job RENAME COLUMN hidden TO kind`))

		require.NoError(t, o.migrate(ctx, migrations)) // This is as far as a call gets that dies before it seals.
		r := newRig(t, from, Config{})
		assert.Equal(t, 1, r.count(`SELECT COUNT(*) FROM river_job`))
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM webhook_endpoints WHERE headers LIKE '%billing%'`))
	})
}

func (r *rig) requireItSends() {
	to := newReceiver(r.t)
	r.add(Settings{URL: to.url})
	id := r.publish(paid)
	r.start()
	waitFor(r.t, "the request", func() bool { return slices.Contains(to.ids(), id) })
	require.NoError(r.t, r.stop())
}

func TestInstancesMigrateTogether(t *testing.T) {
	for _, old := range []bool{false, true} {
		t.Run(fmt.Sprint("upgrade=", old), func(t *testing.T) {
			onEach(t, func(t *testing.T, from source) {
				if old {
					writeVersion1(t, from, newReceiver(t).url)
				}
				var instances []*Outbox
				for range 4 {
					o := unmigrated(t, from, Config{})
					require.NoError(t, o.db.pool.Ping()) // SQLite's switch to WAL does not wait for others.
					instances = append(instances, o)
				}
				require.Empty(t, together(4, func(i int) error { return instances[i].Migrate(t.Context()) }))
				newRig(t, from, Config{}).requireItSends()
			})
		})
	}
}

func TestSchemaVersions(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		assert.ErrorContains(t, unmigrated(t, from, Config{}).Start(t.Context()), "call Migrate first")
		r := newRig(t, from, Config{})
		next := append(slices.Clone(migrations), `CREATE TABLE later (seq {serial})`)
		require.ErrorContains(t, r.migrate(r.ctx, append(slices.Clone(next), `NOT SQL`)),
			fmt.Sprint("migration ", len(next)+1))
		require.NoError(t, r.Migrate(r.ctx), "a failed upgrade leaves nothing behind")

		require.NoError(t, r.migrate(r.ctx, next))
		require.NoError(t, r.migrate(r.ctx, next))
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM later`))
		assert.ErrorIs(t, r.Migrate(r.ctx), ErrNewerSchema)
		assert.ErrorIs(t, r.Start(r.ctx), ErrNewerSchema)
	})
}

func TestTheServiceNeedsNoRightToChangeTheSchema(t *testing.T) {
	t.Parallel()
	from, role := newPostgres(t), fmt.Sprint("service", time.Now().UnixNano())
	owner := newRig(t, from, Config{})
	owner.exec(strings.ReplaceAll(`CREATE ROLE service LOGIN PASSWORD 'made up';
		REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO service;
		GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO service`, "service", role))
	r := &rig{t: t, ctx: t.Context()}
	r.Outbox = unmigrated(t, from.with(func(c *pgx.ConnConfig) { c.User, c.Password = role, "made up" }), Config{})
	require.ErrorContains(t, r.db.do(r.ctx, `CREATE TABLE mine (n INT)`), "permission denied")
	r.requireItSends()
	assert.Equal(t, 1, r.inStatus(Delivered))
	assert.NoError(t, r.sweep(r.ctx))
}

func TestTablePrefix(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		app := unmigrated(t, from, Config{})
		require.NoError(t, app.db.do(t.Context(), `CREATE TABLE webhook_events (name TEXT);
			INSERT INTO webhook_events VALUES ('mine')`))
		require.ErrorContains(t, app.Migrate(t.Context()), "set Config.TablePrefix")

		// Each outbox has an endpoint with the same id, and gets only its own message.
		var rigs []*rig
		receivers := []*receiver{newReceiver(t), newReceiver(t)}
		for i, prefix := range []string{"sent_webhook_", strings.Repeat("long", 7) + "est"} {
			r := newRig(t, from, Config{TablePrefix: prefix, NewEndpointID: func() string { return "ep_1" }})
			r.add(Settings{URL: receivers[i].url})
			r.start()
			rigs = append(rigs, r)
		}
		ids := []string{rigs[0].publish(paid), rigs[1].publish(paid)}
		for i, r := range rigs {
			waitFor(t, "the delivery", func() bool { return r.inStatus(Delivered) == 1 })
			assert.Equal(t, ids[i:i+1], receivers[i].ids())
			require.NoError(t, r.sweep(r.ctx))
		}
		names, err := queryAll(t.Context(), app.db.session, scanValue[string], `SELECT name FROM webhook_events`)
		require.NoError(t, err)
		assert.Equal(t, []string{"mine"}, names)
	})
}

func TestNoSQLiteDriverIsLinked(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := slices.DeleteFunc(strings.Fields(string(out)), func(p string) bool {
		return !strings.Contains(p, "sqlite") || strings.HasPrefix(p, "github.com/riverqueue/river/")
	})
	assert.Contains(t, string(out), "riversqlite")
	assert.Empty(t, packages)
}
