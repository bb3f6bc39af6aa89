//go:build unix

package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

var isolationLevels = []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

// beforeStatement is called before each statement, BEGIN and COMMIT included.
type beforeStatement func(query string)

func (f beforeStatement) TraceQueryStart(ctx context.Context, _ *pgx.Conn, q pgx.TraceQueryStartData) context.Context {
	f(q.SQL)
	return ctx
}

func (beforeStatement) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

// with returns a Postgres source whose connections have the changed settings.
func (s source) with(change func(*pgx.ConnConfig)) source {
	config, err := pgx.ParseConfig(strings.TrimPrefix(string(s), "pgx "))
	if err != nil {
		panic(err)
	}
	change(config)
	return source("pgx " + stdlib.RegisterConnConfig(config))
}

func (s source) traced(f beforeStatement) source {
	return s.with(func(c *pgx.ConnConfig) { c.Tracer = f })
}

// stranded counts the pending messages for which neither a wakeup nor the endpoint's due time comes in time. A pause
// or a hold may put that off.
func (r *rig) stranded() int {
	return r.count(`SELECT COUNT(*) FROM webhook_deliveries d WHERE state = 'pending'
		AND NOT EXISTS (SELECT 1 FROM webhook_wakeups w
			WHERE w.endpoint_id = d.endpoint_id AND w.due_at <= {greatest}(d.due_at, $1))
		AND NOT EXISTS (SELECT 1 FROM webhook_endpoints e WHERE e.id = d.endpoint_id
			AND e.due_at BETWEEN 1 AND {greatest}(d.due_at, $1, e.paused_until, e.held_until))`, micros(r.now()))
}

func TestPublishCommitsAtEachStepOfTheLastTurn(t *testing.T) {
	t.Parallel()
	from, before := newPostgres(t), func() {}
	app := newRig(t, from, Config{})
	r := newRig(t, from.traced(func(string) { before() }), Config{
		Deliveries: noLimit.Deliveries, PollInterval: time.Millisecond, now: app.clock.now,
	})
	to := newReceiver(t)
	id, _ := r.add(Settings{URL: to.url})
	for _, level := range isolationLevels {
		for step, reached := 1, true; reached; step++ {
			app.publish(paid)
			tx, err := app.db.pool.BeginTx(r.ctx, &sql.TxOptions{Isolation: level})
			require.NoError(t, err)
			late, err := app.Publish(r.ctx, tx, acme, paid)
			require.NoError(t, err)
			require.Equal(t, []string{id}, r.dueNow())

			statements := 0
			before = func() {
				if statements++; statements == step {
					assert.NoError(t, errors.Join(tx.Commit(), second(app.db.foldWakeups(r.ctx))))
				}
			}
			r.work(id)
			before = func() {}
			if reached = statements >= step; !reached {
				require.Greater(t, statements, 10, "the trace misses the turn")
				require.NoError(t, tx.Commit())
			}
			r.drain() // The clock stands still, so no hold runs out.
			require.Equal(t, Delivered, r.message(id, late).Status, "%v, before statement %d", level, step)
		}
	}
	assert.Len(t, to.ids(), r.inStatus(Delivered), "nothing is sent twice")
}

// A world interleaves an application's calls with the steps of turns, in an order that its seed decides.
type world struct {
	*rig
	app       *rig // This is on the same clock, and is not traced.
	random    *rand.Rand
	to        *receiver
	endpoints []string
	jobs      []string
	turns     []*turn
	open      []openPublish
	committed []string
	undone    []string
}

type openPublish struct {
	tx *sql.Tx
	id string // It is empty while the transaction has only its snapshot.
}

func takeAny[T any](random *rand.Rand, from *[]T) (T, bool) {
	if len(*from) == 0 {
		return *new(T), false
	}
	i := random.IntN(len(*from))
	taken := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return taken, true
}

func (w *world) beginPublish() {
	var options sql.TxOptions
	if w.db.dialect == Postgres {
		options.Isolation = isolationLevels[w.random.IntN(len(isolationLevels))]
	}
	tx, err := w.app.db.pool.BeginTx(w.ctx, &options)
	require.NoError(w.t, err)
	require.NoError(w.t, second(tx.ExecContext(w.ctx, `SELECT COUNT(*) FROM webhook_endpoints`)))
	w.open = append(w.open, openPublish{tx: tx})
	for w.db.dialect == SQLite && len(w.open) > 0 { // It has one writer, so nothing can come between.
		w.advancePublish()
	}
}

// advancePublish takes one open transaction a step further.
func (w *world) advancePublish() {
	p, found := takeAny(w.random, &w.open)
	switch {
	case !found:
	case p.id == "":
		id, err := w.app.Publish(w.ctx, p.tx, acme, paid)
		require.NoError(w.t, err)
		w.open = append(w.open, openPublish{p.tx, id})
	case w.random.IntN(5) == 0:
		require.NoError(w.t, p.tx.Rollback())
		w.undone = append(w.undone, p.id)
	default:
		require.NoError(w.t, p.tx.Commit())
		w.committed = append(w.committed, p.id)
	}
}

func (w *world) addEndpoint() string {
	id, _ := w.add(Settings{URL: w.to.url})
	return id
}

