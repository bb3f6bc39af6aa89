package recipes

import (
	"net/http"

	"github.com/stdwebhook/stdwebhook/providers"
	"github.com/stdwebhook/stdwebhook/receive"
)

func GitHubMiddleware(secret string) (func(http.Handler) http.Handler, error) {
	config, err := providers.Config("github", secret)
	if err != nil {
		return nil, err
	}
	config.Store = receive.NewMemoryStore(0)
	return receive.Middleware(config)
}
