package recipes

import (
	"net/http"

	"github.com/go-chi/chi/v5"
)

func MountChi(router chi.Router, verify Middleware, process Process) {
	router.With(verify).Method(http.MethodPost, "/webhooks", Handler(process))
}
