package providers

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/wire"
	"github.com/stdwebhook/stdwebhook/receive"
)

const (
	// mailgunMaxAge covers Mailgun's 8 hours of retries, which may keep the first timestamp.
	mailgunMaxAge = 12 * time.Hour
	// mailgunTokenSize fixes where the timestamp ends in the signed text, which has no separator.
	mailgunTokenSize = 50
)

// A mailgun checks a signature that covers a time and a token, and none of the event. The token is therefore the
// whole key: with anything else in it, one captured signature would admit any number of events.
type mailgun struct {
	keys             fieldVerifier
	now              func() time.Time
	maxAge, maxAhead time.Duration
}

func mailgunConfig(secrets string, o *options) (receive.Config, error) {
	keys, err := newFieldVerifier(secrets, stdwebhook.KeyText, stdwebhook.EncodingHex)
	if err != nil {
		return receive.Config{}, err
	}
	m := mailgun{keys, o.now, cmp.Or(o.tolerance, mailgunMaxAge), cmp.Or(o.tolerance, stdwebhook.DefaultTolerance)}
	return receive.Config{
		Authenticate: m.authenticate,
		EventType: func(_ http.Header, body []byte) (string, bool) {
			return cmp.Or(objectOf(body).text("event"), "mailgun"), true
		},
	}, nil
}

// authenticate returns the event-data alone, so that no handler or Delivery holds the signature.
func (m mailgun) authenticate(_ *http.Request, body []byte) (stdwebhook.Message, error) {
	fields, err := strictObject(body, "signature", "event-data")
	if err != nil {
		return stdwebhook.Message{}, err
	}
	message, err := m.verify(fields["signature"])
	if err != nil {
		return stdwebhook.Message{}, err
	}
	if message.Body = fields["event-data"]; len(message.Body) == 0 || message.Body[0] != '{' {
		return stdwebhook.Message{}, fault.NoMatch.Because("the body has no event-data object", "")
	}
	if err := m.checkTime(message.Timestamp); err != nil {
		return stdwebhook.Message{}, err
	}
	return message, nil
}

func (m mailgun) verify(signature []byte) (stdwebhook.Message, error) {
	fields, err := strictObject(signature, "timestamp", "token", "signature", "parent-signature")
	if err != nil {
		return stdwebhook.Message{}, err
	}
	timestamp, err := fields.strictDigits("timestamp")
	if err != nil {
		return stdwebhook.Message{}, err
	}
	const maxDigits = 11
	seconds, isDigits := wire.ParseDigits(timestamp)
	token := fields.text("token")
	if !isDigits || len(timestamp) > maxDigits || len(token) != mailgunTokenSize {
		return stdwebhook.Message{}, fault.NoMatch.Because(
			"the signature lacks a timestamp in seconds, or a token of 50 characters", "")
	}
	// A subaccount's events are also signed with its parent's key.
	for _, name := range []string{"signature", "parent-signature"} {
		if key := m.keys.match(timestamp+token, fields.text(name)); key != "" {
			return stdwebhook.Message{ID: token, Timestamp: time.Unix(seconds, 0), KeyFingerprint: key}, nil
		}
	}
	return stdwebhook.Message{}, fault.NoMatch.Because("the signature in the body does not match",
		"check that the secret is the HTTP webhook signing key, not an API key")
}

func (m mailgun) checkTime(signed time.Time) error {
	const problem = "its timestamp is over %v %s this clock"
	switch now := m.now().Truncate(time.Second); {
	case now.Sub(signed) > m.maxAge:
		return fault.TooOld.Because(fmt.Sprintf(problem, m.maxAge, "behind"), "")
	case signed.Sub(now) > m.maxAhead:
		return fault.TooNew.Because(fmt.Sprintf(problem, m.maxAhead, "ahead of"), "check both clocks")
	}
	return nil
}
