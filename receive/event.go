package receive

import (
	"log/slog"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
)

// An EventKind says what happened. There are few, so it suits a metric's label.
type EventKind string

const (
	// Refused is a request that failed verification, was too large, or named no endpoint.
	Refused EventKind = "refused"
	// Unavailable is a request that got a 503 because the lookup, Config.Authenticate, the key or reading the body
	// failed, or because it ended before the handler wrote a status.
	Unavailable EventKind = "unavailable"
	// Duplicate is a repeat of a finished message.
	Duplicate EventKind = "duplicate"
	// Running is a repeat of a message whose handler has not finished.
	Running EventKind = "running"
	// Overran is a handler that took longer than the lease, so a retry may have run beside it.
	Overran EventKind = "overran"
	// StoreFailed is an error from the Store.
	StoreFailed EventKind = "store_failed"
	// HandlerFailed is an error from a [HandlerFunc] or from a handler in a [Mux].
	HandlerFailed EventKind = "handler_failed"
	// UnknownType is an event whose type has no handler in a [Mux]. Err names the type.
	UnknownType EventKind = "unknown_type"
	// Undecodable is an event in which a [Mux] found no type, or whose body does not fit its handler's argument.
	// It is also a request that Config.Split failed on.
	Undecodable EventKind = "undecodable"
)

// An Event is something that the application may want to log or count. Through
// [log/slog] it shows no body and no key.
type Event struct {
	Kind EventKind
	// Status is the middleware's response, or zero where the response is already written.
	Status int
	// Err is the cause, or nil for Duplicate, Running and Overran.
	Err error
	// Scope is the one that Config.Lookup returned.
	Scope string
	// Verifier is the one that checked the request, for calling Diagnose. It may be nil, and is with
	// Config.Authenticate.
	Verifier *stdwebhook.Verifier
	// Message is zero unless the request verified.
	Message stdwebhook.Message
}

// LogValue groups the kind and status with whichever of scope, id and error are set.
func (e Event) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("kind", string(e.Kind)), slog.Int("status", e.Status)}
	if e.Scope != "" {
		attrs = append(attrs, slog.String("scope", e.Scope))
	}
	if e.Message.ID != "" {
		attrs = append(attrs, slog.String("id", e.Message.ID))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	return slog.GroupValue(attrs...)
}

// logHandlerEvent stands in for Config.OnEvent. It logs only what a Mux or a HandlerFunc reports, which would
// otherwise be lost. Refusals are left out, since anyone could fill the log with them.
func logHandlerEvent(r *http.Request, e Event) {
	switch e.Kind {
	case HandlerFailed, Undecodable:
		slog.ErrorContext(r.Context(), "webhook", "event", e)
	case UnknownType:
		slog.InfoContext(r.Context(), "webhook", "event", e)
	default:
	}
}
