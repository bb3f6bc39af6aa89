//go:build unix

package outbox

import (
	"database/sql"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These are the modes that the manual names for PgBouncer. In two of them pgx does not know the arguments' types.
func TestPgxModesThatPrepareNoStatement(t *testing.T) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			from := newPostgres(t).with(func(c *pgx.ConnConfig) { c.DefaultQueryExecMode = mode })
			r, to := newRig(t, from, Config{now: time.Now, Schedule: steps(time.Hour)}), newReceiver(t)
			event := Event{ID: "evt_1", Type: paid.Type, Body: paid.Body, Metadata: map[string]string{"a": `'\é`}}
			id, _ := r.add(Settings{URL: to.url, Ordered: true, Metadata: event.Metadata})
			to.respond(http.StatusInternalServerError)
			r.start()
			r.publish(event)
			waitFor(t, "the retry's wait", func() bool { return r.backlog(id).Reason == WaitRetry })
			assert.Equal(t, Stats{Pending: 1}, r.stats())

			require.NoError(t, r.Disable(r.ctx, acme, id))
			require.NoError(t, r.Enable(r.ctx, acme, id))
			to.respond(http.StatusOK)
			require.NoError(t, third(r.Recover(r.ctx, acme, id, time.Time{})))
			waitFor(t, "the delivery", func() bool { return r.inStatus(Delivered) == 1 })
			assert.Equal(t, paid.Body, to.last().body)
			stored, err := r.Event(r.ctx, acme, event.ID)
			require.NoError(t, err)
			assert.Equal(t, event, stored)
			assert.Equal(t, Delivered, r.ping(id).Status)
			require.NoError(t, r.sweep(r.ctx))
			require.NoError(t, r.EraseAccount(r.ctx, acme))
		})
	}
}

func TestPublishingOneIDTwiceAtOnceAboveReadCommitted(t *testing.T) {
	t.Parallel()
	r, event := newRig(t, newPostgres(t), Config{}), envelope("evt_1", paid.Type)
	r.add(Settings{URL: newReceiver(t).url})
	tx, err := r.db.pool.BeginTx(r.ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	require.NoError(t, err)
	require.NoError(t, second(tx.ExecContext(r.ctx, `SELECT 1`))) // This takes its snapshot.
	r.publish(event)
	assert.Equal(t, "40001", sqlState(second(r.Publish(r.ctx, tx, acme, event))))
	require.NoError(t, tx.Rollback())
	r.publish(event)
	assert.Equal(t, 1, r.inStatus(Pending))
}

func TestABacklogEndsUnderAStatementTimeout(t *testing.T) {
	t.Parallel()
	for name, end := range backlogEndings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from := newPostgres(t).with(func(c *pgx.ConnConfig) { c.RuntimeParams["statement_timeout"] = "20s" })
			r, to := newRig(t, from, Config{}), newReceiver(t)
			id, _ := r.add(Settings{URL: to.url})
			r.pileUp(id, 3000)
			// These make a statement that changes the whole backlog too slow, as a million rows would.
			r.exec(`CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN PERFORM pg_sleep(60) FROM changed HAVING COUNT(*) > 2000; RETURN NULL; END'`)
			for _, change := range []string{"UPDATE", "DELETE"} {
				r.exec(`CREATE TRIGGER slow_` + change + ` AFTER ` + change + ` ON webhook_deliveries
					REFERENCING OLD TABLE AS changed EXECUTE FUNCTION slow()`)
			}
			require.NoError(t, end(r.ctx, r, to, id))
			assert.Zero(t, r.inStatus(Pending))
		})
	}
}
