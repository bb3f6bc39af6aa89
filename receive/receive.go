// Package receive is net/http middleware that lets only verified webhooks reach
// a handler. Given a [Store], it also filters duplicates.
//
// Call [Middleware] with a [Config], which package providers can fill in, and wrap a [Mux], a [HandlerFunc], or any
// http.Handler that reads the message with [FromContext]. To handle an event later, store its [Delivery].
//
// A request goes one way: it is authenticated, checked for a handshake, and split into events. Each event then gets
// its key, is claimed in the Store, and is handled.
//
// A handler can still run more than once for a message: after it fails, after a crash, when it outlasts its
// lease, or when the Store has forgotten the message. Package inbox makes SQL writes happen exactly once.
package receive

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

// Middleware returns a wrapper that verifies each request. The handler finds the
// message with [FromContext] and the same bytes in r.Body. Other requests get:
//
//   - Config.RejectStatus, for a bad signature or timestamp or an unknown endpoint
//   - 413, for a body over the limit, or a batch of more than 10,000 events
//   - 204, with the response, for an endpoint challenge, unless Config.DisableChallenge is set
//   - what the provider expects, for the handshake in Config.Handshake
//   - 200, for a duplicate of a finished message
//   - 503, for a duplicate of one still running, and when the lookup, the claim,
//     Config.Authenticate or reading the body fails, since some senders do not retry a 4xx
//
// A handler that writes nothing has responded 200, unless the request was cancelled
// or is past its deadline; the sender then gets 503, with or without a Store. See
// Config.HandlerTimeout for work that takes longer than the sender waits.
//
// These responses hold no detail; Config.OnEvent gets that. An invalid Config is
// an error.
//
// With a Store, the wrapper must see the handler's final status. A framework that
// turns errors into a status later, such as Echo or Fiber, goes inside it; see
// docs/frameworks.md.
func Middleware(c Config) (func(http.Handler) http.Handler, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	c.setDefaults()
	shared := receiver{Config: c, backlog: &backlog{store: c.Store, patience: c.Lease}}
	if c.DisableChallenge && c.Lookup != nil {
		decoy, err := stdwebhook.NewVerifier(stdwebhook.GenerateSecret())
		if err != nil {
			return nil, err
		}
		shared.decoy = new(atomic.Pointer[stdwebhook.Verifier])
		shared.decoy.Store(decoy)
	}
	return func(next http.Handler) http.Handler {
		rc := shared
		rc.next = next
		return &rc
	}, nil
}

type receiver struct {
	Config
	next    http.Handler
	backlog *backlog
	// decoy is the verifier that Lookup last returned. It is nil unless endpoints are hidden; see refuseUnknown.
	decoy *atomic.Pointer[stdwebhook.Verifier]
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Context: r.Context(), receiver: rc, request: r, received: time.Now()}
	if rc.OnResult != nil {
		x.serveAndReport(w, r)
		return
	}
	x.serve(w, r)
}

// serve takes a request through its steps. Each reports whether to go on, and has responded if not.
func (x *exchange) serve(w http.ResponseWriter, r *http.Request) {
	rules := x.receiver.handshakeRules()
	if x.findEndpoint(w, r) && !x.serveUnsignedHandshake(w, r) && x.authenticate(w, r) &&
		!x.serveHandshake(w, r, rules.Signed) {
		x.serveEvents(w, r)
	}
}

// serveEvent gives one verified event its key and its claim, and handles it.
func (x *exchange) serveEvent(w http.ResponseWriter, r *http.Request) {
	r = r.WithContext(x)
	if x.receiver.Verifier == nil && x.receiver.Lookup == nil || x.whole != nil {
		setBody(r, x.message.Body) // VerifyRequest has done this for a whole request.
	}
	if x.whole == nil {
		x.request = r
	}
	if x.receiver.Store == nil {
		x.runHandler(w, r)
		return
	}
	c, err := x.newClaim()
	if err != nil {
		x.respond(w, r, Event{Kind: Unavailable, Status: http.StatusServiceUnavailable, Err: err}, keyFailed)
		return
	}
	x.serveOnce(w, r, c, func() bool { return x.runHandler(w, r) && !x.unfinished.Load() })
}

func setBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}

// notify passes e to Config.OnEvent, with what is known of the request.
func (x *exchange) notify(r *http.Request, e Event) {
	e.Scope, e.Verifier, e.Message = x.scope, x.verifier, x.message
	x.receiver.OnEvent(r, e)
}

// respond reports e and responds instead of the handler.
func (x *exchange) respond(w http.ResponseWriter, r *http.Request, e Event, end ending) {
	x.note(end)
	x.notify(r, e)
	if e.Status == http.StatusRequestEntityTooLarge && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // Otherwise net/http keeps reading before it responds.
	}
	x.receiver.writeStatus(w, e.Status)
}

// writeStatus writes a response that holds no detail.
func (c *Config) writeStatus(w http.ResponseWriter, status int) {
	switch rules := c.handshakeRules(); {
	case rules.Bodiless || status == http.StatusNoContent:
		w.WriteHeader(status)
	case status == http.StatusOK && rules.SuccessBody != "":
		c.writeSuccess(w)
	default:
		http.Error(w, http.StatusText(status), status)
	}
}

// writeSuccess responds to a request whose events are all handled.
func (c *Config) writeSuccess(w http.ResponseWriter) {
	w.WriteHeader(c.successStatus())
	if body := c.handshakeRules().SuccessBody; body != "" {
		_, _ = io.WriteString(w, body)
	}
}
