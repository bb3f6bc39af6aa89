package outbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

const (
	maxPause = time.Minute // maxPause bounds a slowdown, unless Retry-After asks for more.
	// An endpoint that waits for its rate or a pause is looked at this often while events arrive.
	idleHold = time.Second

	// A turn that finds a lock taken soon gives its connection to another, and tries again later.
	//
	// Postgres keeps a plan until its tables are next analysed, and one that it made while they were small reads
	// all of them for each message. Every statement here has an index, so that is ruled out.
	recordSettings = `, set_config('lock_timeout', '50ms', true), set_config('enable_seqscan', 'off', true)`
)

// A verdict is what a turn's attempts come to. It is worked out afresh if the transaction is tried again.
type verdict struct {
	sent    []outgoing // sent holds each Message as its attempt leaves it.
	changes []change
	again   bool // again is set if the endpoint has more messages due, and is kept for another turn.
}

// A change is a delivery's row after an attempt, and enough of it from before to notice a change by others.
type change struct {
	Seq         int64     `json:"seq"`
	WasAttempts int       `json:"was_attempts"`
	WasDue      int64     `json:"was_due"`
	State       Status    `json:"state"`
	Attempts    int       `json:"attempts"`
	Due         int64     `json:"due"`
	Ended       int64     `json:"ended"`
	Code        ErrorCode `json:"code"`
	Error       string    `json:"error"`

	exhausted bool
}

// record stores a turn's results and ends its hold, or keeps that for another turn. A response is worth storing
// even during a shutdown, and worth a few tries, since its message would otherwise be sent again.
func (o *Outbox) record(ctx context.Context, t *turn, mayGoOn func() bool) (again bool, err error) {
	jobCtx := ctx
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.config.RescueAfter)
	defer cancel()
	worthRetrying := func(err error) bool { return jobCtx.Err() == nil && (isLocked(err) || !o.stopping.Load()) }
	err = o.persist(ctx, worthRetrying, func() error {
		return o.db.transactWith(ctx, recordSettings, func(tx session) error {
			v, err := o.settle(ctx, tx, t, mayGoOn)
			if err == nil {
				t.verdict = v
			}
			return err
		})
	})
	if err != nil {
		return false, err
	}
	for _, m := range t.verdict.sent {
		o.onAttempt(ctx, t.endpoint.account, m.Message, m.attempt)
	}
	return t.verdict.again, nil
}

// isRecorded reports whether an earlier commit took effect although it gave an error, as it does when the
// connection drops. The caller has the lock that the earlier transaction held, so that one has ended.
func (t *turn) isRecorded(ctx context.Context, tx session) (bool, error) {
	if len(t.verdict.sent) == 0 {
		return false, nil
	}
	m := t.verdict.sent[0]
	found, err := queryAll(ctx, tx, scanValue[int64], `
		SELECT seq FROM webhook_attempts WHERE delivery_seq = $1 AND started_at = $2`,
		m.Cursor.seq, micros(m.attempt.Started))
	return len(found) > 0, err
}

func (o *Outbox) settle(ctx context.Context, tx session, t *turn, mayGoOn func() bool) (verdict, error) {
	e, err := tx.lockEndpoint(ctx, t.endpoint.account, t.endpoint.ID)
	deleted := errors.Is(err, ErrNotFound)
	if deleted {
		// With no row to lock, this keeps EraseAccount from missing the attempts that are stored here.
		e, err = t.endpoint, tx.lock(ctx, "account "+t.endpoint.account)
	}
	if err != nil {
		return verdict{}, err
	}
	if recorded, err := t.isRecorded(ctx, tx); err != nil || recorded {
		return t.verdict, err
	}
	wasEnabled, now := e.Disabled == "", o.now()
	v := o.judge(t, &e, now)
	if err := o.storeAttempts(ctx, tx, &e, v); err != nil || deleted || e.holder != t.holder {
		return v, err // A turn that was taken for dead leaves the endpoint to its successor.
	}

	// After a change of rate the reservation stays whole, with the expiry that UpdateEndpoint gave it.
	if o.rateOf(&e) == t.rate.rate {
		if err := t.settleRate(ctx, tx); err != nil {
			return v, err
		}
	}
	if wasEnabled && e.Disabled != "" {
		o.config.Logger.WarnContext(ctx, "outbox: disabling an endpoint",
			"account", e.account, "endpoint", e.ID, "reason", e.Disabled)
		if err := o.addNotices(ctx, tx, &e, o.config.OnDisabled != nil, ""); err != nil {
			return v, err
		}
	}
	next, err := o.reschedule(ctx, tx, &e, later(t.notBefore, e.pausedUntil))
	if err != nil {
		return v, err
	}
	v.again = !next.IsZero() && !next.After(now) && len(v.sent) > 0 && mayGoOn()
	// Dispatch takes the endpoint that has waited longest, by this time.
	e.heldUntil = now
	if wait := later(t.notBefore, e.pausedUntil).Sub(now); wait > 0 {
		e.heldUntil = now.Add(min(wait, idleHold))
	} else if v.again {
		e.heldUntil = now.Add(o.config.RescueAfter)
	}
	return v, tx.do(ctx, `
		UPDATE webhook_endpoints SET holder = '', held_until = $2, off_reason = $3, failures = $4, failing_since = $5,
			paused_until = $6, slowdowns = $7, batch_size = $8
		WHERE id = $1`, e.ID, micros(e.heldUntil), string(e.Disabled), e.Health.Failures,
		micros(e.Health.FailingSince), micros(e.pausedUntil), e.slowdowns, e.batchSize)
}

