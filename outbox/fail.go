package outbox

import (
	"context"
	"errors"
)

// These are why a message failed without an attempt.
const (
	endpointDisabled = "the endpoint is disabled"
	endpointDeleted  = "the endpoint was deleted"
	senderFailed     = "the sender could not send it"
)

// failBatch bounds the messages that one statement fails, however long the backlog is.
const failBatch = 1000

// failSome fails those among an endpoint's first pending messages that were published no later than the given time,
// and returns their ids. One that is on the wire and arrives is still recorded as delivered.
func (o *Outbox) failSome(
	ctx context.Context, tx session, endpointID string, code ErrorCode, why string, published int64,
) ([]string, error) {
	return queryAll(ctx, tx, scanValue[string], `
		UPDATE webhook_deliveries SET state = 'failed', error_code = $2, last_error = $3, ended_at = $4
		WHERE ended_at = 0 AND created_at + 0 <= $5 AND seq {in list}(
			SELECT seq FROM webhook_deliveries WHERE endpoint_id = $1 AND state = 'pending'
			ORDER BY `+linePlace+`, seq LIMIT $6){end list}
		RETURNING message_id`, endpointID, string(code), why, micros(o.now()), published, failBatch)
}

const anyTime = int64(1) << 62

// A batchRunner runs one batch, and lets a turn do so within its share of connections.
type batchRunner func(batch func() error) error

func atOnce(batch func() error) error { return batch() }

// inBatches runs step in one transaction after another, until it reports that nothing remains.
func (o *Outbox) inBatches(ctx context.Context, run batchRunner, step func(session) (more bool, err error)) error {
	for more := true; more; {
		err := run(func() error {
			return o.db.transact(ctx, func(tx session) (err error) {
				more, err = step(tx)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// failUnwanted fails the pending messages of an endpoint that is disabled or deleted. It stops if the endpoint has
// been enabled, which [Outbox.Enable] does only once it has finished this work itself.
func (o *Outbox) failUnwanted(ctx context.Context, id string, run batchRunner) error {
	return o.inBatches(ctx, run, func(tx session) (bool, error) {
		reason, err := queryOne(ctx, tx, scanValue[string], `
			SELECT off_reason FROM webhook_endpoints WHERE id = $1 {lock}`, id)
		switch {
		case errors.Is(err, ErrNotFound):
			return o.failOrphans(ctx, tx, id)
		case err != nil || reason == "":
			return false, err
		}
		return o.failDisabled(ctx, tx, id)
	})
}

func (o *Outbox) failDisabled(ctx context.Context, tx session, id string) (more bool, err error) {
	failed, err := o.failSome(ctx, tx, id, CodeEndpointDisabled, endpointDisabled, anyTime)
	return len(failed) == failBatch, err
}

// failOrphans is a batch for a deleted endpoint, which the sweep knows by its wakeups. Those go before the messages
// are read, so that a late publish keeps its own, and one is left for as long as messages remain.
func (o *Outbox) failOrphans(ctx context.Context, tx session, id string) (more bool, err error) {
	wakeups, err := tx.exec(ctx, `DELETE FROM webhook_wakeups WHERE {rowid} {in list}(
		SELECT {rowid} FROM webhook_wakeups WHERE endpoint_id = $1 LIMIT $2){end list}`, id, foldBatch)
	if err != nil {
		return false, err
	}
	failed, err := o.failSome(ctx, tx, id, CodeEndpointDeleted, endpointDeleted, anyTime)
	if err != nil || len(failed) < failBatch {
		return wakeups == foldBatch, err
	}
	return true, o.wake(ctx, tx, id)
}

// failExpired fails the messages that have waited for Config.Retention, at an endpoint that the sender cannot serve.
func (o *Outbox) failExpired(ctx context.Context, e *endpointRow, run batchRunner) error {
	cutoff := micros(o.now().Add(-o.config.Retention))
	return o.inBatches(ctx, run, func(tx session) (bool, error) {
		if _, err := tx.lockEndpoint(ctx, e.account, e.ID); err != nil {
			return false, unlessNotFound(err)
		}
		failed, err := o.failSome(ctx, tx, e.ID, CodeSender, senderFailed, cutoff)
		if err != nil || o.config.OnFailed == nil {
			return len(failed) > 0, err
		}
		notices := make([]notice, len(failed))
		for i, id := range failed {
			notices[i] = notice{Account: e.account, EndpointID: e.ID, MessageID: id}
		}
		return len(failed) > 0, o.addNotices(ctx, tx, notices)
	})
}
