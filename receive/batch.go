package receive

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/delivery"
)

// serveEvents splits a verified request, and serves each of its events.
func (x *exchange) serveEvents(w http.ResponseWriter, r *http.Request) {
	if x.receiver.Split == nil {
		x.serveEvent(w, r)
		return
	}
	events, err := x.receiver.Split(r, x.message)
	if err == nil && len(events) > delivery.MaxEvents {
		err = delivery.ErrTooManyEvents
	}
	switch {
	case err != nil:
		e, end := x.receiver.classify(fmt.Errorf("receive: splitting the request into events: %w", err),
			Event{Kind: Undecodable, Status: http.StatusInternalServerError}, undecodable)
		x.respond(w, r, e, end)
	case len(events) == 1:
		only := x.part(events[0], 0)
		only.serveEvent(w, r)
		x.note(only.noted())
	default:
		x.serveBatch(w, r, events)
	}
}

// part returns the exchange for one of the request's events.
func (x *exchange) part(m stdwebhook.Message, place int) *exchange {
	if m.Timestamp.IsZero() {
		m.Timestamp = x.message.Timestamp
	}
	m.KeyFingerprint = cmp.Or(m.KeyFingerprint, x.message.KeyFingerprint)
	return &exchange{
		Context: x.Context, receiver: x.receiver, request: x.request, received: x.received, verifier: x.verifier,
		scope: x.scope, verified: true, message: m, whole: x, place: place,
	}
}

// A batch sums up its events' results.
type batch struct {
	// success is the ending if no event fails. A handled event outweighs a duplicate or an ignored one.
	success ending
	// failure and response belong to the first event that failed, and are zero until one has.
	failure  ending
	response *discardedResponse
	// panicked is what the first panic was called with.
	panicked any
}

// serveBatch tries every event in order, and responds 2xx only if none needs a retry. A panic goes on once the other
// events have had their turn, so that one event cannot keep those after it from ever being handled.
func (x *exchange) serveBatch(w http.ResponseWriter, r *http.Request, events []stdwebhook.Message) {
	var b batch
	for i, m := range events {
		end := b.try(x.part(m, i+1), r)
		// The sender has gone and will retry, and each remaining event would only fail or wait for the Store.
		if err := ended(x); err != nil && i+1 < len(events) && (x.receiver.HandlerTimeout == 0 || end == storeFailed) {
			b.fail(endingOf(err), &discardedResponse{status: http.StatusServiceUnavailable})
			break
		}
	}
	if b.panicked != nil {
		panic(b.panicked)
	}
	if b.response == nil {
		x.note(b.success)
		x.receiver.writeSuccess(w)
		return
	}
	x.note(b.failure)
	if wait := b.response.Header().Get("Retry-After"); wait != "" {
		w.Header().Set("Retry-After", wait)
	}
	// Some senders never retry a 4xx, which would lose the batch's other failed events.
	x.receiver.writeStatus(w, max(b.response.status, http.StatusInternalServerError))
}

// try serves one event, and returns its ending.
func (b *batch) try(event *exchange, r *http.Request) ending {
	defer func() {
		if cause := recover(); cause != nil {
			if b.panicked == nil {
				b.panicked = cause
			}
			event.notify(r, Event{Kind: HandlerFailed, Err: fmt.Errorf("panic: %v\n%s", cause, debug.Stack())})
		}
	}()
	response := &discardedResponse{}
	event.serveEvent(response, r)
	end := event.noted().with(response.finalStatus())
	switch {
	case response.finalStatus()/100 != 2:
		b.fail(end, response)
	case b.success != handled:
		b.success = end
	}
	return end
}

func (b *batch) fail(end ending, response *discardedResponse) {
	if b.response == nil {
		b.failure, b.response = end, response
	}
}

// A discardedResponse keeps only the status and the header, for an event that has no response of its own.
type discardedResponse struct {
	header http.Header
	status int
}

func (d *discardedResponse) Header() http.Header {
	if d.header == nil {
		d.header = http.Header{}
	}
	return d.header
}

func (d *discardedResponse) WriteHeader(status int) {
	if d.status == 0 && isFinal(status) {
		d.status = status
	}
}

func (d *discardedResponse) Write(p []byte) (int, error) {
	d.WriteHeader(http.StatusOK)
	return len(p), nil
}

func (d *discardedResponse) finalStatus() int { return cmp.Or(d.status, http.StatusOK) }
