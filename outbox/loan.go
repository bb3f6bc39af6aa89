package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// Once a call that changes an endpoint has returned, no request may start under the old settings, on any instance.
//
// So settings are only lent. The statement that reads them for sending also writes lent_until, under the row's lock,
// and requests may start for a window that the sender counts from before that statement. A change reads lent_until
// under the same lock, and after it commits, waits until then. Both sides take lent_until from the database's clock,
// so the machines' clocks need not agree.
const (
	startWindow = 400 * time.Millisecond
	// startMargin covers the time from the last look at the clock to the request.
	startMargin = 100 * time.Millisecond
)

// A loan is an endpoint's settings, and until when requests may start under them.
type loan struct {
	endpoint *endpointRow
	until    time.Time
	// holder is the engine that must still hold the endpoint. It is empty for a test event or a verification.
	holder string
	// to is the endpoint, decrypted, unless trouble says why it could not be.
	to      deliver.Endpoint
	trouble error
}

var errOutdated = errors.New("outbox: the endpoint changed before the request could start")

func (o *Outbox) isFresh(l loan) bool { return o.config.now().Before(l.until) }

// nextWindow doubles a window that the database used up, or else a slow one could keep every request from starting.
// The last request must still end within the hold. Changes wait for the window, so it shrinks again when it can.
func (o *Outbox) nextWindow(window time.Duration, last loan) time.Duration {
	if left := last.until.Sub(o.config.now()); left > 0 {
		return max(min(2*(window-left), window), startWindow)
	}
	return min(2*window, (o.config.RescueAfter-o.config.Deliver.Timeout)/2)
}

// openLoan decrypts l's settings, unless they are those of an earlier loan.
func (o *Outbox) openLoan(l *loan, earlier loan) {
	if l.to = earlier.to; l.to.Signer == nil || !l.endpoint.sendsLike(earlier.endpoint) {
		l.to, l.trouble = o.open(l.endpoint)
	}
}

// sendsLike reports whether a request that was made ready for other may go to e.
func (e *endpointRow) sendsLike(other *endpointRow) bool {
	return e.URL == other.URL && e.sealedKeys == other.sealedKeys && e.sealedHeaders == other.sealedHeaders &&
		e.sealedAuth == other.sealedAuth && len(e.plainHeaders) == len(other.plainHeaders) && e.V1a == other.V1a &&
		e.Disabled == other.Disabled && e.Ordered == other.Ordered
}

// confirm returns nil if a request may start now. It renews a loan that has run out, together with its hold. After
// errOutdated, l.endpoint has the new settings.
func (o *Outbox) confirm(ctx context.Context, l *loan) error {
	if o.isFresh(*l) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, o.config.Deliver.Timeout)
	defer cancel()
	for window := startWindow; !o.isFresh(*l); window = o.nextWindow(window, *l) {
		var row endpointRow
		err := o.whileLocked(ctx, func() (err error) {
			l.until = o.config.now().Add(window)
			row, err = queryOne(ctx, o.db.session, scanEndpoint, `
				UPDATE webhook_endpoints SET lent_until = {greatest}(lent_until, {now} + $2),
					held_until = CASE WHEN holder = $3 AND holder <> '' THEN $4 ELSE held_until END
				WHERE id = (SELECT id FROM webhook_endpoints WHERE id = $1 {lock or fail})
				RETURNING `+endpointColumns,
				l.endpoint.ID, (window + startMargin).Microseconds(), l.holder,
				micros(o.now().Add(o.config.RescueAfter)))
			return err
		})
		if err != nil {
			return err
		}
		if !row.sendsLike(l.endpoint) || l.holder != "" && (row.holder != l.holder || row.isSlowed(o.now())) {
			l.endpoint = &row
			return errOutdated
		}
	}
	return nil
}

// changeEndpoint is withEndpoint for a change after which no request may start under the old settings.
func (o *Outbox) changeEndpoint(ctx context.Context, account, id string, do func(session, *endpointRow) error) error {
	lent, err := o.changeWithoutWaiting(ctx, account, id, do)
	o.config.sleep(lent) // The change is made, so an error from ctx would be wrong, and returning early unsafe.
	return err
}

// changeWithoutWaiting returns for how long requests may still start under the old settings.
func (o *Outbox) changeWithoutWaiting(
	ctx context.Context, account, id string, do func(session, *endpointRow) error,
) (time.Duration, error) {
	var lent int64
	err := o.withEndpoint(ctx, account, id, func(tx session, e *endpointRow) (err error) {
		lent, err = queryOne(ctx, tx, scanValue[int64],
			`SELECT lent_until - {now} FROM webhook_endpoints WHERE id = $1`, id)
		if err != nil {
			return err
		}
		return do(tx, e)
	})
	if err != nil || lent <= 0 {
		return 0, err
	}
	return min(time.Duration(lent)*time.Microsecond, o.config.RescueAfter), nil // A failover can set the clock back.
}
