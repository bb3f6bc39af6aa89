package receive

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

// ErrUnknownEndpoint is what Config.Lookup returns, bare or wrapped, for a request
// that names no endpoint. The caller gets the same response as for a bad signature.
var ErrUnknownEndpoint = errors.New("receive: unknown endpoint")

// Config sets up [Middleware]. Exactly one of Verifier, Lookup and Authenticate is required.
// Its functions are called concurrently.
type Config struct {
	// Verifier checks every request.
	Verifier *stdwebhook.Verifier
	// Scope keeps this endpoint's ids apart from others in a shared Store. Set it
	// whenever endpoints share one, since a sender can give them all the same id.
	// With Lookup, it is joined to the scope that Lookup returns.
	Scope string
	// Lookup finds the verifier for a request that is not yet verified, and must
	// leave its body unread. To filter duplicates, the scope must not be empty and must
	// be the same for every request to one endpoint: use the stored endpoint's
	// id, not the request's spelling of it.
	Lookup func(*http.Request) (v *stdwebhook.Verifier, scope string, err error)
	// Authenticate checks a request in any other way, such as with a vendor's SDK. It gets the whole body, which
	// r.Body holds too, and returns what the handler may trust; a nil Message.Body stands for the whole body.
	//
	// To refuse the request, return an error that wraps [stdwebhook.ErrNoMatch] or another of that package's
	// refusals. Any other error, such as a key server that is down, gets 503, so that the sender retries.
	Authenticate func(r *http.Request, body []byte) (stdwebhook.Message, error)
	// MaxBody limits the bytes that are read for Authenticate. The default is 4 MiB. A Verifier has its own limit.
	MaxBody int64
	// RejectStatus is the status for a request that fails verification. It is a 4xx, 401 by default.
	RejectStatus int

	// Handshake responds to the requests with which a provider checks an endpoint, so that they reach neither
	// the handler nor the Store:
	//
	//	receive.Config{Verifier: verifier, Handshake: slack.Handshake()}
	//
	// With Lookup it serves the endpoints that have the provider's scheme. A handshake that involves no secret,
	// such as Dropbox's, also succeeds for an unknown endpoint, so that it does not show which ones exist.
	//
	// For Supabase and Discord's Webhook Events it also makes a Mux, a HandlerFunc and a duplicate respond 204.
	Handshake Handshake
	// DisableChallenge refuses the endpoint challenge of Standard Webhooks like a bad signature. The challenge
	// is unsigned, so responding to it shows anyone which of Lookup's endpoints exist. With this set, an
	// unknown endpoint also gives 413 and 503 where the known one last looked up would. Endpoints that differ in
	// scheme or options can still be told apart, and the time that Lookup takes is not hidden.
	DisableChallenge bool

	// Split turns a verified request into its events, such as the items of a batch or the JSON inside a form. Each
	// event is routed, filtered and handled by itself, with its own bytes in r.Body. An error gets 500.
	//
	// An event's key is its ID, which must be signed and unique. If that is empty or the request's own, the key is
	// the request's and the event's place, or the request's alone if there is one event.
	//
	// With one event, the handler's response goes out. Otherwise every event is tried, in order, and the sender
	// gets 2xx only if each was handled or was a duplicate. A request may hold from 0 to 10,000 events.
	Split func(r *http.Request, m stdwebhook.Message) ([]stdwebhook.Message, error)
	// EventType finds an event's type for [Delivery], and for a [Mux] that has no EventType of its own.
	EventType func(h http.Header, body []byte) (string, bool)
	// SecretHeaders names further headers to leave out of a [Delivery], such as one that Authenticate checks.
	SecretHeaders []string

	// HandlerTimeout gives the handler's context a deadline of its own, counted from the handler's start. The
	// context keeps the request's values, but no longer ends when the sender hangs up, as many do after 3 to 10
	// seconds, or when an outer context ends. The work can then finish, and with a Store the sender's retry is
	// a duplicate. If it is zero, the handler has the request's context.
	//
	// The handler is not stopped: it must watch its context. If it writes no status, it has succeeded if it
	// returned before the deadline, and otherwise the sender gets 503.
	HandlerTimeout time.Duration

	// Store filters duplicates. If it is nil, every verified request runs the handler.
	Store Store
	// Key identifies a message for the Store and [KeyFromContext], in 1 to 1024 bytes.
	// It sees the whole request, before Split. With Authenticate, the default is the message's ID.
	// Otherwise it is [stdwebhook.Scheme.DedupeKey]. Schemes such as GitHub's need a Key, since
	// their distinct events can share a body. Whoever replays a request can change any
	// part of a key that comes from an unsigned header. Read the body from the Message,
	// since the handler may have read the request's.
	Key func(*http.Request, stdwebhook.Message) string
	// Lease is how long a running handler holds a message. Make it longer than the slowest run. It must be longer
	// than HandlerTimeout, and the default is 60 seconds or HandlerTimeout plus 10 seconds, whichever is longer.
	//
	// Keep is how long a finished message is remembered. The default is 7 days, since senders commonly retry for 3.
	Lease, Keep time.Duration

	// OnEvent is called for each refusal, duplicate and failure, before the response is complete. If it is nil,
	// [HandlerFailed], [Undecodable] and [UnknownType] go to [log/slog.Default], and the rest are not logged.
	OnEvent func(*http.Request, Event)
	// OnResult is called once for every request, when the middleware is done with it, even after a panic. It is
	// for metrics. The response may not have been sent yet, so it should be quick.
	OnResult func(*http.Request, Result)
}

