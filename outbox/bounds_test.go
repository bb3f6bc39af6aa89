//go:build unix

package outbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A rowMeter counts the rows that Postgres reads for each statement, and the rows that it changes
// or returns. Unlike a statement timeout, that gives the same result on a busy machine.
type rowMeter struct {
	t    testing.TB
	from source
	on   bool
	// dead counts old versions of rows too. How many are read can depend on other tests' transactions.
	dead                        bool
	before, read, most, touched int
	running, heaviest           string
}

// newMeteredRig returns a rig with one connection, whose tables are analysed only when the test says so.
func newMeteredRig(t *testing.T, c Config) (*rig, *rowMeter) {
	m := &rowMeter{t: t, from: newPostgres(t)}
	r := newRig(t, m.from.with(func(c *pgx.ConnConfig) { c.Tracer = m }), c)
	r.db.pool.SetMaxOpenConns(1)
	for _, table := range []string{"events", "deliveries", "attempts", "wakeups", "notices", "rate_uses"} {
		r.exec(`ALTER TABLE webhook_` + table + ` SET (autovacuum_enabled = false)`)
	}
	return r, m
}

func (m *rowMeter) readSoFar(conn *pgx.Conn) int {
	results, err := conn.PgConn().Exec(m.t.Context(), `SELECT pg_stat_clear_snapshot();
		SELECT SUM(CASE WHEN relkind = 'r' OR `+strconv.FormatBool(m.dead)+`
			THEN pg_stat_get_tuples_returned(oid) + pg_stat_get_xact_tuples_returned(oid)
			ELSE pg_stat_get_tuples_fetched(oid) + pg_stat_get_xact_tuples_fetched(oid) END)
		FROM pg_class WHERE relname LIKE 'webhook%'`).ReadAll()
	if !assert.NoError(m.t, err) {
		return 0
	}
	n, err := strconv.Atoi(string(results[1].Rows[0][0]))
	assert.NoError(m.t, err)
	return n
}

func (m *rowMeter) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	if m.on {
		m.before, m.running = m.readSoFar(conn), data.SQL
	}
	return ctx
}

func (m *rowMeter) TraceQueryEnd(_ context.Context, conn *pgx.Conn, data pgx.TraceQueryEndData) {
	if !m.on || data.Err != nil {
		return
	}
	read := m.readSoFar(conn) - m.before
	m.read, m.touched = m.read+read, max(m.touched, int(data.CommandTag.RowsAffected()))
	if read > m.most {
		m.most, m.heaviest = read, m.running
	}
}

// meteredRows is several times what one statement may read.
const meteredRows = 10 * failBatch

// assertBounded checks that each statement of do handles a batch, and that all of them read each row a few times.
func (m *rowMeter) assertBounded(do func() error) {
	m.t.Helper()
	*m = rowMeter{t: m.t, from: m.from, on: true}
	err := do()
	m.on = false
	require.NoError(m.t, err)
	assert.Positive(m.t, m.read)
	assert.LessOrEqual(m.t, m.touched, failBatch)
	assert.Less(m.t, m.most, 4*failBatch, m.heaviest)
	assert.Less(m.t, m.read, 20*meteredRows)
}