// judge applies each result to its message and to the endpoint.
func (o *Outbox) judge(t *turn, e *endpointRow, now time.Time) (v verdict) {
	schedule, sameURL := e.Schedule, e.URL == t.to.URL
	if len(schedule.Waits) == 0 {
		schedule = o.config.Schedule
	}
	for _, m := range t.batch {
		if m.result.Outcome == "" {
			continue
		}
		// A failure at an earlier URL says nothing about the present one, and costs no attempt.
		if sameURL || m.result.Outcome == deliver.Delivered {
			v.changes = append(v.changes, m.advance(schedule, now))
		}
		if m.result.Outcome == deliver.Final && m.result.Status == 0 {
			o.config.Logger.Warn("outbox: a stored message breaks this instance's rules; check its Config",
				"endpoint", e.ID, "error", m.result.Err)
		}
		v.sent = append(v.sent, m)
	}
	if sameURL && len(v.sent) > 0 {
		o.judgeEndpoint(e, v.sent, schedule, now)
		if len(v.sent) < len(t.batch) || len(v.sent) == t.limit {
			// The next batch is sized to what the endpoint takes in a turn, so that few bodies are read in vain.
			e.batchSize = min(max(len(v.sent)*3/2, 2*o.config.PerEndpoint), maxBatch)
		}
	}
	return v
}

func (m *outgoing) advance(schedule deliver.Schedule, now time.Time) change {
	c := change{Seq: m.Cursor.seq, WasAttempts: m.Attempts, WasDue: micros(m.due), Due: micros(m.due)}
	m.Attempts++
	m.LastCode, m.LastError, m.NextAttempt = m.attempt.Code, m.attempt.Error, time.Time{}
	wait, again := schedule.Next(m.Attempts, m.result, rand.Float64()) //nolint:gosec // Jitter is no secret.
	switch {
	case m.result.Outcome == deliver.Delivered:
		m.Status, c.Ended = Delivered, micros(now)
	case again:
		m.NextAttempt = now.Add(wait).Truncate(time.Microsecond)
		c.Due = micros(m.NextAttempt)
	default:
		m.Status, c.Ended, c.exhausted = Failed, micros(now), m.result.Outcome != deliver.Gone
	}
	c.State, c.Attempts, c.Code, c.Error = m.Status, m.Attempts, m.LastCode, m.LastError
	return c
}

// judgeEndpoint updates the endpoint's health, and slows it down or disables it.
func (o *Outbox) judgeEndpoint(e *endpointRow, sent []outgoing, schedule deliver.Schedule, now time.Time) {
	slow, asked, before := false, time.Duration(0), e.Health.Failures
	for _, m := range sent {
		e.Health = e.Health.After(m.result, now)
		if asksToSlowDown(m.result) {
			slow, asked = true, max(asked, m.result.RetryAfter)
		}
		if m.result.Outcome == deliver.Gone && e.Disabled == "" {
			e.Disabled = DisabledGone
		}
	}
	if e.Disabled == "" && e.Health.Failures != before && o.config.DisableAfter.Due(e.Health, now) {
		e.Disabled = DisabledFailing
	}
	if !slow {
		e.slowdowns = 0
		return
	}
	// The pause doubles from a second, or from the first retry's wait if that is shorter.
	first := time.Second
	if len(schedule.Waits) > 0 {
		first = min(first, schedule.Waits[0])
	}
	e.pausedUntil = now.Add(max(min(first<<min(e.slowdowns, 20), maxPause), asked))
	e.slowdowns++
}

