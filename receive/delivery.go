package receive

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

// A Delivery is one verified event. Queue or archive it as JSON, and run it later with [Dispatch]. The JSON keeps
// every byte, also in a jsonb column, and every later release reads it. It is not signed, so keep it where only your
// program can write.
type Delivery struct {
	Message stdwebhook.Message
	// Type is the type that a [Mux] routes the event by, or empty if it has none.
	Type string
	// Key is what [KeyFromContext] returns, or empty where that is an error.
	Key string
	// Header is the request's, and is not signed. It leaves out Authorization, Proxy-Authorization, Cookie,
	// Config.SecretHeaders, and the signature's headers, since a stored signature could be replayed.
	Header http.Header
	// Scope is Config.Scope and the scope from Config.Lookup, with a slash between them if both are set.
	Scope string
	// Received is when the request reached the middleware.
	Received time.Time
}

// DeliveryFromContext returns the event that is being handled, with its times in UTC. It reports false outside
// [Middleware], [Dispatch] and [NewContext].
func DeliveryFromContext(ctx context.Context) (Delivery, bool) {
	x := exchangeOf(ctx)
	if x == nil {
		return Delivery{}, false
	}
	d := Delivery{
		Message: x.message, Header: x.publicHeader(), Scope: joinScopes(x.receiver.Scope, x.scope),
		Received: x.received.UTC(),
	}
	d.Message.Timestamp = d.Message.Timestamp.UTC()
	d.Key, _ = x.scopedKey()
	x.mu.Lock()
	d.Type = x.routedAs
	x.mu.Unlock()
	if d.Type == "" {
		d.Type, _ = x.findType(nil, x.request.Header)
	}
	return d, true
}

// publicHeader copies the request's headers, less those that would help someone to send it again.
func (x *exchange) publicHeader() http.Header {
	scheme := x.verifier.Scheme()
	id, timestamp, _ := scheme.Headers()
	secret := slices.Concat([]string{"Authorization", "Proxy-Authorization", "Cookie", timestamp},
		scheme.Spec().SignatureHeaders, x.receiver.SecretHeaders)
	if scheme.SignsID() {
		secret = append(secret, id)
	}
	public := http.Header{}
	for name, values := range x.request.Header {
		// Senders also sign under names that the scheme does not read, as GitHub does with SHA-1.
		lower := strings.ToLower(name)
		if strings.Contains(lower, "signature") || strings.Contains(lower, "hmac") ||
			slices.ContainsFunc(secret, func(s string) bool { return strings.EqualFold(strings.TrimSpace(s), name) }) {
			continue
		}
		name = http.CanonicalHeaderKey(name) // A gateway's map is often in lower case.
		public[name] = append(public[name], values...)
	}
	return public
}

// Dispatch runs a stored delivery through h, usually a [Mux], with the key and the type that it first had. It
// returns nil only for a 2xx, and otherwise an error that wraps the handler's. A type with no handler is a 2xx,
// unless Mux.EventType finds one that has a handler, which then runs.
//
// Dispatch verifies nothing and uses no [Store], so h must not be wrapped in [Middleware]. Package inbox skips a key
// that it has recorded, so record the key where the effect is: if a request only queues its Delivery, call
// Inbox.Do in h, and not around the queueing too.
func Dispatch(ctx context.Context, h http.Handler, d Delivery) error {
	if h == nil {
		return errors.New("receive: Dispatch needs a handler")
	}
	var failure atomic.Pointer[error]
	rc := &receiver{Config: Config{OnEvent: func(r *http.Request, e Event) {
		if e.Kind == UnknownType {
			logHandlerEvent(r, e)
		} else if e.Err != nil {
			failure.Store(&e.Err)
		}
	}}}
	x := &exchange{
		Context: ctx, receiver: rc, received: d.Received, scope: d.Scope, message: d.Message, key: d.Key, stored: &d,
	}
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/"}, Header: d.Header.Clone()}
	if r.Header == nil {
		r.Header = http.Header{}
	}
	setBody(r, d.Message.Body)
	x.request = r.WithContext(x)

	var response discardedResponse
	if x.run(h, &response, x.request) {
		return nil
	}
	if cause := failure.Load(); cause != nil {
		return fmt.Errorf("receive: the handler responded %d: %w", response.status, *cause)
	}
	return fmt.Errorf("receive: the handler responded %d", response.status)
}
