package receive

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// findEndpoint sets the endpoint's verifier and scope, or else responds and reports false.
func (x *exchange) findEndpoint(w http.ResponseWriter, r *http.Request) bool {
	rc := x.receiver
	if rc.Lookup == nil {
		x.verifier = rc.Verifier
		return true
	}
	verifier, scope, err := rc.Lookup(r)
	if err == nil && verifier == nil {
		err = errors.New("no verifier and no error; return ErrUnknownEndpoint if there is no such endpoint")
	}
	if err == nil {
		if x.verifier, x.scope = verifier, scope; rc.decoy != nil {
			rc.decoy.Store(verifier)
		}
		return true
	}
	if err = fmt.Errorf("receive: Lookup: %w", err); errors.Is(err, ErrUnknownEndpoint) {
		x.refuseUnknown(w, r, scope, err)
	} else {
		x.scope = scope
		x.respond(w, r, Event{Kind: Unavailable, Status: http.StatusServiceUnavailable, Err: err}, lookupFailed)
	}
	return false
}

// refuseUnknown gives a request for an unknown endpoint what an invalid request would get from a known one.
func (x *exchange) refuseUnknown(w http.ResponseWriter, r *http.Request, scope string, cause error) {
	if x.serveUnsignedHandshake(w, r) {
		return
	}
	rc := x.receiver
	e := Event{Kind: Refused, Status: rc.RejectStatus, Err: cause}
	if rc.decoy != nil {
		// A known endpoint reads the body, and gives 413 or 503 for one that is too large or cut short. The decoy
		// only picks the status: a request that it accepts is still refused.
		if _, err := rc.decoy.Load().VerifyRequest(r); err != nil {
			known, _ := rc.verifyFailure(err)
			e.Status = known.Status
		}
	}
	x.scope = scope
	x.respond(w, r, e, unknownEndpoint)
}

// authenticate sets the verified message, or else responds and reports false.
func (x *exchange) authenticate(w http.ResponseWriter, r *http.Request) bool {
	if x.receiver.Authenticate != nil {
		x.verified = x.callAuthenticate(w, r)
	} else {
		x.verified = x.callVerifier(w, r)
	}
	return x.verified
}

func (x *exchange) callVerifier(w http.ResponseWriter, r *http.Request) bool {
	var err error
	if x.message, err = x.verifier.VerifyRequest(r); err == nil {
		return true
	}
	if errors.Is(err, stdwebhook.ErrChallenge) {
		err = x.serveChallenge(w, r)
	}
	if err != nil {
		e, end := x.receiver.verifyFailure(err)
		x.respond(w, r, e, end)
	}
	return false
}

func (x *exchange) callAuthenticate(w http.ResponseWriter, r *http.Request) bool {
	rc := x.receiver
	body, err := readBody(r, rc.MaxBody)
	if err != nil {
		e, end := rc.verifyFailure(err)
		x.respond(w, r, e, end)
		return false
	}
	setBody(r, body) // A vendor's SDK may read it from the request.
	message, err := rc.Authenticate(r, body)
	if err != nil {
		e, end := rc.classify(err, Event{Kind: Unavailable, Status: http.StatusServiceUnavailable}, authenticateFailed)
		x.respond(w, r, e, end)
		return false
	}
	if x.message = message; message.Body == nil {
		x.message.Body = body
	}
	return true
}

// readBody refuses a body that something has read already. A check that does not cover the body would pass what is
// left of it, and the event would be lost.
func readBody(r *http.Request, limit int64) (body []byte, err error) {
	if r.ContentLength > limit {
		err = &http.MaxBytesError{Limit: limit}
	} else if r.Body != nil {
		body, err = io.ReadAll(http.MaxBytesReader(nil, r.Body, limit))
	}
	switch over, isOver := errors.AsType[*http.MaxBytesError](err); {
	case isOver:
		return nil, fault.BodyTooLarge.Because(fmt.Sprintf("it is over %d bytes", over.Limit),
			"if the sender's events are that large, raise Config.MaxBody")
	case err != nil:
		return nil, fmt.Errorf("receive: reading the body: %w", err)
	case int64(len(body)) < r.ContentLength, len(body) == 0 && r.ContentLength < 0:
		return nil, errors.New("receive: something read the body already; put the middleware before any parser")
	}
	return body, nil
}

// refusals are the errors that a retry of the same request would not fix.
var refusals = []struct {
	err error
	end ending
}{
	{stdwebhook.ErrChallenge, invalidHandshake},
	{stdwebhook.ErrMissingHeader, missingHeader},
	{stdwebhook.ErrInvalidHeader, invalidHeader},
	{stdwebhook.ErrTooOld, tooOld},
	{stdwebhook.ErrTooNew, tooNew},
	{stdwebhook.ErrNoMatch, noMatch},
	{ErrUnknownEndpoint, unknownEndpoint},
}

// classify returns the event and the ending for err if it is a refusal, and otherwise the given ones.
func (c *Config) classify(err error, otherwise Event, end ending) (Event, ending) {
	if errors.Is(err, stdwebhook.ErrBodyTooLarge) {
		return Event{Kind: Refused, Status: http.StatusRequestEntityTooLarge, Err: err}, bodyTooLarge
	}
	for _, refusal := range refusals {
		if errors.Is(err, refusal.err) {
			return Event{Kind: Refused, Status: c.RejectStatus, Err: err}, refusal.end
		}
	}
	otherwise.Err = err
	return otherwise, end
}

// verifyFailure classifies an error from reading or verifying a request.
func (c *Config) verifyFailure(err error) (Event, ending) {
	unread := Event{Kind: Unavailable, Status: http.StatusServiceUnavailable, Err: err}
	if errors.Is(err, io.ErrUnexpectedEOF) { // Beside ErrNoMatch, it means that the body was read before it got here.
		return unread, readFailed
	}
	return c.classify(err, unread, readFailed)
}
