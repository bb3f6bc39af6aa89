package recipes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlowWorkOutlivesTheSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signer, verifier := newPair(t, stdwebhook.GenerateSecret())
		work, finished := time.Minute, 0
		webhooks, err := SlowWebhooks(verifier, func(ctx context.Context, _ stdwebhook.Message) error {
			select {
			case <-time.After(work):
				finished++
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		require.NoError(t, err)
		send := func(id string) int {
			ctx, hangUp := context.WithTimeout(t.Context(), 3*time.Second)
			defer hangUp()
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(payload))
			r.Header = sign(t, signer, id, payload)
			w := httptest.NewRecorder()
			webhooks.ServeHTTP(w, r)
			return w.Code
		}

		assert.Equal(t, http.StatusOK, send("msg_1"))
		assert.Equal(t, http.StatusOK, send("msg_1"))
		work = time.Hour
		assert.Equal(t, http.StatusInternalServerError, send("msg_2"))
		assert.Equal(t, 1, finished)
	})
}
