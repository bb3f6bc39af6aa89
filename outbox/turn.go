package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

const (
	// A turn starts requests for this long. It bounds how late a change to the endpoint takes effect.
	maxSendTime = 500 * time.Millisecond

	firstBatch, maxBatch = 100, 500
	maxBatchBytes        = 1 << 20

	troubleWait = 5 * time.Second // troubleWait follows a failure of our own, such as a key that does not open.
)

// A turn is one batch of messages to one endpoint. An attempt counts only once it is recorded, so a turn can be
// cut off anywhere and repeated.
type turn struct {
	endpoint  endpointRow
	holder    string
	to        deliver.Endpoint
	batch     []outgoing
	limit     int // limit is the most messages that the batch could have had.
	rate      usage
	notBefore time.Time // notBefore is the earliest time for the next turn.
	sendUntil time.Time
	verdict   verdict // verdict is the last that record tried to commit.
}

// outgoing is a pending message and, once it has been sent, its attempt.
type outgoing struct {
	Message
	body    []byte
	result  deliver.Result
	attempt Attempt
}

// takeTurn reports whether the endpoint has more messages due, and is still held for the caller's next turn.
func (o *Outbox) takeTurn(ctx context.Context, endpointID string, mayGoOn func() bool) (again bool, err error) {
	t := &turn{holder: rand.Text()}
	var trouble error
	// A lock that outlasts RescueAfter is left to the endpoint's next job.
	giveUp := time.Now().Add(o.config.RescueAfter)
	worthRetrying := func(err error) bool { return isLocked(err) && time.Now().Before(giveUp) }
	err = o.persist(ctx, worthRetrying, func() error {
		ctx, cancel := context.WithTimeout(ctx, o.config.RescueAfter-o.config.Deliver.Timeout)
		defer cancel()
		if err := o.hold(ctx, t, endpointID); err != nil {
			return err
		}
		if trouble = o.load(ctx, t); trouble != nil {
			t.batch, t.notBefore = nil, o.now().Add(troubleWait)
		}
		return nil
	})
	if errors.Is(err, ErrNotFound) { // It was deleted, or another turn holds it.
		return false, nil
	} else if err != nil {
		return false, err
	}
	o.sendBatch(ctx, t)
	again, err = o.record(ctx, t, mayGoOn)
	return again && err == nil, errors.Join(trouble, err)
}

func (o *Outbox) hold(ctx context.Context, t *turn, endpointID string) (err error) {
	now := o.now()
	t.endpoint, err = queryOne(ctx, o.db.session, scanEndpoint, `
		UPDATE webhook_endpoints SET holder = $2, held_until = $4 WHERE id = (
			SELECT id FROM webhook_endpoints WHERE id = $1 AND (holder IN ('', $5, $6) OR held_until <= $3)
			{lock or fail})
		RETURNING `+endpointColumns,
		endpointID, t.holder, micros(now), micros(now.Add(o.config.RescueAfter)), awaitsJob, overdue)
	// The last request must end within the hold, with time to spare for recording it.
	t.sendUntil = now.Add((o.config.RescueAfter - o.config.Deliver.Timeout) / 2)
	return err
}

// load reads the messages that are due and that the rate allows, and reserves their uses of it.
func (o *Outbox) load(ctx context.Context, t *turn) (err error) {
	e, now := &t.endpoint, o.now()
	if e.Disabled != "" || now.Before(e.pausedUntil) {
		return nil
	}
	if t.rate, err = o.db.usage(ctx, deliveriesBucket(e.ID), o.rateOf(e), now); err != nil || t.rate.free() == 0 {
		t.notBefore = t.rate.nextFree
		return err
	}
	t.limit = min(t.rate.free(), cmp.Or(e.batchSize, firstBatch))
	if e.slowdowns > 0 { // One request finds out whether it has recovered.
		t.limit = 1
	}
	t.batch, err = queryAll(ctx, o.db.session, func(rows *sql.Rows, m *outgoing) error {
		return rows.Scan(append(m.fields(), &m.body)...)
	}, `SELECT `+messageColumns+`, (SELECT body FROM webhook_events WHERE account = d.account AND id = d.message_id)
		FROM (
			SELECT *, SUM(size) OVER earlier - size AS bytes_before, ROW_NUMBER() OVER earlier AS place FROM (
				SELECT * FROM webhook_deliveries WHERE endpoint_id = $1 AND state = 'pending' AND due_at <= $2
				ORDER BY due_at, seq LIMIT $3
			) due WINDOW earlier AS (ORDER BY due_at, seq ROWS UNBOUNDED PRECEDING)
		) d WHERE bytes_before < $4 OR place <= $5 ORDER BY due_at, seq`,
		e.ID, micros(now), t.limit, maxBatchBytes, o.config.PerEndpoint)
	if err != nil || len(t.batch) == 0 {
		return err
	}
	if t.to, err = o.open(e); err != nil {
		return err
	}
	// The uses are stored before the requests, so that a crash cannot take an endpoint over its rate.
	return t.rate.reserve(ctx, o.db.session, len(t.batch), t.sendUntil)
}

