package receive

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// A Mux is an [http.Handler] that picks a handler by the event's type. Add handlers with [On], and wrap the Mux
// in [Middleware]. The zero value is ready to use. Set its fields before it serves, and do not copy it.
//
// The sender gets these responses, and Config.OnEvent gets the kind in brackets:
//
//   - 200, if the handler returns nil
//   - 500, if the handler returns an error ([HandlerFailed])
//   - 200, for a type with no handler ([UnknownType]); a Store then counts the message as finished, unless the type
//     came from a header
//   - 500, if the type is missing, empty or not a string, or the body does not decode ([Undecodable]), so that
//     the sender retries until the program is fixed
//
// Outside the middleware every request gets 500. To test a Mux, use [NewContext].
type Mux struct {
	// EventType finds the type of a verified event, or reports false. Leave it nil to use Config.EventType, so that
	// one Mux can serve several providers. With neither, the type is the string in the body's top-level field
	// "type", spelled in lower case.
	//
	// A type in a header, as GitHub's is, is not signed. Whoever replays a captured request can send it to any
	// of the handlers, so each must check that the body fits its type, and Config.Key must hold the type.
	EventType func(h http.Header, body []byte) (string, bool)
	// Fallback handles the types that have no handler, which are then not reported as [UnknownType].
	Fallback HandlerFunc

	mu     sync.RWMutex
	routes map[string]route
}

// A route decodes a body, and returns the handler bound to the result.
type route func(body []byte) (HandlerFunc, error)

// On registers f for events of exactly the given type. The whole body is decoded into a new T by
// [json.Unmarshal], and [FromContext] has the message itself. Like [http.ServeMux.Handle], On panics if the type
// is empty or already has a handler, or if f is nil.
func On[T any](m *Mux, eventType string, f func(ctx context.Context, event T) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case eventType == "":
		panic("receive: On needs an event type; set Mux.Fallback to handle every other type")
	case f == nil:
		panic(fmt.Sprintf("receive: nil handler for event type %q", eventType))
	case m.routes[eventType] != nil:
		panic(fmt.Sprintf("receive: multiple registrations for event type %q", eventType))
	case m.routes == nil:
		m.routes = map[string]route{}
	}
	m.routes[eventType] = func(body []byte) (HandlerFunc, error) {
		var event T
		if err := json.Unmarshal(body, &event); err != nil {
			if !json.Valid(body) {
				err = fmt.Errorf("%w; if the body is a form, as Twilio's is, read it in Mux.Fallback", err)
			}
			return nil, fmt.Errorf("receive: decoding a %q event into %T: %w", eventType, event, err)
		}
		return func(ctx context.Context, _ stdwebhook.Message) error { return f(ctx, event) }, nil
	}
}

// ServeHTTP calls the handler for the verified message's type.
func (m *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := exchangeOf(r.Context())
	if x == nil {
		refuseOutsideMiddleware(w, r)
		return
	}
	eventType, handler, err := m.pick(x, r.Header)
	switch {
	case err != nil:
		x.respond(w, r, Event{Kind: Undecodable, Status: http.StatusInternalServerError, Err: err}, undecodable)
	case handler != nil:
		handler.ServeHTTP(w, r)
	default:
		m.serveUnknown(w, r, x, eventType)
	}
}

// serveUnknown responds to an event whose type has no handler. If the type is not in the signed body, the request
// may be a changed copy of one that does have a handler, so it must leave that one's key unfinished.
func (m *Mux) serveUnknown(w http.ResponseWriter, r *http.Request, x *exchange, eventType string) {
	unsigned := false
	if x.receiver.Store != nil {
		inBody, _ := x.findType(m.EventType, http.Header{})
		unsigned = inBody != eventType
		x.unfinished.Store(unsigned)
	}
	switch {
	case m.Fallback == nil:
		err := errors.New("receive: no handler for event type " + fault.Printable(`"`+eventType+`"`))
		x.respond(w, r, Event{Kind: UnknownType, Status: x.receiver.successStatus(), Err: err}, unknownType)
	case unsigned:
		c := claim{key: keyForType(x.key, eventType), token: rand.Text()}
		x.serveOnce(w, r, c, func() bool { return x.run(m.Fallback, w, r) })
	default:
		m.Fallback.ServeHTTP(w, r)
	}
}

// pick returns the event's type and its handler, which is nil if there is none.
func (m *Mux) pick(x *exchange, h http.Header) (string, HandlerFunc, error) {
	eventType, err := x.findType(m.EventType, h)
	if err != nil {
		return "", nil, err
	}
	decode := m.routeFor(eventType)
	// A delivery that was queued before it met this Mux has the Config's type, and ignoring it would lose it.
	if decode == nil && x.stored != nil && m.EventType != nil {
		if own, ok := m.EventType(h, x.message.Body); ok && m.routeFor(own) != nil {
			eventType, decode = own, m.routeFor(own)
		}
	}
	x.mu.Lock()
	x.routedAs = eventType
	x.mu.Unlock()
	if decode == nil {
		return eventType, nil, nil
	}
	handler, err := decode(x.message.Body)
	return eventType, handler, err
}

func (m *Mux) routeFor(eventType string) route {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.routes[eventType]
}

// findType returns a stored delivery's type, or else asks the first that is set of find and Config.EventType, or
// else reads the body's "type".
func (x *exchange) findType(find func(http.Header, []byte) (string, bool), h http.Header) (string, error) {
	if x.stored != nil && x.stored.Type != "" {
		return x.stored.Type, nil
	}
	setting := "Mux.EventType"
	if find == nil {
		find, setting = x.receiver.EventType, "Config.EventType"
	}
	if find != nil {
		if eventType, ok := find(h, x.message.Body); ok && eventType != "" {
			return eventType, nil
		}
		return "", errors.New("receive: " + setting + " found no event type in the request")
	}
	var fields map[string]json.RawMessage // A struct would also match "Type".
	if err := json.Unmarshal(x.message.Body, &fields); err != nil {
		return "", fmt.Errorf("receive: the body is not a JSON object, so it has no event type: %w", err)
	}
	var eventType string
	if json.Unmarshal(fields["type"], &eventType) != nil || eventType == "" {
		return "", errors.New(`receive: the body's "type" is missing, empty or not a string; ` +
			"set Mux.EventType or Config.EventType if the sender puts the event type elsewhere")
	}
	return eventType, nil
}
