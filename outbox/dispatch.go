package outbox

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

const (
	jobSize   = 200
	foldBatch = 1000

	// isFree holds for an endpoint that the engine $2 may take at the time $1. The release before marks one that
	// waits for its job as held by "job" or "overdue".
	isFree = `(holder IN ('', $2, 'job', 'overdue') OR held_until <= $1)`
)

// wake makes an endpoint due soon after tx commits.
func (o *Outbox) wake(ctx context.Context, tx session, endpointID string) error {
	return tx.do(ctx, `INSERT INTO webhook_wakeups (endpoint_id, due_at) VALUES ($1, $2)`, endpointID, micros(o.now()))
}

// dispatch inserts a job for the endpoints that have been due longest, if this instance could serve some. Endpoints
// wait in their own table and not in River's, so the queue stays short under any backlog.
func (g *engine) dispatch(ctx context.Context) error {
	if time.Now().After(g.nextFold) { // Under a backlog, dispatch runs far more often than it polls.
		started := time.Now()
		folded, err := g.db.foldWakeups(ctx)
		if err != nil {
			return err
		}
		if folded == foldBatch {
			poke(g.redispatch)
		} else {
			g.nextFold = started.Add(g.config.PollInterval / 2)
		}
	}
	ids, err := g.dueEndpoints(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	if g.unclaimed.Swap(true) { // The last job went to another instance, or the queue is paused.
		waiting := river.NewJobListParams().Queues(g.db.queueName()).States(rivertype.JobStateAvailable).First(1)
		found, err := limited(ctx, func(ctx context.Context) (*river.JobListResult, error) {
			return g.queue.JobList(ctx, waiting)
		})
		if err != nil || len(found.Jobs) > 0 {
			return err
		}
	}
	_, err = limited(ctx, func(ctx context.Context) (*rivertype.JobInsertResult, error) {
		return g.queue.Insert(ctx, endpointArgs{ids[0], ids[1:]}, &river.InsertOpts{Queue: g.db.queueName()})
	})
	return err
}

// dueEndpoints leaves out those that have a turn here, which stay due while their results cannot be stored.
func (g *engine) dueEndpoints(ctx context.Context) ([]string, error) {
	g.mu.Lock()
	maps.DeleteFunc(g.passedOver, func(_ string, until time.Time) bool { return time.Now().After(until) })
	busy, passedOver := len(g.turns), len(g.passedOver)
	g.mu.Unlock()
	if busy >= g.config.Workers {
		return nil, nil
	}
	// With the time in the inner query, Postgres can expect few rows, and sort all that are due for each job.
	ids, err := queryAll(ctx, g.db.session, scanValue[string], `
		SELECT id FROM (
			SELECT id, due_at FROM webhook_endpoints WHERE due_at > 0 AND `+isFree+` ORDER BY due_at LIMIT $3
		) first WHERE due_at <= $1 ORDER BY due_at`,
		micros(g.now()), g.holder, jobSize+busy+passedOver)
	g.mu.Lock()
	defer g.mu.Unlock()
	ids = slices.DeleteFunc(ids, func(id string) bool { return g.turns[id] != nil || !g.passedOver[id].IsZero() })
	return ids[:min(len(ids), jobSize)], err
}

// nudgeTurns tells the turns that are waiting for a slow response when their endpoints have come due again.
func (g *engine) nudgeTurns(ctx context.Context) error {
	if g.mustYield() {
		return nil // No turn would load more.
	}
	g.mu.Lock()
	waiting := maps.Clone(g.turns)
	g.mu.Unlock()
	maps.DeleteFunc(waiting, func(_ string, t *turn) bool { return time.Since(t.began) < g.config.PollInterval })
	if len(waiting) == 0 {
		return nil
	}
	ids, err := queryAll(ctx, g.db.session, scanValue[string], `
		SELECT id FROM webhook_endpoints
		WHERE id {in list}(SELECT value FROM {texts}(CAST($1 AS {json}))){end list} AND due_at + 0 BETWEEN 1 AND $2`,
		toJSON(slices.Collect(maps.Keys(waiting))), micros(g.now()))
	for _, id := range ids {
		poke(waiting[id].nudge)
	}
	return err
}

// lowerDue brings due_at forward to the earliest of an endpoint's wakeups in "woken", but not into a pause. It writes
// the row even if nothing changes, since a condition would be judged on the row as it was before it was locked.
const lowerDue = `
	UPDATE webhook_endpoints SET due_at = CASE
		WHEN due_at > 0 AND due_at < {greatest}(w.due, paused_until) THEN due_at
		ELSE {greatest}(w.due, paused_until, 1) END
	FROM (SELECT endpoint_id, MIN(due) AS due FROM woken GROUP BY endpoint_id) w WHERE id {is w.endpoint_id}`

// foldWakeups moves a batch of wakeups into their endpoints' rows, and returns how many. It leaves those whose
// endpoint is locked for next time, and those whose endpoint is deleted for the sweep.
func (db *database) foldWakeups(ctx context.Context) (folded int64, err error) {
	if db.dialect == Postgres { // As one statement, it keeps nothing locked if the instance freezes.
		return queryOne(ctx, db.session, scanValue[int64], `
			WITH woken AS (
				DELETE FROM webhook_wakeups WHERE ctid = ANY(ARRAY(
					SELECT w.ctid FROM webhook_wakeups w,
						LATERAL (SELECT FROM webhook_endpoints WHERE id = w.endpoint_id FOR UPDATE SKIP LOCKED) e
					LIMIT $1))
				RETURNING endpoint_id, due_at AS due
			), lowered AS (`+lowerDue+`)
			SELECT COUNT(*) FROM woken`, foldBatch)
	}
	const batch = ` FROM webhook_wakeups w WHERE EXISTS (SELECT 1 FROM webhook_endpoints WHERE id = w.endpoint_id)
		ORDER BY w.rowid LIMIT $1`
	if _, err := queryOne(ctx, db.session, scanValue[int], `SELECT 1`+batch, 1); err != nil {
		return 0, unlessNotFound(err) // An idle outbox takes no write lock.
	}
	err = db.transact(ctx, func(tx session) (err error) {
		err = tx.do(ctx, `WITH woken AS (SELECT endpoint_id, due_at AS due`+batch+`)`+lowerDue, foldBatch)
		if err != nil {
			return err
		}
		folded, err = tx.exec(ctx, `DELETE FROM webhook_wakeups WHERE rowid IN (SELECT w.rowid`+batch+`)`, foldBatch)
		return err
	})
	return folded, err
}
