package outbox

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

const (
	// maxPause bounds a slowdown, unless Retry-After asks for more.
	maxPause = time.Minute
	// senderPause is the first pause after a failure of the sender's own, such as a key that does not open.
	senderPause = 3 * time.Second
	// lastingTrouble is how many such pauses in a row fail an endpoint's other messages that are past Retention too.
	// A moment's failure must not end a backlog that was just recovered, or that a rate has held back.
	lastingTrouble = 6
)

// A verdict is what a turn's results come to. Working one out changes only the visit, so it can be done again.
type verdict struct {
	attempted []attempted
	changes   []change
	disabled  bool
	// trouble is a failure of the sender's own, and refusal a message that this instance's Config does not allow.
	trouble, refusal error
	// tooSlow is the rate, if it is time to warn that messages wait long for it.
	tooSlow Rate
}

// An attempted is an attempt, and its message as the attempt leaves it.
type attempted struct {
	message Message
	attempt Attempt
}

// A change is a message's row after a result, and enough of it from before to notice a change by others.
type change struct {
	Seq         int64     `json:"delivery,omitempty"`
	WasAttempts int       `json:"was_attempts,omitempty"`
	WasDue      int64     `json:"was_due,omitempty"`
	State       Status    `json:"state,omitempty"`
	Attempts    int       `json:"attempts,omitempty"`
	Due         int64     `json:"due,omitempty"`
	Ended       int64     `json:"ended,omitempty"`
	Code        ErrorCode `json:"code,omitempty"`
	Error       string    `json:"error,omitempty"`

	// exhausted is the call of OnFailed that the change is worth, or else zero.
	exhausted notice
}

func changeOf(before, after Message, now time.Time) change {
	c := change{
		Seq: before.Cursor.seq, WasAttempts: before.Attempts, WasDue: micros(before.due), State: after.Status,
		Attempts: after.Attempts, Due: micros(after.due), Code: after.LastCode, Error: after.LastError,
	}
	if after.Status != Pending {
		c.Ended = micros(now)
	}
	return c
}

// judge applies each result to the endpoint, and then to its message.
func (g *engine) judge(v *visit, now time.Time) (verdict verdict) {
	e := &v.row
	schedule := e.Schedule
	if len(schedule.Waits) == 0 {
		schedule = g.config.Schedule
	}
	if v.mine && e.Disabled == "" {
		g.judgeHealth(e, v.finished, now)
		judgePace(e, v.finished, schedule, now)
		verdict.disabled = e.Disabled != ""
	}
	for _, m := range v.finished {
		after := m.Message
		switch {
		case m.trouble != nil:
			verdict.trouble, after = m.trouble, g.putOff(m.Message, e, now)
			v.plan.expired = v.plan.expired || after.Status == Failed && e.slowdowns >= lastingTrouble
		case m.result.Outcome == "": // It was cut short or never started, and does not count.
			continue
		default:
			// A failure at an earlier URL says nothing about the present one, and costs no attempt.
			if m.attempt.URL == e.URL || m.result.Outcome == deliver.Delivered {
				after = m.advance(schedule, now)
			}
			verdict.attempted = append(verdict.attempted, attempted{after, m.attempt})
		}
		if m.result.Outcome == deliver.Final && m.result.Status == 0 {
			verdict.refusal = m.result.Err
		}
		c := changeOf(m.Message, after, now)
		if after.Status == Failed && m.result.Outcome != deliver.Gone {
			c.exhausted = notice{Account: e.account, EndpointID: e.ID, MessageID: m.ID}
		}
		verdict.changes = append(verdict.changes, c)
	}
	return verdict
}

// advance returns the message after its attempt.
func (m *outgoing) advance(schedule deliver.Schedule, now time.Time) Message {
	after := m.Message
	after.Attempts++
	after.LastCode, after.LastError, after.NextAttempt = m.attempt.Code, m.attempt.Error, time.Time{}
	switch wait, again := schedule.Next(after.Attempts, m.result, rand.Float64()); { //nolint:gosec // It is jitter.
	case m.result.Outcome == deliver.Delivered:
		after.Status = Delivered
	case again:
		after.NextAttempt = now.Add(wait).Truncate(time.Microsecond)
		after.due = after.NextAttempt
	default:
		after.Status = Failed
	}
	return after
}

