package outbox

import (
	"context"
	"errors"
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
		o.deleteAll(ctx, "webhook_rate_uses", "seq", `expires_at <= $1`, micros(now)),
		o.deleteAll(ctx, "webhook_notices", "seq", `created_at <= $1`, cutoff),
		o.deleteAll(ctx, "webhook_attempts", "seq", `started_at <= $1`, cutoff),
		// A pending message has not ended, so it stays however old it is.
		o.deleteAll(ctx, "webhook_deliveries", "seq", `ended_at > 0 AND ended_at <= $1`, cutoff),
		o.deleteEvents(ctx, cutoff),
	)
}

// deleteAll deletes in batches, by a key that is unique among the rows that match. It skips a
// locked row, such as one that a replay is reviving.
func (o *Outbox) deleteAll(ctx context.Context, table, key, where string, args ...any) error {
	query := `DELETE FROM ` + table + ` WHERE ` + where + ` AND ` + key + ` {in list}(
		SELECT ` + key + ` FROM ` + table + ` WHERE ` + where + ` LIMIT 500 {lock or skip}){end list}`
	for {
		if n, err := o.db.exec(ctx, query, args...); err != nil || n < sweepBatch {
			return err
		}
	}
}

// deleteEvents walks the old events once, in spans of time, so that those that pending messages still need are not
// read again for each batch.
func (o *Outbox) deleteEvents(ctx context.Context, cutoff int64) error {
	for from := int64(-1); from < cutoff; {
		to, err := queryOne(ctx, o.db.session, scanValue[int64], `
			SELECT created_at FROM webhook_events WHERE created_at > $1 AND created_at <= $2
			ORDER BY created_at LIMIT 1 OFFSET $3`, from, cutoff, sweepBatch-1)
		if errors.Is(err, ErrNotFound) {
			to = cutoff
		} else if err != nil {
			return err
		}
		err = o.db.do(ctx, `
			DELETE FROM webhook_events WHERE created_at > $1 AND created_at <= $2 AND (
				SELECT 1 FROM webhook_deliveries d
				WHERE d.message_id = webhook_events.id AND d.account = webhook_events.account
				ORDER BY d.message_id, d.account LIMIT 1) IS NULL`,
			from, to)
		if from = to; err != nil {
			return err
		}
	}
	return nil
}

// abandonOrphans fails the messages of deleted endpoints: those that DeleteEndpoint did not get to, and those that
// were published during it.
func (o *Outbox) abandonOrphans(ctx context.Context) error {
	for id := ""; ; {
		var err error
		id, err = queryOne(ctx, o.db.session, scanValue[string], `
			SELECT endpoint_id FROM webhook_wakeups
			WHERE endpoint_id > $1 AND (SELECT 1 FROM webhook_endpoints WHERE id = endpoint_id) IS NULL
			ORDER BY endpoint_id LIMIT 1`, id)
		if err != nil {
			return unlessNotFound(err)
		}
		if err := o.failUnwanted(ctx, id, atOnce); err != nil {
			return err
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
	return o.deleteAll(ctx, "river_job", "id", `queue = $1 AND state = 'running' AND `+dead,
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
	return o.deleteAll(ctx, "river_notification", "id", `topic = 'river_insert' AND payload->>'queue' = $1`,
		o.db.queueName())
}
