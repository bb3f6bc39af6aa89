package receive

import (
	"context"
	"errors"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
)

// A HandlerFunc is an [http.Handler] for verified messages. If it returns nil the sender gets 200. If it returns
// an error the sender gets 500 with no detail, and Config.OnEvent gets the error as [HandlerFailed]. Without
// OnEvent, the error goes to [log/slog.Default]. Config.Handshake turns 200 into 204 for a provider that needs it.
//
// Outside [Middleware] it responds 500 without being called. To test one, use [NewContext].
type HandlerFunc func(ctx context.Context, m stdwebhook.Message) error

// ServeHTTP calls f with the request's context and its verified message.
func (f HandlerFunc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := exchangeOf(r.Context())
	if x == nil {
		refuseOutsideMiddleware(w, r)
		return
	}
	if err := f(r.Context(), x.message); err != nil {
		end := handlerFailed
		if cause := ended(r.Context()); cause != nil && errors.Is(err, cause) {
			end = endingOf(cause)
		}
		x.respond(w, r, Event{Kind: HandlerFailed, Status: http.StatusInternalServerError, Err: err}, end)
		return
	}
	x.receiver.writeSuccess(w)
}

// refuseOutsideMiddleware logs the mistake, since there is no Config.OnEvent to report it to.
func refuseOutsideMiddleware(w http.ResponseWriter, r *http.Request) {
	logHandlerEvent(r, Event{Kind: HandlerFailed, Status: http.StatusInternalServerError, Err: errOutsideMiddleware})
	new(Config).writeStatus(w, http.StatusInternalServerError)
}
