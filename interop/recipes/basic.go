package recipes

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

// Process is your application's work on one message.
type Process func(context.Context, stdwebhook.Message) error

// Middleware is what receive.Middleware returns.
type Middleware = func(http.Handler) http.Handler

func NewMiddleware(verifier *stdwebhook.Verifier) (Middleware, error) {
	return receive.Middleware(receive.Config{
		Verifier: verifier,
		Store:    receive.NewMemoryStore(0),
		OnEvent: func(r *http.Request, e receive.Event) {
			slog.InfoContext(r.Context(), "webhook", "event", e)
		},
	})
}

func Handler(process Process) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		msg, ok := receive.FromContext(r.Context())
		if !ok || process(r.Context(), msg) != nil {
			w.WriteHeader(http.StatusInternalServerError) // the sender retries
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
}

func Mount(mux *http.ServeMux, verify Middleware, process Process) {
	mux.Handle("POST /webhooks", verify(Handler(process)))
}
