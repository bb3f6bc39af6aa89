package outbox

import (
	"context"
	"errors"
	"time"
)

// EraseAccount deletes all that is stored about an account: its endpoints, secrets, events, messages and attempts.
// It works in batches, so after an error, call it again. Stop publishing for the account first, since an event that
// commits during the call can remain.
func (o *Outbox) EraseAccount(ctx context.Context, account string) error {
	endpoints, err := o.Endpoints(ctx, account)
	if err != nil {
		return err
	}
	if err := o.deleteRows(ctx, account, endpoints); err != nil {
		return err
	}
	err = o.inBatches(ctx, atOnce, func(tx session) (bool, error) { return tx.eraseMessages(ctx, account) })
	if err != nil {
		return err
	}
	for _, e := range endpoints { // No message is left to fail, so this deletes the wakeups.
		if err := errors.Join(o.failUnwanted(ctx, e.ID, atOnce), o.deleteRates(ctx, e.ID)); err != nil {
			return err
		}
	}
	return errors.Join(
		o.deleteAll(ctx, "webhook_events", `account = $1`, account),
		o.deleteAll(ctx, "webhook_notices", `account = $1`, account),
		o.deleteAll(ctx, "webhook_rate_uses", `bucket IN ($1, $2)`,
			bucketOf(quotaSaves, account), bucketOf(quotaResends, account)),
	)
}

// deleteRows deletes endpoints, and waits once until no request can start to any. It waits after an error too, since
// a second call would not find those that are gone.
func (o *Outbox) deleteRows(ctx context.Context, account string, endpoints []Endpoint) error {
	var lent time.Duration
	defer func() { o.config.sleep(lent) }()
	for _, e := range endpoints {
		wait, err := o.changeWithoutWaiting(ctx, account, e.ID, o.deleteRow(ctx))
		if lent = max(lent, wait); unlessNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// eraseMessages deletes a batch of an account's messages, with their attempts. It goes by what it found and not by
// what it deleted, since the sweep may be deleting the same rows.
func (s session) eraseMessages(ctx context.Context, account string) (more bool, err error) {
	if err := s.lock(ctx, "account "+account); err != nil { // See lockAll.
		return false, err
	}
	seqs, err := queryAll(ctx, s, scanValue[int64], `SELECT seq FROM webhook_deliveries WHERE account = $1 LIMIT $2`,
		account, sweepBatch)
	if err != nil || len(seqs) == 0 {
		return false, err
	}
	const listed = `{in list}(SELECT CAST(value AS BIGINT) FROM {texts}(CAST($1 AS {json}))){end list}`
	if err := s.do(ctx, `DELETE FROM webhook_deliveries WHERE seq `+listed, toJSON(seqs)); err != nil {
		return false, err
	}
	return true, s.do(ctx, `DELETE FROM webhook_attempts WHERE delivery_seq `+listed, toJSON(seqs))
}
