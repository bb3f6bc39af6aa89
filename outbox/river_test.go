//go:build unix

package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The application's job has the kind and the queue that version 1 of the outbox used.
type appArgs struct{}

func (appArgs) Kind() string                 { return "webhook_delivery" }
func (appArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: "webhooks"} }

// newAppClient returns an application's client, which has a periodic job and rescues others after a second.
func (r *rig) newAppClient(worked *atomic.Int64) *river.Client[*sql.Tx] {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[appArgs]) error {
		worked.Add(1)
		return nil
	}))
	client, err := river.NewClient(r.db.riverDriver(), &river.Config{
		Logger: slog.New(slog.DiscardHandler), Workers: workers,
		Queues:     map[string]river.QueueConfig{"webhooks": {MaxWorkers: 2}},
		JobTimeout: time.Second, RescueStuckJobsAfter: time.Second,
		TestOnly: true, // This starts its rescuer at once.
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(time.Second),
			func() (river.JobArgs, *river.InsertOpts) { return appArgs{}, nil }, nil)},
	})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, client.Stop(context.Background())) })
	return client
}

func TestBesideAnApplicationsRiverClient(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, quickRescue()), newReceiver(t)
		var worked atomic.Int64
		app := r.newAppClient(&worked)
		for range 3 {
			require.NoError(t, second(app.Insert(r.ctx, appArgs{}, nil)))
		}
		// One of the application's jobs has ended, and the process that ran another has died.
		r.exec(`UPDATE river_job SET state = 'cancelled', finalized_at = created_at WHERE id = 1`)
		r.exec(`UPDATE river_job SET state = 'running', attempt = 1, attempted_at = '2020-01-01 00:00:00' WHERE id = 2`)
		require.NoError(t, r.Migrate(r.ctx))
		require.NoError(t, r.sweep(r.ctx))

		release := to.hang(t)
		r.add(Settings{URL: to.url})
		r.publish(paid)
		sender := startChild(t, "sender", from)
		waitFor(t, "the request", func() bool { return len(to.requests()) > 0 })
		sender.kill()
		release()
		states, err := queryAll(r.ctx, r.db.session, scanValue[string],
			`SELECT state FROM river_job WHERE queue = 'webhooks' ORDER BY id`)
		require.NoError(t, err)
		require.Equal(t, []string{"cancelled", "running", "available"}, states)
		assert.Equal(t, []int{0}, r.rowsIn("river_leader"))

		// The application's leader discards the dead sender's job, whose kind it does not know, and that loses nothing.
		r.exec(`UPDATE river_job SET attempted_at = '2020-01-01 00:00:00' WHERE state = 'running'`)
		require.NoError(t, app.Start(context.WithoutCancel(r.ctx)))
		waitFor(t, "the rescuer", func() bool {
			return r.count(`SELECT COUNT(*) FROM river_job WHERE id = 2 AND state = 'running'`) == 0
		})
		r.start()
		r.publishMany(acme, 10, paid)
		waitFor(t, "both clients' work", func() bool {
			return r.inStatus(Delivered) == 11 && worked.Load() >= 4 &&
				r.count(`SELECT COUNT(*) FROM river_job WHERE id IN (2, 3) AND state = 'completed'`) == 2
		})
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM river_job WHERE queue = 'webhooks' AND state = 'discarded'`))
	})
}

// applyRiver runs River's SQL for some versions and records none, as an application's own migration tool does.
func applyRiver(t *testing.T, o *Outbox, first, last int) {
	migrator, err := rivermigrate.New(o.db.riverDriver(), nil)
	require.NoError(t, err)
	for _, m := range migrator.AllVersions() {
		if first <= m.Version && m.Version <= last {
			text := strings.ReplaceAll(m.SQLUp, "/* TEMPLATE: schema */", "") // The command migrate-get does the same.
			require.NoError(t, second(o.db.pool.ExecContext(t.Context(), text)))
		}
	}
}

// recordRiver runs River's own migrator up to a version.
func recordRiver(t *testing.T, o *Outbox, version int) {
	migrator, err := rivermigrate.New(o.db.riverDriver(), nil)
	require.NoError(t, err)
	options := &rivermigrate.MigrateOpts{TargetVersion: version}
	require.NoError(t, second(migrator.Migrate(t.Context(), rivermigrate.DirectionUp, options)))
}

func TestRiverTablesThatTheApplicationMade(t *testing.T) {
	t.Parallel()
	const latest = math.MaxInt
	for name, prepare := range map[string]func(*testing.T, *Outbox){
		"empty record":    func(t *testing.T, o *Outbox) { applyRiver(t, o, 1, latest) },
		"oldest accepted": func(t *testing.T, o *Outbox) { applyRiver(t, o, 1, oldestRiver[o.db.dialect]) },
		"no record": func(t *testing.T, o *Outbox) {
			applyRiver(t, o, 1, latest)
			require.NoError(t, o.db.do(t.Context(), `DROP TABLE river_migration`))
		},
		"record that a failed migrator began": func(t *testing.T, o *Outbox) {
			applyRiver(t, o, 1, latest)
			require.NoError(t, o.db.do(t.Context(), `DROP TABLE river_migration`))
			recordRiver(t, o, 1)
		},
		"changed tools": func(t *testing.T, o *Outbox) {
			recordRiver(t, o, 6)
			applyRiver(t, o, 7, latest)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, from source) {
				app := unmigrated(t, from, Config{})
				prepare(t, app)
				require.NoError(t, second(app.jobs.Insert(t.Context(), appArgs{}, nil)))
				r := newRig(t, from, Config{})
				require.NoError(t, r.Migrate(r.ctx))
				r.requireItSends()
				require.NoError(t, r.sweep(r.ctx))
				assert.Equal(t, 1, r.count(`SELECT COUNT(*) FROM river_job WHERE queue = 'webhooks'`))
			})
		})
	}
}

func TestOldRiverTables(t *testing.T) {
	t.Parallel()
	t.Run("the application's are named and left alone", func(t *testing.T) {
		onEach(t, func(t *testing.T, from source) {
			o, ctx := unmigrated(t, from, Config{}), t.Context()
			oldest := oldestRiver[from.dialect()]
			cause := fmt.Sprint("River's schema is older than its version ", oldest)
			applyRiver(t, o, 1, oldest-1)
			require.ErrorContains(t, o.Migrate(ctx), cause)
			require.NoError(t, o.migrate(ctx, migrations))
			require.ErrorContains(t, o.Start(ctx), cause)
			applyRiver(t, o, oldest, math.MaxInt)
			newRig(t, from, Config{}).requireItSends()
		})
	})
	t.Run("those of River's migrator are upgraded", func(t *testing.T) {
		onEach(t, func(t *testing.T, from source) {
			recordRiver(t, unmigrated(t, from, Config{}), 5)
			newRig(t, from, Config{}).requireItSends()
		})
	})
}
