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
	var lent time.Duration
	for _, e := range endpoints {
		wait, err := o.changeWithoutWaiting(ctx, account, e.ID, o.deleteRow(ctx))
		if lent = max(lent, wait); unlessNotFound(err) != nil {
			return err
		}
	}
	o.config.sleep(lent)
	for erased := int64(sweepBatch); erased == sweepBatch; {
		err := o.db.transact(ctx, func(tx session) error {
			if err := tx.lock(ctx, "account "+account); err != nil { // See lockAll.
				return err
			}
			seqs, err := queryAll(ctx, tx, scanValue[int64], `
				DELETE FROM webhook_deliveries WHERE seq {in list}(
					SELECT seq FROM webhook_deliveries WHERE account = $1 LIMIT $2){end list}
				RETURNING seq`, account, sweepBatch)
			if erased = int64(len(seqs)); err != nil || erased == 0 {
				return err
			}
			return tx.do(ctx, `DELETE FROM webhook_attempts WHERE delivery_seq {in list}(
				SELECT CAST(value AS BIGINT) FROM {texts}(CAST($1 AS {json}))){end list}`, toJSON(seqs))
		})
		if err != nil {
			return err
		}
	}
	for _, e := range endpoints { // No message is left to fail, so this deletes the wakeups.
		if err := errors.Join(o.failUnwanted(ctx, e.ID, atOnce), o.deleteRates(ctx, e.ID)); err != nil {
			return err
		}
	}
	return errors.Join(
		o.deleteAll(ctx, "webhook_events", "id", `account = $1`, account),
		o.deleteAll(ctx, "webhook_notices", "seq", `account = $1`, account),
		o.deleteAll(ctx, "webhook_rate_uses", "seq", `bucket IN ($1, $2)`,
			bucketOf(quotaSaves, account), bucketOf(quotaResends, account)),
	)
}
