//go:build unix

package recipes

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/providers"
	"github.com/stdwebhook/stdwebhook/providers/providertest"
	"github.com/stdwebhook/stdwebhook/receive"
)

const origin = "https://example.com"

// A sample is the body of a request, and the number of events in it.
type sample struct {
	body   string
	events int
}

// samples returns one for every provider. The catalogue's own test data has most of them.
func samples(t *testing.T) map[string]sample {
	var described []struct{ Name, Body string }
	require.NoError(t, json.Unmarshal(must(os.ReadFile("../../providers/testdata/senders.json")), &described))
	byName := map[string]sample{}
	for _, s := range described {
		byName[s.Name] = sample{s.Body, 1}
	}
	maps.Copy(byName, map[string]sample{
		"adyen": {`{"notificationItems":[` +
			`{"NotificationRequestItem":{"pspReference":"1","eventCode":"CAPTURE","success":"true"}},` +
			`{"NotificationRequestItem":{"pspReference":"2","eventCode":"CAPTURE","success":"true"}}]}`, 2},
		"asana":       {`{"events":[{"action":"added"},{"action":"changed"}]}`, 2},
		"circleci":    {`{"id":"1","type":"job-completed"}`, 1},
		"docusign":    {`{"event":"envelope-sent","generatedDateTime":"2026-01-01T00:00:00Z"}`, 1},
		"gitlabtoken": {`{"object_kind":"push"}`, 1},
		"gocardless": {`{"events":[{"id":"EV1","resource_type":"payments","action":"paid_out"},` +
			`{"id":"EV2","resource_type":"payments","action":"paid_out"}]}`, 2},
		"hubspot": {`[{"eventId":1,"subscriptionType":"contact.creation"},` +
			`{"eventId":2,"subscriptionType":"contact.creation"}]`, 2},
		"line":           {`{"events":[{"webhookEventId":"1","type":"join"},{"webhookEventId":"2","type":"join"}]}`, 2},
		"mailgun":        {`{"event-data":{"event":"delivered"}}`, 1},
		"msgraph":        {`{"value":[{"id":"1","changeType":"created"},{"id":"2","changeType":"created"}]}`, 2},
		"paypal":         {`{"id":"WH-1","event_type":"PAYMENT.SALE.COMPLETED"}`, 1},
		"postmark":       {`{"RecordType":"Delivery"}`, 1},
		"pusher":         {`{"time_ms":1,"events":[{"name":"member_added"},{"name":"member_added"}]}`, 2},
		"quickbooks":     {`[{"id":"1","type":"qbo.invoice.created.v1"},{"id":"2","type":"qbo.bill.created.v1"}]`, 2},
		"sendgrid":       {`[{"sg_event_id":"1","event":"open"},{"sg_event_id":"2","event":"click"}]`, 2},
		"sns":            {`any text`, 1},
		"tailscale":      {`[{"type":"nodeCreated"},{"type":"nodeDeleted"}]`, 2},
		"telegram":       {`{"update_id":1,"message":{}}`, 1},
		"terraformcloud": {`{"notifications":[{"trigger":"run:created","run_updated_at":"2026-01-01T00:00:00Z"}]}`, 1},
		"twilio":         {`MessageSid=SM1&MessageStatus=sent`, 1},
		"xero":           {`{"events":[{"resourceId":"1"},{"resourceId":"2"}]}`, 2},
	})
	for _, p := range providers.All() {
		require.Contains(t, byName, p.Name())
	}
	return byName
}

// keyless lists the providers that have no safe key, whose events take effect again when they are resent.
var keyless = []string{
	"adyenheader", "calcom", "dropbox", "frameio", "lemonsqueezy", "meta", "nango", "paystack", "segment", "webflow",
	"woocommerce",
}

// sendTwice returns the statuses of r and of an exact copy.
func sendTwice(h http.Handler, r *http.Request) (statuses []int) {
	body := must(io.ReadAll(r.Body))
	for range 2 {
		attempt, w := httptest.NewRequest(r.Method, r.URL.String(), bytes.NewReader(body)), httptest.NewRecorder()
		attempt.Header = r.Header.Clone()
		h.ServeHTTP(w, attempt)
		statuses = append(statuses, w.Code)
	}
	return statuses
}

func TestEveryProviderInFrontOfOneMuxAndOneInbox(t *testing.T) {
	d, local, bodies := postgres.migrated(t), rsaSender{must(rsa.GenerateKey(rand.Reader, 2048))}, samples(t)
	secrets := map[string]string{"sns": snsTopic, "paypal": paypalWebhookID}
	requests := map[string]func(url, eventType string, body []byte) (*http.Request, error){
		"sns": local.sns, "paypal": local.paypal,
	}
	for name := range bodies {
		if requests[name] == nil {
			sender := must(providertest.NewSender(name))
			secrets[name], requests[name] = sender.Secret(), sender.Request
		}
	}
	events := &receive.Mux{Fallback: func(ctx context.Context, _ stdwebhook.Message) error {
		delivery, _ := receive.DeliveryFromContext(ctx)
		return d.box.Do(ctx, d.write(delivery.Scope))
	}}
	h, err := Webhooks(origin, secrets, events, providers.WithHTTPClient(&http.Client{Transport: local}))
	require.NoError(t, err)

	for name, s := range bodies {
		t.Run(name, func(t *testing.T) {
			url := origin + "/webhooks/" + name
			r, err := requests[name](url, "thing.made", []byte(s.body))
			require.NoError(t, err)
			for _, status := range sendTwice(h, r) {
				require.Contains(t, []int{http.StatusOK, http.StatusNoContent}, status)
			}
			unsigned := httptest.NewRequest(http.MethodPost, url, bytes.NewReader([]byte(s.body)))
			assert.Equal(t, []int{http.StatusUnauthorized, http.StatusUnauthorized}, sendTwice(h, unsigned))
			want := s.events
			if slices.Contains(keyless, name) {
				want *= 2
			}
			assert.Equal(t, want, d.number(t, "SELECT COUNT(*) FROM effects WHERE id = '"+name+"'"))
		})
	}
}

func TestATypedHandlerReadsShopifysShop(t *testing.T) {
	d := postgres.migrated(t)
	run(t, d.db, "CREATE TABLE orders (shop TEXT, id BIGINT)")
	for _, name := range []string{"shopify", "standard"} {
		sender := must(providertest.NewSender(name))
		h := must(Webhooks(origin, map[string]string{name: sender.Secret()}, Events(d.box)))
		r := must(sender.Request(origin+"/webhooks/"+name, "orders/paid", []byte(`{"id":7,"type":"orders/paid"}`)))
		r.Header.Set("X-Shopify-Shop-Domain", name+".example")
		assert.Equal(t, []int{http.StatusOK, http.StatusOK}, sendTwice(h, r))
	}
	assert.Equal(t, 1, d.number(t, "SELECT COUNT(*) FROM orders"))
	assert.Equal(t, 7, d.number(t, "SELECT id FROM orders WHERE shop = 'shopify.example'"))
}