const countTo = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) `

// pileUp stores what n publishes to one of acme's endpoints would, but faster. The ids are old_1 and so on.
func (r *rig) pileUp(endpointID string, n int) {
	r.t.Helper()
	first := micros(r.now()) - int64(n)
	r.exec(countTo+`INSERT INTO webhook_events (account, id, body, created_at)
		SELECT 'acme', 'old_' || i, CAST('{}' AS {bytes}), CAST($2 AS BIGINT) + i FROM n`, n, first)
	r.exec(countTo+`INSERT INTO webhook_deliveries (account, endpoint_id, message_id, type, size, state, attempts,
			last_error, created_at, due_at, ended_at)
		SELECT 'acme', CAST($3 AS TEXT), 'old_' || i, 'old', 2, 'pending', 0, '', CAST($2 AS BIGINT) + i, $2 + i, 0
		FROM n`, n, first, endpointID)
	r.exec(countTo+`INSERT INTO webhook_wakeups (endpoint_id, due_at)
		SELECT CAST($3 AS TEXT), CAST($2 AS BIGINT) + i FROM n`, n, first, endpointID)
}

// withEachStatistics runs a test whose tables Postgres last analysed when they were empty, and one where it has since.
func withEachStatistics(t *testing.T, test func(t *testing.T, r *rig, m *rowMeter, filled func())) {
	t.Parallel()
	const analyze = `ANALYZE webhook_events, webhook_deliveries, webhook_wakeups, webhook_notices, webhook_rate_uses`
	for _, statistics := range []string{"stale", "fresh"} {
		t.Run(statistics, func(t *testing.T) {
			t.Parallel()
			r, m := newMeteredRig(t, Config{OnFailed: func(context.Context, string, Message) error { return nil }})
			r.exec(analyze)
			test(t, r, m, func() {
				if statistics == "fresh" {
					r.exec(analyze)
				}
			})
		})
	}
}

func TestNoStatementHandlesAWholeBacklog(t *testing.T) {
	t.Parallel()
	for name, end := range backlogEndings {
		t.Run(name, func(t *testing.T) {
			withEachStatistics(t, func(t *testing.T, r *rig, m *rowMeter, filled func()) {
				to := newReceiver(t)
				id, _ := r.add(Settings{URL: to.url})
				r.pileUp(id, meteredRows)
				filled()
				m.assertBounded(func() error { return end(r.ctx, r, to, id) })
				assert.Zero(t, r.inStatus(Pending))
			})
		})
	}
}

func TestFailingABacklogIsLinearWhileALongTransactionIsOpen(t *testing.T) {
	t.Parallel()
	r, m := newMeteredRig(t, Config{})
	id, _ := r.add(Settings{URL: newReceiver(t).url})
	r.pileUp(id, meteredRows)
	long, err := m.from.open()
	require.NoError(t, err)
	tx, err := long.BeginTx(r.ctx, nil)
	require.NoError(t, err)
	require.NoError(t, second(tx.ExecContext(r.ctx, `SELECT txid_current()`)))
	m.on, m.dead = true, true
	err = r.Disable(r.ctx, acme, id)
	m.on = false
	require.NoError(t, errors.Join(err, tx.Rollback(), long.Close()))
	assert.Equal(t, meteredRows, r.inStatus(Failed))
	assert.Less(t, m.read, 4*meteredRows, "each is found, changed, and passed over by the last batch")
}

func TestTheSweepIsLinearWhenAccountsShareAnEventID(t *testing.T) {
	withEachStatistics(t, func(t *testing.T, r *rig, m *rowMeter, filled func()) {
		r.shareAnEventID(meteredRows / 2)
		filled()
		m.assertBounded(func() error { return r.sweep(r.ctx) })
		assert.Equal(t, []int{meteredRows / 4, meteredRows / 4}, r.rowsIn("webhook_events", "webhook_deliveries"))
	})
}

// shareAnEventID gives n accounts the same old event at the same time. Every second account's message is pending.
func (r *rig) shareAnEventID(n int) {
	r.exec(countTo+`INSERT INTO webhook_events (account, id, body, created_at)
		SELECT 'account' || i, 'evt_1', CAST('{}' AS {bytes}), 1 + i / 100 FROM n`, n)
	r.exec(countTo+`INSERT INTO webhook_deliveries (account, endpoint_id, message_id, state, attempts, last_error,
			due_at, ended_at)
		SELECT 'account' || i, 'ep_' || i, 'evt_1', CASE WHEN i % 2 = 0 THEN 'pending' ELSE 'delivered' END, 1, '', 1,
			i % 2 FROM n`, n)
}

func TestTheSweepIsLinearWhenOneAccountHasManyEvents(t *testing.T) {
	withEachStatistics(t, func(t *testing.T, r *rig, m *rowMeter, filled func()) {
		id, _ := r.add(Settings{URL: newReceiver(t).url})
		r.pileUp(id, meteredRows/2)
		r.exec(`UPDATE webhook_deliveries SET state = 'delivered', ended_at = 1 WHERE seq % 2 = 0`)
		r.clock.advance(r.config.Retention)
		filled()
		m.assertBounded(func() error { return r.sweep(r.ctx) })
		assert.Equal(t, []int{meteredRows / 4, meteredRows / 4}, r.rowsIn("webhook_events", "webhook_deliveries"))
	})
}

func TestTheSweepReadsWhatItKeepsInBatches(t *testing.T) {
	withEachStatistics(t, func(t *testing.T, r *rig, m *rowMeter, filled func()) {
		id, _ := r.add(Settings{URL: newReceiver(t).url})
		later := micros(r.now().Add(time.Hour))
		r.exec(countTo+`INSERT INTO webhook_wakeups SELECT CAST($2 AS TEXT), 1 FROM n`, meteredRows, id)
		r.exec(`INSERT INTO webhook_wakeups VALUES ('zz_deleted', 1)`)
		r.exec(countTo+`INSERT INTO webhook_rate_uses (bucket, expires_at)
			SELECT 'many', CASE WHEN i % 100 = 0 THEN 1 ELSE CAST($2 AS BIGINT) END FROM n`, meteredRows, later)
		r.exec(countTo+`INSERT INTO webhook_notices (account, endpoint_id, message_id, due_at, created_at)
			SELECT 'acme', '', '', 1, CASE WHEN i % 100 = 0 THEN 1 ELSE CAST($2 AS BIGINT) END FROM n`,
			meteredRows, later)
		filled()
		m.assertBounded(func() error { return r.sweep(r.ctx) })
		const kept = meteredRows - meteredRows/100
		assert.Equal(t, []int{meteredRows, kept + 1, kept},
			r.rowsIn("webhook_wakeups", "webhook_rate_uses", "webhook_notices"), "one use is the endpoint's save")
	})
}

func TestCallsThatArePutOffAreNotReadForEachThatIsDue(t *testing.T) {
	withEachStatistics(t, func(t *testing.T, r *rig, m *rowMeter, filled func()) {
		const insert = `INSERT INTO webhook_notices (account, endpoint_id, message_id, due_at, created_at)
			SELECT CAST($2 AS TEXT), 'ep_1', 'msg_' || i, CAST($3 AS BIGINT), $3 FROM n`
		r.exec(countTo+insert, meteredRows, acme, micros(r.now().Add(time.Hour)))
		r.exec(countTo+insert, 10, rival, micros(r.now()))
		filled()
		m.assertBounded(func() error { return r.notify(r.ctx) })
		assert.Equal(t, []int{meteredRows}, r.rowsIn("webhook_notices"))
	})
}

// SQLite has no count of rows read, but it plans without statistics, so its plan is always the same.
func TestSQLiteLooksUpAnEventsMessagesByIDAndAccount(t *testing.T) {
	t.Parallel()
	for _, from := range []source{newModernc(t), newMattn(t)} {
		r := newRig(t, from, Config{})
		r.shareAnEventID(4 * sweepBatch)
		rows, err := r.db.pool.QueryContext(r.ctx,
			r.db.spell(`EXPLAIN QUERY PLAN SELECT 1 FROM webhook_events WHERE `+isUnused))
		require.NoError(t, err)
		var plan []string
		for rows.Next() {
			var id, parent, unused int
			var step string
			require.NoError(t, rows.Scan(&id, &parent, &unused, &step))
			plan = append(plan, step)
		}
		require.NoError(t, errors.Join(rows.Err(), rows.Close(), r.sweep(r.ctx)))
		assert.Contains(t, fmt.Sprint(plan), "webhook_deliveries_event (message_id=? AND account")
		assert.Equal(t, []int{2 * sweepBatch, 2 * sweepBatch}, r.rowsIn("webhook_events", "webhook_deliveries"))
	}
}
