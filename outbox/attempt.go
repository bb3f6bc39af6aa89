package outbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// An outgoing is a pending message and, once its lane has ended, what came of it. That is trouble, or a result and
// its attempt, or neither if the request was cut short or never started.
type outgoing struct {
	Message
	size  int
	place int64
	// body is nil until it is read, and memory is what it holds of the instance's limit.
	body     []byte
	metadata string
	memory   int

	// started is when the request began, in Unix microseconds. The turn reads it while the lane runs, and sets
	// counted once it has gone against the rate.
	started atomic.Int64
	counted bool

	trouble error // trouble is a failure of the sender's own.
	result  deliver.Result
	attempt Attempt
}

// attemptQueued is one lane. It waits for memory and reads the body, unless the batch came with that.
func (t *turn) attemptQueued(l loan, m *outgoing) {
	defer t.memory.release(m)
	err := l.trouble
	if err == nil && m.body == nil {
		err = t.readBody(m)
	}
	if err == nil {
		err = t.attempt(t.patient, &l, m, m.send)
	}
	calledOff := errors.Is(err, errOutdated) || errors.Is(err, ErrNotFound) || errors.Is(err, errYielded)
	if !calledOff && t.accepting.Err() == nil {
		m.trouble = err
	}
}

func (m *outgoing) send(ctx context.Context, to deliver.Endpoint, c *deliver.Client) deliver.Result {
	body := m.body
	m.body = nil // Send makes a copy, so this one need not stay in memory for as long as the request hangs.
	return c.Send(ctx, to, m.ID, body)
}

func (t *turn) readBody(m *outgoing) error {
	if err := t.awaitMemory(m); err != nil {
		return err
	}
	err := t.withSlot(t.accepting, func() error { return t.db.readEvents(t.accepting, []*outgoing{m}) })
	if err == nil && m.body == nil {
		return fmt.Errorf("outbox: the event of message %q is missing", m.ID)
	}
	return err
}

var errYielded = errors.New("outbox: the worker was needed before there was memory for the body")

// awaitMemory gives up after a while if every worker is busy. Otherwise large bodies that wait could use up the
// workers, and keep small ones from going out. The endpoint then joins the end of the line.
func (t *turn) awaitMemory(m *outgoing) error {
	granted := t.memory.take(m)
	for tick := time.Tick(10 * t.config.PollInterval); ; {
		select {
		case <-granted:
			return nil
		case <-t.accepting.Done():
			return t.accepting.Err()
		case <-tick:
			if t.mustYield() {
				return errYielded
			}
		}
	}
}

// A requestFunc makes one request.
type requestFunc func(context.Context, deliver.Endpoint, *deliver.Client) deliver.Result

// attempt makes a request under the loan's settings, and gives m its result. The error is errOutdated or ErrNotFound
// if those settings no longer hold, ctx's if it cut the request short, and otherwise a failure of the sender's own.
func (o *Outbox) attempt(ctx context.Context, l *loan, m *outgoing, request requestFunc) error {
	route, err := o.prepare(ctx, l, m)
	refusal, refused := errors.AsType[CustomerError](err)
	if err != nil && !refused {
		return err
	}
	if err := o.confirm(ctx, l); err != nil {
		return err
	}
	started := o.now()
	m.started.Store(micros(started))
	var r deliver.Result
	if refused {
		r = refusal.result()
	} else {
		// The rest of the timeout starts here, so the endpoint loses no time to the database.
		limited, cancel := context.WithTimeout(ctx, route.timeLeft)
		defer cancel()
		r = request(limited, route.to, route.client)
	}
	switch {
	case r.Status == 0 && ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(r.Err, deliver.ErrSender):
		m.started.Store(0) // Nothing reached the endpoint, so this need not count against its rate.
		return r.Err
	}
	m.result, m.attempt = r, attemptOf(r, route.to, started)
	return nil
}

func attemptOf(r deliver.Result, to deliver.Endpoint, started time.Time) Attempt {
	a := Attempt{
		Started: started, Duration: r.Duration.Truncate(time.Microsecond), URL: to.URL, Outcome: r.Outcome,
		Status: r.Status, Response: hideHeaders(r.Answer, to), Code: codeOf(r),
	}
	if r.Err != nil {
		a.Error = r.Err.Error()
	}
	return a
}

// minEcho is the length of a text that is too long to be in a response by chance.
const minEcho = 8

// hideHeaders keeps header values out of the log when an endpoint echoes them. It recognises an Authorization without
// its scheme, however short that is.
func hideHeaders(response string, to deliver.Endpoint) string {
	var secrets, short []string
	for _, headers := range []http.Header{to.SenderHeaders, to.Headers} {
		for name, values := range headers {
			isAuthorization := strings.EqualFold(name, authorization)
			for _, value := range values {
				value = strings.TrimSpace(value)
				if _, credentials, ok := strings.Cut(value, " "); ok && isAuthorization {
					value = strings.TrimSpace(credentials)
				}
				if len(value) >= minEcho {
					secrets = append(secrets, value)
				} else if value != "" && isAuthorization {
					short = append(short, value)
				}
			}
		}
	}
	response = hideParts(response, secrets)
	for _, value := range short {
		response = strings.ReplaceAll(response, value, "*")
	}
	return response
}

// hideParts puts a * for each run of minEcho or more bytes of a secret. An echo is often not whole, because the
// response is cut short, or the endpoint shortens the value or escapes some of its characters.
func hideParts(response string, secrets []string) string {
	if len(response) < minEcho || len(secrets) == 0 {
		return response
	}
	parts := map[string]bool{}
	for _, secret := range secrets {
		for i := range len(secret) - minEcho + 1 {
			parts[secret[i:i+minEcho]] = true
		}
	}
	hidden := make([]bool, len(response))
	for i := range len(response) - minEcho + 1 {
		if parts[response[i:i+minEcho]] {
			for j := range minEcho {
				hidden[i+j] = true
			}
		}
	}
	var shown strings.Builder
	inRun := false
	for i, r := range response {
		if !hidden[i] {
			shown.WriteRune(r)
		} else if !inRun {
			shown.WriteByte('*')
		}
		inRun = hidden[i]
	}
	return shown.String()
}
