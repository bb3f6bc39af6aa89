package recipes

import (
	"net/http"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

func GitHubMiddleware(secretText string) (func(http.Handler) http.Handler, error) {
	secret, err := stdwebhook.ParseRawSecret(secretText)
	if err != nil {
		return nil, err
	}
	verifier, err := stdwebhook.NewVerifier(secret,
		stdwebhook.WithScheme(stdwebhook.GitHub()), stdwebhook.WithMaxBody(25<<20))
	if err != nil {
		return nil, err
	}
	return receive.Middleware(receive.Config{
		Verifier: verifier,
		Store:    receive.NewMemoryStore(0),
		Key: func(r *http.Request, msg stdwebhook.Message) string {
			return msg.DedupeKey() + ":" + r.Header.Get("X-GitHub-Event") + ":" + r.Header.Get("X-GitHub-Delivery")
		},
	})
}
