package recipes

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/inbox"
	"github.com/stdwebhook/stdwebhook/providers"
	"github.com/stdwebhook/stdwebhook/receive"
)

// Webhooks stores each event once, in a table events (sender TEXT, body BYTEA). The secrets are by provider:
// "stripe", "github", and "openai", which sends Standard Webhooks.
func Webhooks(box *inbox.Inbox, secrets map[string]string) (http.Handler, error) {
	routes := http.NewServeMux()
	for name, secret := range secrets {
		provider, err := providers.ByName(name)
		if err != nil {
			return nil, err
		}
		config := receive.Config{
			Scope:   provider.Name(),
			OnEvent: func(_ *http.Request, e receive.Event) { slog.Warn("webhook", "provider", name, "event", e) },
		}
		if config.Verifier, err = provider.NewVerifier(secret); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if provider.Name() == "github" { // GitHub signs no id, and two of its events can share a body.
			config.Key = func(r *http.Request, m stdwebhook.Message) string {
				return m.DedupeKey() + ":" + r.Header.Get("X-GitHub-Event") + ":" + r.Header.Get("X-GitHub-Delivery")
			}
		}
		verified, err := receive.Middleware(config)
		if err != nil {
			return nil, err
		}
		store := func(ctx context.Context, m stdwebhook.Message) error {
			return box.Do(ctx, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "INSERT INTO events VALUES ($1, $2)", provider.Name(), m.Body)
				return err
			})
		}
		routes.Handle("POST /webhooks/"+provider.Name(), verified(receive.HandlerFunc(store)))
	}
	return routes, nil
}
