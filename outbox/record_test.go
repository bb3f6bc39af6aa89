//go:build unix

package outbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// A droppingConn closes at the first commit after it is armed, before or after the server has got that.
type droppingConn struct {
	net.Conn
	armed   *atomic.Bool
	arrives bool
}

func (c droppingConn) Write(data []byte) (int, error) {
	if !bytes.HasSuffix(data, []byte("commit\x00")) || !c.armed.Swap(false) {
		return c.Conn.Write(data)
	}
	if c.arrives {
		_, _ = c.Conn.Write(data)
		_, _ = c.Read(make([]byte, 1))
	}
	_ = c.Close()
	return 0, io.ErrUnexpectedEOF
}

func TestAConnectionThatDropsAtTheCommitLogsEachAttemptOnce(t *testing.T) {
	t.Parallel()
	for _, arrives := range []bool{true, false} {
		var armed atomic.Bool
		calls := 0
		r := newRig(t, newPostgres(t).with(func(c *pgx.ConnConfig) {
			dial := c.DialFunc
			c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				return droppingConn{conn, &armed, arrives}, err
			}
		}), Config{
			Deliveries: noLimit.Deliveries,
			OnAttempt:  func(context.Context, string, Message, Attempt) { calls++ },
		})
		to := newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		const events = firstBatch + 1
		r.publishMany(acme, events, paid)
		armed.Store(true)
		r.work(id)
		require.False(t, armed.Load())
		r.drain() // The clock stands still, so no hold runs out.
		assert.Len(t, to.requests(), events)
		assert.Equal(t, events, r.count(`SELECT COUNT(*) FROM webhook_attempts`))
		assert.Equal(t, events, calls)
	}
}

// Another instance freezes in an API call, and so keeps an endpoint locked, just before or during its turn.
func TestATurnThatWaitsForALockLeavesItsConnectionToOthers(t *testing.T) {
	for _, step := range []string{"hold", "record"} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			from, own, healthy := newPostgres(t), newReceiver(t), newReceiver(t)
			app := newRig(t, from, Config{})
			var tries atomic.Int64
			var locked atomic.Bool
			r := newRig(t, from.traced(func(query string) {
				if locked.Load() && strings.Contains(query, "webhook_endpoints") {
					tries.Add(1)
				}
			}), Config{MaxConnections: 1, Deliver: deliver.Config{Timeout: time.Hour}, now: app.clock.now})
			id, _ := app.add(Settings{URL: own.url})
			other, _, err := app.CreateEndpoint(r.ctx, rival, Settings{URL: healthy.url})
			require.NoError(t, err)
			message := app.publish(paid)
			app.publishMany(rival, 1, paid)

			tx, err := app.db.pool.BeginTx(r.ctx, nil)
			require.NoError(t, err)
			lock := func() {
				assert.NoError(t, second(session{app.db, tx}.lockEndpoint(r.ctx, acme, id)))
				locked.Store(true)
			}
			if step == "hold" {
				lock()
			} else {
				own.handle(func(http.ResponseWriter, *http.Request) { lock() })
			}
			var jobs sync.WaitGroup
			t.Cleanup(jobs.Wait)
			jobs.Go(func() { r.byHand.take([]string{id}) })
			waitFor(t, "a try at the lock", func() bool { return tries.Load() > 0 })
			jobs.Go(func() { r.byHand.take([]string{other.ID}) })
			waitFor(t, "the healthy endpoint", func() bool { return app.inStatus(Delivered) == 1 })
			require.NoError(t, tx.Rollback())
			jobs.Wait()
			r.work()
			r.drain()
			assert.Equal(t, Delivered, app.message(id, message).Status)
			assert.Len(t, own.requests(), 1)
		})
	}
}

// Postgres keeps a statement's plan after five uses, until the table is next analysed.
func TestRecordingReadsOnlyItsBatchWithPlansFromANewDatabase(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, newPostgres(t), Config{Deliveries: noLimit.Deliveries}), newReceiver(t)
	r.db.pool.SetMaxOpenConns(1)
	r.exec(`ALTER TABLE webhook_deliveries SET (autovacuum_enabled = false)`)
	r.add(Settings{URL: to.url})
	for range 10 {
		r.sendOne(paid)
	}
	const backlog = 2000
	r.publishMany(acme, backlog, paid)
	id := r.dueNow()[0]
	sending := r.beginTurn(id)
	r.sendBatch(sending)
	g, c := sending.engine, sending.report(true)
	require.NoError(t, r.db.transact(r.ctx, func(tx session) error {
		rowsRead := func() int {
			n, err := queryOne(r.ctx, tx, scanValue[int], `SELECT seq_tup_read + idx_tup_fetch
				FROM pg_stat_xact_user_tables WHERE relname = 'webhook_deliveries'`)
			require.NoError(t, err)
			return n
		}
		before := rowsRead()
		visits, err := g.lockAll(r.ctx, tx, []*checkpoint{c})
		require.NoError(t, errors.Join(err, g.record(r.ctx, tx, visits), g.load(r.ctx, tx, visits)))
		assert.Len(t, c.plan.batch, 2*firstBatch)
		assert.Less(t, rowsRead()-before, backlog/2)
		return nil
	}))
}
