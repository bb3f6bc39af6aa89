package outbox

import (
	"context"
	"fmt"

	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/internal/trait"
)

// neverDue is the stored due time of a test event, by which Recover knows to leave it.
const neverDue = "-1"

// Ping sends Config.TestEvent to one endpoint now and once, whatever its filter or backlog and even if it is
// disabled. It waits for the response, and returns the message with its one attempt, which is also in the log.
// A failed attempt is not an error; it is never retried or recovered, and does not count against the endpoint.
func (o *Outbox) Ping(ctx context.Context, account, endpointID string) (Detail, error) {
	to, err := o.openWithin(ctx, account, endpointID, quotaPings)
	if err != nil {
		return Detail{}, err
	}
	id, now := o.config.NewMessageID(), o.now()
	event, err := o.config.TestEvent(id, endpointID, now)
	if event.ID = id; err == nil {
		err = o.checkEvent(event)
	}
	if err != nil { // The cause is not wrapped, since ErrInvalid would blame the customer.
		return Detail{}, fmt.Errorf("outbox: Config.TestEvent: %v", err)
	}
	m := outgoing{Message: Message{ID: id, Status: Failed}, body: event.Body}
	if o.send(ctx, to, &m); m.result.Outcome == "" {
		return Detail{}, ctx.Err()
	}
	if m.result.Outcome == deliver.Delivered {
		m.Status = Delivered
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.config.RescueAfter)
	defer cancel()
	err = o.withEndpoint(ctx, account, endpointID, func(tx session, _ *endpointRow) (err error) {
		err = tx.do(ctx, `INSERT INTO webhook_events (account, id, body, created_at) VALUES ($1, $2, $3, $4)`,
			account, id, event.Body, micros(now))
		if err != nil {
			return err
		}
		m.Cursor.seq, err = queryOne(ctx, tx, scanValue[int64], `
			INSERT INTO webhook_deliveries (account, endpoint_id, message_id, type, size, state, attempts, error_code,
				last_error, created_at, due_at, ended_at)
			VALUES ($1, $2, $3, $4, $5, $6, 1, $7, $8, $9, `+neverDue+`, $9) RETURNING seq`,
			account, endpointID, id, event.Type, len(event.Body), string(m.Status), string(m.attempt.Code),
			m.attempt.Error, micros(now))
		if err != nil {
			return err
		}
		return logAttempts(ctx, tx, []outgoing{m})
	})
	if err != nil {
		return Detail{}, err
	}
	d, err := o.Message(ctx, account, endpointID, id)
	if err == nil {
		o.onAttempt(ctx, account, d.Message, m.attempt)
	}
	return d, err
}

var errCannotVerify = invalid("only the standard and svix schemes can verify an endpoint")

// VerifyEndpoint sends the challenge of Standard Webhooks, which shows that whoever runs the URL holds the secret.
// If the endpoint passes and was waiting for that, it is enabled. If it fails, the error matches [ErrUnverified]
// and says why.
func (o *Outbox) VerifyEndpoint(ctx context.Context, account, id string) error {
	if !trait.IsStandard(o.config.Scheme) {
		return errCannotVerify
	}
	to, err := o.openWithin(ctx, account, id, quotaVerifications)
	if err != nil {
		return err
	}
	switch r := o.client.Challenge(ctx, to); {
	case r.Status == 0 && ctx.Err() != nil:
		return ctx.Err()
	case r.Outcome != deliver.Delivered:
		return fmt.Errorf("%w: %w", ErrUnverified, r.Err)
	}
	return o.withEndpoint(ctx, account, id, func(tx session, e *endpointRow) error {
		if e.URL != to.URL {
			return fmt.Errorf("%w: its URL changed during the check", ErrUnverified)
		}
		if e.unverified = false; e.Disabled == DisabledUnverified {
			e.enable()
		}
		return e.save(ctx, tx)
	})
}

// openWithin returns an endpoint's URL, signer and headers for one request within its quota.
func (o *Outbox) openWithin(ctx context.Context, account, id, quota string) (to deliver.Endpoint, err error) {
	err = o.withEndpoint(ctx, account, id, func(tx session, e *endpointRow) error {
		if to, err = o.open(e); err != nil {
			return err
		}
		return o.take(ctx, tx, quota, id, o.config.Pings)
	})
	return to, err
}
