package recipes

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

// DiagnoseRefusals returns a Config.OnEvent that explains the refusals that sample allows.
func DiagnoseRefusals(log *slog.Logger, sample func() bool) func(*http.Request, receive.Event) {
	return func(r *http.Request, e receive.Event) {
		log.Info("webhook", "event", e)
		if e.Kind != receive.Refused || e.Verifier == nil || errors.Is(e.Err, stdwebhook.ErrBodyTooLarge) || !sample() {
			return
		}
		receivedAt := time.Now()
		const limit = 1 << 20
		body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
		if err != nil || len(body) > limit {
			return // part of a body would give a wrong finding
		}
		for _, f := range e.Verifier.Diagnose(r.Header, body, receivedAt) {
			log.Warn("webhook refused", "cause", f.Cause, "advice", f.Advice)
		}
	}
}