// storeAttempts logs the attempts and updates their messages. A message that was replayed or failed by someone
// else in the meantime stays as they left it, unless it has now been delivered.
func (o *Outbox) storeAttempts(ctx context.Context, tx session, e *endpointRow, v verdict) error {
	if len(v.sent) == 0 {
		return nil
	}
	if err := logAttempts(ctx, tx, v.sent); err != nil || len(v.changes) == 0 {
		return err
	}
	// Without the keys as a list, Postgres can join by reading a whole index. With them, SQLite would read the
	// changes again for each key.
	match := `seq = c.delivery`
	if o.db.dialect == Postgres {
		match += ` AND seq = ANY(ARRAY(SELECT CAST(value->>'seq' AS BIGINT) FROM {rows}(CAST($1 AS {json}))))`
	}
	changed, err := queryAll(ctx, tx, scanValue[int64], `
		UPDATE webhook_deliveries SET state = c.state, attempts = c.attempts, due_at = c.due, ended_at = c.ended,
			error_code = c.code, last_error = c.error
		FROM (
			SELECT CAST(value->>'seq' AS BIGINT) AS delivery, CAST(value->>'was_attempts' AS BIGINT) AS was_attempts,
				CAST(value->>'was_due' AS BIGINT) AS was_due, value->>'state' AS state,
				CAST(value->>'attempts' AS BIGINT) AS attempts, CAST(value->>'due' AS BIGINT) AS due,
				CAST(value->>'ended' AS BIGINT) AS ended, value->>'code' AS code, value->>'error' AS error
			FROM {rows}(CAST($1 AS {json}))
		) c
		WHERE `+match+` AND (c.state = 'delivered'
			OR ended_at = 0 AND webhook_deliveries.attempts = c.was_attempts AND due_at = c.was_due)
		RETURNING seq`, toJSON(v.changes))
	if err != nil {
		return err
	}
	var exhausted []string
	for _, c := range v.changes {
		if c.exhausted && slices.Contains(changed, c.Seq) {
			i := slices.IndexFunc(v.sent, func(m outgoing) bool { return m.Cursor.seq == c.Seq })
			exhausted = append(exhausted, v.sent[i].ID)
		}
	}
	return o.addNotices(ctx, tx, e, o.config.OnFailed != nil, exhausted...)
}

// settleRate gives back the reserved uses that no request took.
func (t *turn) settleRate(ctx context.Context, tx session) error {
	used, last := 0, time.Time{}
	for _, m := range t.batch {
		if !m.attempt.Started.IsZero() {
			used, last = used+1, later(last, m.attempt.Started)
		}
	}
	return t.rate.settle(ctx, tx, used, last)
}

// reschedule replaces an endpoint's wakeups with one for its earliest pending message, and returns when that is,
// or the zero time. The order of its steps is what keeps a concurrent publish from being missed.
func (o *Outbox) reschedule(ctx context.Context, tx session, e *endpointRow, notBefore time.Time) (time.Time, error) {
	if err := tx.do(ctx, `DELETE FROM webhook_wakeups WHERE endpoint_id = $1`, e.ID); err != nil {
		return time.Time{}, err
	}
	if e.Disabled != "" {
		return time.Time{}, o.failPending(ctx, tx, e.ID, CodeEndpointDisabled, endpointDisabled)
	}
	due, err := queryOne(ctx, tx, scanValue[int64], `
		SELECT due_at FROM webhook_deliveries WHERE endpoint_id = $1 AND state = 'pending' ORDER BY due_at LIMIT 1`,
		e.ID)
	if errors.Is(err, ErrNotFound) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	next := later(time.UnixMicro(due), notBefore)
	return next, o.wake(ctx, tx, e.ID, next)
}

// These are why a message failed without an attempt.
const (
	endpointDisabled = "the endpoint is disabled"
	endpointDeleted  = "the endpoint was deleted"
)

// failPending ends the messages of an endpoint that takes no more. One that is on the wire and arrives is still
// recorded as delivered.
func (o *Outbox) failPending(ctx context.Context, tx session, endpointID string, code ErrorCode, why string) error {
	return tx.do(ctx, `
		UPDATE webhook_deliveries SET state = 'failed', error_code = $2, last_error = $3, ended_at = $4
		WHERE endpoint_id = $1 AND state = 'pending'`, endpointID, string(code), why, micros(o.now()))
}
