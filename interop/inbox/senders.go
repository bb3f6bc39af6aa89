package recipes

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"net/http"
	"slices"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/inbox"
	"github.com/stdwebhook/stdwebhook/providers"
	"github.com/stdwebhook/stdwebhook/receive"
)

// Webhooks serves /webhooks/{name} for each provider in secrets. The origin is public, as in "https://example.com".
func Webhooks(
	origin string, secrets map[string]string, events http.Handler, opts ...providers.Option,
) (http.Handler, error) {
	routes := http.NewServeMux()
	for name, secret := range secrets {
		path := "/webhooks/" + name
		config, err := providers.Config(name, secret, append(slices.Clip(opts), providers.WithURL(origin+path))...)
		if err != nil {
			return nil, err
		}
		config.OnEvent = func(_ *http.Request, e receive.Event) { slog.Warn("webhook", "provider", name, "event", e) }
		verify, err := receive.Middleware(config)
		if err != nil {
			return nil, err
		}
		routes.Handle(path, verify(withKey(events))) // Some handshakes use GET.
	}
	return routes, nil
}

// withKey gives a new key to an event that has no safe one, which box.Do would refuse. Its retry then runs again.
func withKey(events http.Handler) http.HandlerFunc {
	asNew := receive.HandlerFunc(func(ctx context.Context, _ stdwebhook.Message) error {
		d, _ := receive.DeliveryFromContext(ctx)
		d.Key = rand.Text()
		return receive.Dispatch(ctx, events, d)
	})
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := receive.KeyFromContext(r.Context()); err != nil {
			asNew.ServeHTTP(w, r)
			return
		}
		events.ServeHTTP(w, r)
	}
}

// Order is the whole body of the event, with only the fields that you need.
type Order struct {
	ID int64 `json:"id"`
}

func Events(box *inbox.Inbox) *receive.Mux {
	events := new(receive.Mux)
	receive.On(events, "orders/paid", func(ctx context.Context, order Order) error {
		d, _ := receive.DeliveryFromContext(ctx)
		if d.Scope != "shopify" { // Any provider that shares the Mux can send this type.
			return nil
		}
		shop := d.Header.Get("X-Shopify-Shop-Domain") // Headers are not signed.
		return box.Do(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES ($1, $2)", shop, order.ID)
			return err // nil responds 200; an error responds 500, and the sender retries.
		})
	})
	return events
}