func (w *world) step() {
	i := w.random.IntN(len(w.endpoints))
	allow := func(err error) {
		for _, expected := range []error{ErrNotFound, ErrDisabled, ErrPending, ErrNotPending} {
			if errors.Is(err, expected) {
				return
			}
		}
		require.NoError(w.t, err)
	}
	switch id, n := w.endpoints[i], w.random.IntN(100); {
	case n < 15 && len(w.open) < 5:
		w.beginPublish()
	case n < 20:
		w.advancePublish()
	case n < 30:
		w.to.respond(http.StatusOK)
		w.work(id)
	case n < 40:
		w.jobs = append(w.jobs, slices.Sorted(slices.Values(w.dueNow()))...)
	case n < 58:
		if job, found := takeAny(w.random, &w.jobs); found {
			if t := w.beginTurn(job); t != nil {
				w.turns = append(w.turns, t)
			}
		}
	case n < 78:
		if t, found := takeAny(w.random, &w.turns); found {
			w.to.respond([]int{200, 200, 200, 200, 200, 200, 500, 500, 429, 410}[w.random.IntN(10)])
			if w.sendBatch(t); w.random.IntN(10) > 0 { // Otherwise its process dies.
				w.clock.advance(time.Duration(w.random.IntN(8)/7) * w.config.RescueAfter)
				w.endTurn(t)
			}
		}
	case n < 80:
		takeAny(w.random, &w.jobs)
	case n < 85:
		w.clock.advance([]time.Duration{time.Second, w.config.RescueAfter}[w.random.IntN(2)])
	case n < 87:
		allow(w.Disable(w.ctx, acme, id))
	case n < 93:
		allow(w.Enable(w.ctx, acme, id))
	case n < 94:
		allow(w.DeleteEndpoint(w.ctx, acme, id))
		w.endpoints[i] = w.addEndpoint()
	case n < 96:
		allow(third(w.Recover(w.ctx, acme, id, time.Time{})))
	case len(w.committed) > 0:
		message := w.committed[w.random.IntN(len(w.committed))]
		if n < 98 {
			allow(w.Replay(w.ctx, acme, id, message))
		} else {
			allow(w.SendNow(w.ctx, acme, id, message))
		}
	}
}

func TestNoCommittedEventIsLeftWithoutAJob(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			onEach(t, func(t *testing.T, from source) { runWorld(t, from, seed) })
		})
	}
}

func runWorld(t *testing.T, from source, seed uint64) {
	w := &world{random: rand.New(rand.NewPCG(seed, 13)), to: newReceiver(t)}
	made := 0
	c := Config{
		Deliveries: noLimit.Deliveries, Saves: noLimit.Deliveries, Resends: noLimit.Deliveries, PerEndpoint: 1,
		Schedule:      deliver.Schedule{Waits: []time.Duration{time.Second, time.Minute}},
		NewEndpointID: func() string { made++; return fmt.Sprint("ep_", made) },
	}
	w.app = newRig(t, from, c)
	w.rig = w.app
	steps := 500
	if from.dialect() == Postgres {
		c.now, c.sleep, c.PollInterval, steps = w.app.clock.now, w.app.config.sleep, time.Millisecond, 700
		var mu sync.Mutex // A job's turns can make their checkpoints at the same time.
		w.rig = newRig(t, from.traced(func(query string) {
			mu.Lock()
			defer mu.Unlock()
			if w.random.IntN(30) == 0 {
				w.advancePublish()
			}
			// A message is most easily missed around the changes to an endpoint's due time.
			if strings.Contains(query, "UPDATE webhook_endpoints SET") {
				for w.random.IntN(3) > 0 {
					w.advancePublish()
				}
			}
		}), c)
		w.clock = w.app.clock
	}
	w.endpoints = []string{w.addEndpoint(), w.addEndpoint()}
	for step := range steps {
		w.step()
		require.Zero(t, w.app.stranded(), "after step %d", step)
	}
	for len(w.open) > 0 {
		w.advancePublish()
	}

	// The jobs and turns that remain are lost, and the sweep never runs.
	w.to.respond(http.StatusOK)
	for range 3 {
		w.after(time.Hour)
	}
	assert.Zero(t, w.count(`SELECT COUNT(*) FROM webhook_deliveries
		WHERE state = 'pending' AND endpoint_id IN (SELECT id FROM webhook_endpoints)`))
	assert.Zero(t, w.count(`SELECT COUNT(*) FROM webhook_wakeups
		WHERE endpoint_id IN (SELECT id FROM webhook_endpoints)`))
	ids := func(where string) []string {
		ids, err := queryAll(w.ctx, w.db.session, scanValue[string],
			`SELECT DISTINCT message_id FROM webhook_deliveries `+where)
		require.NoError(t, err)
		return ids
	}
	assert.ElementsMatch(t, w.committed, ids(""))
	assert.Subset(t, w.committed, w.to.ids(), "nothing that was rolled back is sent")
	assert.Subset(t, w.to.ids(), ids(`WHERE state = 'delivered'`))
	assert.Greater(t, w.inStatus(Delivered), 20)
	assert.NotEmpty(t, w.undone)
}

func TestAWaitingJobIsNotDuplicated(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		r.add(Settings{URL: to.url})
		r.publish(paid)
		for range 4 { // Nothing takes the job, as when the queue is paused.
			require.NoError(t, r.byHand.dispatch(r.ctx))
			r.clock.advance(r.config.RescueAfter)
		}
		require.Equal(t, []int{1}, r.rowsIn("river_job"))

		r.exec(`DELETE FROM river_job`)
		require.NoError(t, r.byHand.dispatch(r.ctx))
		assert.Equal(t, []int{1}, r.rowsIn("river_job"), "a lost job is replaced at once")
	})
}
