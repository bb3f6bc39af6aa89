package providers

import (
	"net/http"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

// A receiving holds what Config adds to a provider's entry in the catalogue.
type receiving struct {
	// key identifies a request. It is nil where the scheme has a key, which stores already hold, or none is safe.
	key keyRule
	// batch finds a request's events, and split does so for a form. At most one is set.
	batch *batch
	split func(*http.Request, stdwebhook.Message) ([]stdwebhook.Message, error)
	// types are tried in order where Provider.EventType finds nothing. The fields of each are joined by dots.
	types [][]jsonPath
	// tolerance covers the retries of a sender that may not renew its timestamp. Zero is the verifier's default.
	tolerance time.Duration
	// secretHeaders hold credentials that the sender may add beside its signature.
	secretHeaders []string
}

// defaults is by provider. Its keys are a stored format, and may let an event repeat but must never drop one.
//
// A batch stays whole if its events mean nothing without the envelope, as Meta's and Terraform Cloud's do.
// WooCommerce's delivery id is no key, because all of a webhook's events in one second share it.
var defaults = map[string]receiving{
	"asana": {
		key: noRequestKey{}, batch: &batch{array: "events"}, types: [][]jsonPath{{"resource.resource_type", "action"}},
	},
	"bitbucket":  {key: deliveryKey{}},
	"docusign":   {key: datedKey{date: "generatedDateTime", changing: "retryCount"}},
	"elevenlabs": {tolerance: 30 * time.Minute}, // Its SDK allows that.
	"gitea":      {key: deliveryKey{}},
	"github":     {key: deliveryKey{}, split: splitPayload},
	"gitlab":     {secretHeaders: []string{"X-Gitlab-Token"}},
	"gocardless": {
		key: noRequestKey{}, batch: &batch{array: "events", id: "id"}, types: [][]jsonPath{{"resource_type", "action"}},
	},
	"hookdeck": {key: deliveryKey{}},
	// HubSpot says that eventId may repeat. A workflow sends one object instead of an array.
	"hubspot": {batch: &batch{changing: "attemptNumber"}, types: [][]jsonPath{{"subscriptionType"}, {"eventType"}}},
	"line": {
		key: noRequestKey{}, batch: &batch{array: "events", id: "webhookEventId"}, types: [][]jsonPath{{"type"}},
	},
	"linear":         {key: deliveryKey{}},
	"moderntreasury": {key: deliveryKey{}},
	// Only the envelope's time tells two like events apart.
	"pusher": {
		key: datedKey{date: "time_ms"}, batch: &batch{array: "events", byPlace: true}, types: [][]jsonPath{{"name"}},
	},
	// Its older format is an object, whose entities have no id and do not name their company.
	"quickbooks": {key: noRequestKey{}, batch: &batch{}, types: [][]jsonPath{{"type"}}},
	"razorpay":   {key: deliveryKey{}},
	"sanity":     {key: deliveryKey{}},
	"sendgrid":   {batch: &batch{id: "sg_event_id"}, types: [][]jsonPath{{"event"}}},
	"sentry":     {key: deliveryKey{}},
	// A handler acts on the shop's header, so a copy that names another shop must not stand in for the event.
	"shopify": {key: deliveryKey{
		otherID: "Shopify-Webhook-Id", also: []string{"X-Shopify-Shop-Domain", "Shopify-Shop-Domain"},
	}},
	"slack":      {split: splitSlackForm, types: [][]jsonPath{{"command"}}},
	"streamchat": {key: deliveryKey{}},
	// Its timestamp is the event's, and it retries for a day.
	"tailscale":      {batch: &batch{}, types: [][]jsonPath{{"type"}}, tolerance: 25 * time.Hour},
	"terraformcloud": {key: datedKey{date: "notifications.0.run_updated_at"}, types: terraformTypes},
	"twilio":         {key: deliveryKey{}},
	"xero": {
		key: noRequestKey{}, batch: &batch{array: "events"}, types: [][]jsonPath{{"eventCategory", "eventType"}},
	},
	"zendesk": {key: zendeskKey{}},
	"zoom":    {tolerance: 90 * time.Minute}, // Its last retry comes after 85 minutes.
}

var terraformTypes = [][]jsonPath{{"notifications.0.trigger"}, {"trigger"}}