func (c *Config) check() error {
	switch {
	case c.Authenticate == nil && (c.Verifier == nil) == (c.Lookup == nil),
		c.Authenticate != nil && (c.Verifier != nil || c.Lookup != nil):
		return errors.New("receive: set exactly one of Config.Verifier and Config.Lookup, or Config.Authenticate alone")
	case c.MaxBody < 0:
		return errors.New("receive: Config.MaxBody is negative")
	case c.MaxBody != 0 && c.Authenticate == nil:
		return errors.New("receive: Config.MaxBody is for Config.Authenticate; give a verifier stdwebhook.WithMaxBody")
	case c.Verifier != nil && c.Verifier.Scheme() == stdwebhook.Scheme{}:
		return errors.New("receive: Config.Verifier has no keys; make it with stdwebhook.NewVerifier")
	case c.RejectStatus != 0 && c.RejectStatus/100 != 4:
		return fmt.Errorf("receive: Config.RejectStatus is %d; it must be a 4xx", c.RejectStatus)
	case c.Lease != 0 && c.Lease < time.Millisecond, c.Keep != 0 && c.Keep < time.Millisecond:
		return errors.New("receive: Config.Lease or Config.Keep is negative or under a millisecond; " +
			"write a unit, as in 60 * time.Second")
	case c.Store == nil && (c.Lease != 0 || c.Keep != 0):
		return errors.New("receive: Config.Lease and Keep do nothing without Config.Store; " +
			"add NewMemoryStore or another store")
	case c.HandlerTimeout != 0 && c.HandlerTimeout < time.Millisecond:
		return errors.New("receive: Config.HandlerTimeout is negative or under a millisecond; " +
			"write a unit, as in 30 * time.Second")
	case c.Lease != 0 && c.Lease <= c.HandlerTimeout:
		return fmt.Errorf("receive: Config.Lease (%v) must be longer than Config.HandlerTimeout (%v), "+
			"or a retry could run beside the handler", c.Lease, c.HandlerTimeout)
	case c.Store == (*MemoryStore)(nil):
		return errNilMemoryStore
	case c.Store != nil && c.Verifier != nil && c.Split == nil: // Split may give each event an id.
		return cmp.Or(c.checkKeyFor(c.Verifier.Scheme()), c.checkHandshake())
	}
	return c.checkHandshake()
}

func (c *Config) checkKeyFor(s stdwebhook.Scheme) error {
	if c.Key == nil && !s.HasDedupeKey() {
		return fmt.Errorf("receive: %s signs no id, and its distinct events can share a body; "+
			"set Config.Key to filter duplicates", s)
	}
	return nil
}

func (c *Config) setDefaults() {
	c.RejectStatus = cmp.Or(c.RejectStatus, http.StatusUnauthorized)
	c.MaxBody = cmp.Or(c.MaxBody, 4<<20)
	c.SecretHeaders = slices.Clone(c.SecretHeaders)
	// The sum leaves time for the Store's calls before and after the handler. If it overflows, max ignores it.
	c.Lease = cmp.Or(c.Lease, max(time.Minute, c.HandlerTimeout, c.HandlerTimeout+2*storeTimeout))
	c.Keep = cmp.Or(c.Keep, 7*24*time.Hour)
	if c.OnEvent == nil {
		c.OnEvent = func(r *http.Request, e Event) {
			e.Scope = joinScopes(c.Scope, e.Scope) // Every middleware shares the default logger.
			logHandlerEvent(r, e)
		}
	}
}
