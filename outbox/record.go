package outbox

import (
	"context"
	"slices"
	"strings"
	"unicode"
)

// record judges each turn's results and stores them, with the uses of the rate that they took.
func (g *engine) record(ctx context.Context, tx session, visits []*visit) error {
	attempts, changes := make([]attempted, 0, len(visits)), make([]change, 0, len(visits))
	var notices []notice
	var settled []*usage
	now := g.now()
	for _, v := range visits {
		if err := v.findStored(ctx, tx); err != nil {
			return err
		}
		if !v.stored {
			v.verdict = g.judge(v, now)
			attempts, changes = append(attempts, v.verdict.attempted...), append(changes, v.verdict.changes...)
			if v.verdict.disabled && g.config.OnDisabled != nil {
				notices = append(notices, notice{Account: v.row.account, EndpointID: v.row.ID})
			}
		}
		// After a change of rate the reservation stays whole, with the expiry that UpdateEndpoint gave it.
		if u := v.reservation; v.mine && !v.stored && u.reserved != 0 && u.rate == g.rateOf(&v.row) {
			if u.correct(v.used, v.lastUse) {
				settled = append(settled, &u)
			}
		}
	}
	if err := logAttempts(ctx, tx, attempts); err != nil {
		return err
	}
	exhausted, err := storeChanges(ctx, tx, changes)
	if err != nil {
		return err
	}
	if g.config.OnFailed != nil {
		notices = append(notices, exhausted...)
	}
	if err := g.addNotices(ctx, tx, notices); err != nil {
		return err
	}
	return tx.settleUses(ctx, settled)
}

// findStored finds out whether an earlier commit took effect although it gave an error, as it does when the
// connection drops. The caller has the lock that the earlier transaction held, so that one has ended.
func (v *visit) findStored(ctx context.Context, tx session) error {
	if len(v.verdict.attempted) == 0 {
		return nil
	}
	m := v.verdict.attempted[0]
	found, err := queryAll(ctx, tx, scanValue[int64], `
		SELECT seq FROM webhook_attempts WHERE delivery_seq = $1 AND started_at = $2`,
		m.message.Cursor.seq, micros(m.attempt.Started))
	v.stored = len(found) > 0
	return err
}

// storeChanges updates messages, and returns a notice for each that has run out of attempts. A message that was
// replayed or failed by someone else in the meantime stays as they left it, unless it has now been delivered.
func storeChanges(ctx context.Context, tx session, changes []change) (exhausted []notice, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	changed, err := queryAll(ctx, tx, scanValue[int64], `
		UPDATE webhook_deliveries SET state = c.state, attempts = c.attempts, due_at = c.due, ended_at = c.ended,
			error_code = c.code, last_error = c.error
		FROM {table $1 c: delivery BIGINT, was_attempts BIGINT, was_due BIGINT, state TEXT, attempts BIGINT,
			due BIGINT, ended BIGINT, code TEXT, error TEXT}
		WHERE seq {is c.delivery} AND (c.state = 'delivered'
			OR ended_at = 0 AND webhook_deliveries.attempts = c.was_attempts AND due_at = c.was_due)
		RETURNING seq`, toJSON(changes))
	slices.Sort(changed)
	for _, c := range changes {
		if _, found := slices.BinarySearch(changed, c.Seq); found && c.exhausted.MessageID != "" {
			exhausted = append(exhausted, c.exhausted)
		}
	}
	return exhausted, err
}

// keepOnlyASCII is for a database whose encoding cannot hold what an endpoint responded. No response may keep its
// result from being stored.
func (c *checkpoint) keepOnlyASCII() {
	for _, m := range c.finished {
		m.attempt.keepOnlyASCII()
	}
}

func (a *Attempt) keepOnlyASCII() {
	ascii := func(r rune) rune {
		if r > unicode.MaxASCII {
			return '?'
		}
		return r
	}
	a.Response, a.Error = strings.Map(ascii, a.Response), strings.Map(ascii, a.Error)
}
