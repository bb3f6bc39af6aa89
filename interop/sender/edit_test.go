package sender

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/outbox"
)

func TestEditingKeepsTheOtherSettings(t *testing.T) {
	t.Parallel()
	ctx, box := t.Context(), newApp(t, openDB(t), outbox.Config{})
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	id := box.endpoint("acme", url)

	endpoint, err := box.EditEndpoint(ctx, "acme", id, func(s *outbox.Settings) error {
		s.Ordered = true // The other settings keep their values.
		return nil
	})
	require.NoError(t, err)
	assert.True(t, endpoint.Ordered)
	assert.Equal(t, url, endpoint.URL)
}
