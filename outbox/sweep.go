package outbox

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

const (
	sweepInterval = 5 * time.Minute
	// sweepBatch keeps each statement short, since on SQLite one holds up everything else.
	sweepBatch = 500
)

// sweep deletes what has expired. No message waits for it, and instances can run it together.
func (o *Outbox) sweep(ctx context.Context) error {
	now := o.now()
	cutoff := micros(now.Add(-o.config.Retention))
	return errors.Join(
		o.abandonOrphans(ctx),
		o.deleteJobs(ctx),
		o.deleteNotifications(ctx),
		o.deleteInSpans(ctx, "webhook_rate_uses", "seq", math.MaxInt64, `expires_at + 0 <= $3`, micros(now)),
		o.deleteInSpans(ctx, "webhook_notices", "seq", math.MaxInt64, `created_at <= $3`, cutoff),
		o.deleteAll(ctx, "webhook_attempts", `started_at <= $1`, cutoff),
		// A pending message has not ended, so it stays however old it is.
		o.deleteAll(ctx, "webhook_deliveries", `ended_at > 0 AND ended_at <= $1`, cutoff),
		o.deleteInSpans(ctx, "webhook_events", "created_at", cutoff, isUnused),
	)
}

// isUnused holds for an event that has no message. One index has both columns, so the cost does not grow with the
// accounts that share the id.
const isUnused = `(SELECT 1 FROM webhook_deliveries d
	WHERE d.message_id = webhook_events.id AND d.account = webhook_events.account LIMIT 1) IS NULL`

// deleteAll deletes in batches the rows that match, which an index must find. It skips a locked row, such as one
// that a replay is reviving.
func (o *Outbox) deleteAll(ctx context.Context, table, where string, args ...any) error {
	query := `DELETE FROM ` + table + ` WHERE {rowid} {in list}(
		SELECT {rowid} FROM ` + table + ` WHERE ` + where + `
		LIMIT ` + strconv.Itoa(sweepBatch) + ` {lock or skip}){end list}`
	return o.inBatches(ctx, atOnce, func(tx session) (bool, error) {
		deleted, err := tx.exec(ctx, query, args...)
		return deleted > 0, err
	})
}

// deleteInSpans is deleteAll for a condition that no index serves, whose arguments start at $3. It walks an indexed
// column up to last, so that a statement reads only a batch of the rows that stay, and no later one reads them again.
func (o *Outbox) deleteInSpans(ctx context.Context, table, column string, last int64, where string, args ...any) error {
	span := column + ` > $1 AND ` + column + ` <= $2`
	for from, to := int64(-1), last; from < last; from, to = to, last {
		end, err := queryByIndex(ctx, o.db, scanValue[int64], `SELECT `+column+` FROM `+table+` WHERE `+span+`
			ORDER BY `+column+` LIMIT 1 OFFSET $3`, from, last, sweepBatch-1)
		if len(end) > 0 {
			to = end[0]
		}
		if err == nil {
			err = o.deleteAll(ctx, table, span+` AND `+where, append([]any{from, to}, args...)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// abandonOrphans fails the messages of deleted endpoints: those that DeleteEndpoint did not get to, and those that
// were published during it.
func (o *Outbox) abandonOrphans(ctx context.Context) error {
	type woken struct {
		id      string
		deleted bool
	}
	scan := func(rows *sql.Rows, w *woken) error { return rows.Scan(&w.id, &w.deleted) }
	for last := ""; ; {
		page, err := queryByIndex(ctx, o.db, scan, `
			SELECT endpoint_id, (SELECT 1 FROM webhook_endpoints WHERE id = endpoint_id) IS NULL
			FROM webhook_wakeups WHERE endpoint_id > $1 ORDER BY endpoint_id LIMIT $2`, last, sweepBatch)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, w := range slices.Compact(page) {
			if last = w.id; !w.deleted {
				continue
			}
			if err := o.failUnwanted(ctx, w.id, atOnce); err != nil {
				return err
			}
		}
	}
}

// deleteJobs stands in for River's cleaner and rescuer, which only a leader runs. It touches only this outbox's queue.
func (o *Outbox) deleteJobs(ctx context.Context) error {
	ended := river.NewJobDeleteManyParams().Queues(o.db.queueName()).States(rivertype.JobStateCompleted,
		rivertype.JobStateCancelled, rivertype.JobStateDiscarded, rivertype.JobStateRetryable)
	if err := o.deleteRiverJobs(ctx, ended); err != nil {
		return err
	}
	// A job that has run for minutes belonged to a process that died. River's API deletes no running job.
	dead := `attempted_at < now() - CAST($2 AS BIGINT) * INTERVAL '1 second'`
	if o.db.dialect == SQLite {
		dead = `unixepoch(attempted_at) < unixepoch() - $2`
	}
	return o.deleteAll(ctx, "river_job", `queue = $1 AND state = 'running' AND `+dead,
		o.db.queueName(), int64((4 * o.config.RescueAfter).Seconds()))
}

func (o *Outbox) deleteRiverJobs(ctx context.Context, which *river.JobDeleteManyParams) error {
	for {
		deleted, err := limited(ctx, func(ctx context.Context) (*river.JobDeleteManyResult, error) {
			return o.jobs.JobDeleteMany(ctx, which.First(sweepBatch))
		})
		if err != nil || len(deleted.Jobs) < sweepBatch {
			return err
		}
	}
}

// deleteNotifications removes what River stores on SQLite to announce this outbox's jobs. Only a leader would
// clean that table, and the outbox polls, so nothing needs them.
func (o *Outbox) deleteNotifications(ctx context.Context) error {
	if o.db.dialect != SQLite {
		return nil
	}
	return o.deleteAll(ctx, "river_notification", `topic = 'river_insert' AND payload->>'queue' = $1`,
		o.db.queueName())
}
