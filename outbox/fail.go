package outbox

import (
	"context"
	"database/sql"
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

// A lineCursor is how far the failing of an endpoint's messages has got. While any long transaction is open, Postgres
// keeps the failed ones in the index, and a batch that started from the head of the line would read them all again.
type lineCursor struct {
	endpointID string
	place      int64
}

// failSome fails those among the next pending messages that were published no later than the given time, and returns
// their ids. One that is on the wire and arrives is still recorded as delivered. The last batch always starts from
// the head of the line, where a message may have committed late.
func (o *Outbox) failSome(
	ctx context.Context, tx session, at *lineCursor, code ErrorCode, why string, published int64,
) (ids []string, more bool, err error) {
	from := at.place
	ids, err = queryAll(ctx, tx, func(rows *sql.Rows, id *string) error {
		var place int64
		err := rows.Scan(id, &place)
		at.place = max(at.place, place)
		return err
	}, `UPDATE webhook_deliveries SET state = 'failed', error_code = $2, last_error = $3, ended_at = $4
		WHERE ended_at = 0 AND created_at + 0 <= $5 AND seq {in list}(
			SELECT seq FROM webhook_deliveries WHERE endpoint_id = $1 AND state = 'pending' AND `+linePlace+` >= $7
			ORDER BY `+linePlace+`, seq LIMIT $6){end list}
		RETURNING message_id, `+linePlace,
		at.endpointID, string(code), why, micros(o.now()), published, failBatch, from)
	if len(ids) < failBatch {
		at.place = 0
	}
	return ids, len(ids) == failBatch || from != 0, err
}

const anyTime = int64(1) << 62

// A batchRunner runs one batch within a turn's share of connections, and again if that found a lock taken.
type batchRunner func(batch func() error) error

// atOnce is for a caller that has a connection of its own, and so can wait for a lock.
var atOnce batchRunner

// inBatches runs step in one transaction after another, until it reports that nothing remains.
func (o *Outbox) inBatches(ctx context.Context, run batchRunner, step func(session) (more bool, err error)) error {
	more := true
	batch := func(tx session) (err error) {
		more, err = step(tx)
		return err
	}
	next := func() error { return o.db.transact(ctx, batch) }
	if run != nil {
		next = func() error {
			return run(func() error { return o.db.transactWith(ctx, checkpointSettings, batch) })
		}
	}
	for more {
		if err := next(); err != nil {
			return err
		}
	}
	return nil
}

// failUnwanted fails the pending messages of an endpoint that is disabled or deleted. It stops if the endpoint has
// been enabled, which [Outbox.Enable] does only once it has finished this work itself.
func (o *Outbox) failUnwanted(ctx context.Context, id string, run batchRunner) error {
	at := &lineCursor{endpointID: id}
	return o.inBatches(ctx, run, func(tx session) (bool, error) {
		reason, err := queryOne(ctx, tx, scanValue[string], `
			SELECT off_reason FROM webhook_endpoints WHERE id = $1 {lock}`, id)
		switch {
		case errors.Is(err, ErrNotFound):
			return o.failOrphans(ctx, tx, at)
		case err != nil || reason == "":
			return false, err
		}
		return o.failDisabled(ctx, tx, at)
	})
}

func (o *Outbox) failDisabled(ctx context.Context, tx session, at *lineCursor) (more bool, err error) {
	_, more, err = o.failSome(ctx, tx, at, CodeEndpointDisabled, endpointDisabled, anyTime)
	return more, err
}

// failOrphans is a batch for a deleted endpoint, which the sweep knows by its wakeups. Those go before the messages
// are read, so that a late publish keeps its own, and one is left for as long as messages remain.
func (o *Outbox) failOrphans(ctx context.Context, tx session, at *lineCursor) (more bool, err error) {
	wakeups, err := tx.exec(ctx, `DELETE FROM webhook_wakeups WHERE {rowid} {in list}(
		SELECT {rowid} FROM webhook_wakeups WHERE endpoint_id = $1 LIMIT $2){end list}`, at.endpointID, foldBatch)
	if err != nil {
		return false, err
	}
	if _, more, err = o.failSome(ctx, tx, at, CodeEndpointDeleted, endpointDeleted, anyTime); err != nil {
		return false, err
	}
	// With no row to lock, others may have ended some of the batch, so messages can remain after a short one.
	if !more {
		_, err = queryOne(ctx, tx, scanValue[int], `
			SELECT 1 FROM webhook_deliveries WHERE endpoint_id = $1 AND state = 'pending'
			ORDER BY `+linePlace+`, seq LIMIT 1`, at.endpointID)
		if err != nil {
			return wakeups == foldBatch, unlessNotFound(err)
		}
	}
	return true, o.wake(ctx, tx, at.endpointID)
}

// failExpired fails the messages that have waited for Config.Retention, at an endpoint that the sender cannot serve.
func (o *Outbox) failExpired(ctx context.Context, e *endpointRow, run batchRunner) error {
	at, cutoff := &lineCursor{endpointID: e.ID}, micros(o.now().Add(-o.config.Retention))
	return o.inBatches(ctx, run, func(tx session) (bool, error) {
		if _, err := tx.lockEndpoint(ctx, e.account, e.ID); err != nil {
			return false, unlessNotFound(err)
		}
		failed, _, err := o.failSome(ctx, tx, at, CodeSender, senderFailed, cutoff)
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