func (o *Outbox) rateOf(e *endpointRow) Rate { return cmp.Or(e.Rate, o.config.Deliveries) }

// sendBatch sends in order, a few at once, until the batch or the time ends or the endpoint asks for a stop.
func (o *Outbox) sendBatch(ctx context.Context, t *turn) {
	// The time counts from here, or a slow database could use it all up in every turn.
	if soon := o.now().Add(maxSendTime); soon.Before(t.sendUntil) {
		t.sendUntil = soon
	}
	var next atomic.Int64
	var halt atomic.Bool
	var senders sync.WaitGroup
	for range min(o.config.PerEndpoint, len(t.batch)) {
		senders.Go(func() {
			for !halt.Load() && !o.stopping.Load() && ctx.Err() == nil && o.now().Before(t.sendUntil) {
				i := int(next.Add(1)) - 1
				if i >= len(t.batch) {
					return
				}
				m := &t.batch[i]
				if o.send(ctx, t.to, m); m.result.Outcome == deliver.Gone || asksToSlowDown(m.result) {
					halt.Store(true)
				}
			}
		})
	}
	senders.Wait()
}

// send makes one attempt. One that ctx cut short has a start but no outcome, and does not count.
func (o *Outbox) send(ctx context.Context, to deliver.Endpoint, m *outgoing) {
	m.attempt.Started = o.now()
	r := o.client.Send(ctx, to, m.ID, m.body)
	if r.Status == 0 && ctx.Err() != nil {
		return
	}
	m.result, m.attempt = r, attemptOf(r, to, m.attempt.Started)
}

func attemptOf(r deliver.Result, to deliver.Endpoint, started time.Time) Attempt {
	a := Attempt{
		Started: started, Duration: r.Duration.Truncate(time.Microsecond), URL: to.URL, Outcome: r.Outcome,
		Status: r.Status, Response: hideHeaders(r.Answer, to.Headers), Code: codeOf(r),
	}
	if r.Err != nil {
		a.Error = r.Err.Error()
	}
	return a
}

// asksToSlowDown follows the specification's advice on 429, 502 and 504, and honours a 503's Retry-After too.
func asksToSlowDown(r deliver.Result) bool {
	switch r.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusGatewayTimeout:
		return true
	}
	return r.Status == http.StatusServiceUnavailable && r.RetryAfter > 0
}

// hideHeaders keeps header values out of the log when an endpoint echoes them. An Authorization is recognised
// without its scheme, and another value only if it is too long to be there by chance. The response is cut
// short, so it may end with only the start of a value.
func hideHeaders(response string, headers http.Header) string {
	const minLength = 8
	for name := range headers {
		value := strings.TrimSpace(headers.Get(name))
		if _, credentials, ok := strings.Cut(value, " "); ok && name == authorization {
			value = strings.TrimSpace(credentials)
		}
		if len(value) >= minLength || value != "" && name == authorization {
			response = strings.ReplaceAll(response, value, "*")
		}
		for n := min(len(value), len(response)); n >= minLength; n-- {
			if before, found := strings.CutSuffix(response, value[:n]); found {
				response = before + "*"
				break
			}
		}
	}
	return response
}
