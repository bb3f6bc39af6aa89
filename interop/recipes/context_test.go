package recipes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
	"github.com/stretchr/testify/require"
)

func TestInvoicePaid(t *testing.T) {
	type InvoicePaid struct{ Data struct{ ID string } }
	var paid string
	events := &receive.Mux{}
	receive.On(events, "invoice.paid", func(_ context.Context, e InvoicePaid) error {
		paid = e.Data.ID
		return nil
	})

	msg := stdwebhook.Message{ID: "msg_1", Body: []byte(`{"type":"invoice.paid","data":{"id":"in_1"}}`)}
	r := httptest.NewRequestWithContext(receive.NewContext(t.Context(), msg), http.MethodPost, "/webhooks", nil)
	w := httptest.NewRecorder()
	events.ServeHTTP(w, r)
	require.Equal(t, http.StatusOK, w.Code)
	require.Equal(t, "in_1", paid)
}