// putOff returns the message after a failure of the sender's own. It comes due as the pause ends, and so after the
// others, which can then go even if the failure is about this message alone.
func (g *engine) putOff(m Message, e *endpointRow, now time.Time) Message {
	if m.due = later(e.pausedUntil, now); now.Sub(m.Published) >= g.config.Retention {
		m.Status, m.LastCode, m.LastError = Failed, CodeSender, senderFailed
	}
	return m
}

// judgeHealth counts the endpoint's failures, and disables it if it is gone or has failed for too long.
func (g *engine) judgeHealth(e *endpointRow, finished []*outgoing, now time.Time) {
	before := e.Health.Failures
	for _, m := range finished {
		if m.attempt.URL != e.URL {
			continue
		}
		if e.Health = e.Health.After(m.result, now); m.result.Outcome == deliver.Gone {
			e.Disabled = DisabledGone
		}
	}
	if e.Disabled == "" && e.Health.Failures != before && g.config.DisableAfter.Due(e.Health, now) {
		e.Disabled = DisabledFailing
	}
}

// judgePace pauses an endpoint that is overloaded or that the sender cannot serve. The pause doubles each time.
func judgePace(e *endpointRow, finished []*outgoing, schedule deliver.Schedule, now time.Time) {
	var reason WaitReason
	var first, asked time.Duration
	responded := false
	for _, m := range finished {
		switch {
		case m.trouble != nil && reason == "":
			reason, first = WaitSender, senderPause
		case m.attempt.URL != e.URL:
		case asksToSlowDown(m.result):
			reason, first, asked = WaitSlowed, time.Second, max(asked, m.result.RetryAfter)
			if len(schedule.Waits) > 0 {
				first = min(first, schedule.Waits[0])
			}
		default:
			responded = true
		}
	}
	switch {
	case e.isSlowed(now): // These requests started before the pause, so they say nothing about its effect.
		e.pausedUntil = later(e.pausedUntil, now.Add(asked))
	case reason != "":
		e.pausedUntil, e.pauseReason = now.Add(max(min(first<<min(e.slowdowns, 20), maxPause), asked)), reason
		e.slowdowns++
	case responded:
		e.slowdowns = 0
	}
}

// asksToSlowDown follows the specification's advice on 429, 502 and 504, and honours a 503's Retry-After too.
func asksToSlowDown(r deliver.Result) bool {
	switch r.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusGatewayTimeout:
		return true
	}
	return r.Status == http.StatusServiceUnavailable && r.RetryAfter > 0
}

// log tells the operator what a stored verdict holds for them.
func (v *verdict) log(ctx context.Context, logger *slog.Logger, e *endpointRow) {
	log := func(level slog.Level, text string, detail ...slog.Attr) {
		logger.LogAttrs(ctx, level, "outbox: "+text,
			append([]slog.Attr{slog.String("account", e.account), slog.String("endpoint", e.ID)}, detail...)...)
	}
	if v.trouble != nil {
		log(slog.LevelError, "the sender failed, so sending to an endpoint is put off",
			slog.Any("error", withCause(v.trouble)))
	}
	if v.refusal != nil {
		log(slog.LevelWarn, "a stored message breaks this instance's rules; check its Config",
			slog.Any("error", v.refusal))
	}
	if v.disabled {
		log(slog.LevelWarn, "disabling an endpoint", slog.String("reason", string(e.Disabled)))
	}
	if v.tooSlow != (Rate{}) {
		log(slog.LevelWarn, "an endpoint's rate holds its messages back for minutes; "+
			"raise Settings.Rate or Config.Deliveries", slog.Int("n", v.tooSlow.N), slog.Duration("per", v.tooSlow.Per))
	}
}

// withCause adds the detail that package deliver keeps from customers.
func withCause(trouble error) error {
	if errors.Is(trouble, deliver.ErrSender) {
		return errors.Join(trouble, errors.Unwrap(trouble))
	}
	return trouble
}
