// Package layout says where each provider puts an event's type and a delivery's id. Package providers reads a
// request by it, and code that plays the provider's part writes one.
package layout

import (
	"crypto/rand"
	"fmt"
	"net/http"
)

// A Layout is how one provider labels a request. The zero value adds nothing to one.
type Layout struct {
	// TypeHeader holds the event's type, where the body does not.
	TypeHeader string
	// TypePath names the type's field inside nested JSON objects, as "data.type" does. It is empty where the
	// top-level "type" will do, or the body has no type.
	TypePath string
	// DeliveryHeader holds an id that is not signed. It is empty if the provider sends none.
	DeliveryHeader string
}

var layouts = map[string]Layout{
	"anthropic":        {TypePath: "data.type"},
	"bitbucket":        {TypeHeader: "X-Event-Key", DeliveryHeader: "X-Request-UUID"},
	"buildkite":        {TypePath: "event"},
	"calcom":           {TypePath: "triggerEvent"},
	"cloudflarestream": {TypePath: "status.state"},
	"coinbasecommerce": {TypePath: "event.type"},
	"customerio":       {TypePath: "metric"},
	"docusign":         {TypePath: "event"},
	"gitea":            {TypeHeader: "X-Gitea-Event", DeliveryHeader: "X-Gitea-Delivery"},
	"github":           {TypeHeader: "X-GitHub-Event", DeliveryHeader: "X-GitHub-Delivery"},
	"gitlab":           {TypePath: "object_kind"},
	"hookdeck":         {DeliveryHeader: "X-Hookdeck-EventID"},
	"intercom":         {TypePath: "topic"},
	"launchdarkly":     {TypePath: "kind"},
	"lemonsqueezy":     {TypePath: "meta.event_name"},
	"linear":           {DeliveryHeader: "Linear-Delivery"},
	"lithic":           {TypePath: "event_type"},
	"meta":             {TypePath: "object"},
	"moderntreasury":   {TypeHeader: "X-Topic", DeliveryHeader: "X-Webhook-ID"},
	"paddle":           {TypePath: "event_type"},
	"pagerduty":        {TypePath: "event.event_type"},
	"paystack":         {TypePath: "event"},
	"persona":          {TypePath: "data.attributes.name"},
	"razorpay":         {TypePath: "event", DeliveryHeader: "X-Razorpay-Event-Id"},
	"replicate":        {TypePath: "status"},
	"sanity":           {TypeHeader: "Sanity-Operation", DeliveryHeader: "Idempotency-Key"},
	"sentry":           {TypeHeader: "Sentry-Hook-Resource", DeliveryHeader: "Request-ID"},
	"shopify":          {TypeHeader: "X-Shopify-Topic", DeliveryHeader: "X-Shopify-Webhook-Id"},
	"streamchat":       {DeliveryHeader: "X-Webhook-Id"},
	"supabase":         {TypePath: "metadata.name"},
	"telnyx":           {TypePath: "data.event_type"},
	"twilio":           {DeliveryHeader: "I-Twilio-Idempotency-Token"},
	"twitch":           {TypePath: "subscription.type"},
	"typeform":         {TypePath: "event_type"},
	"webflow":          {TypePath: "triggerType"},
	"woocommerce":      {TypeHeader: "X-WC-Webhook-Topic", DeliveryHeader: "X-WC-Webhook-Delivery-ID"},
	"workos":           {TypePath: "event"},
	"zendesk":          {DeliveryHeader: "X-Zendesk-Webhook-Invocation-Id"},
	"zoom":             {TypePath: "event"},
}

// Of returns the layout of the provider with this name, as Provider.Name spells it.
func Of(provider string) Layout { return layouts[provider] }

// SetType sets the header that holds the event's type, if the provider has one.
func (l Layout) SetType(h http.Header, eventType string) {
	if l.TypeHeader != "" {
		h.Set(l.TypeHeader, eventType)
	}
}

// SetDeliveryID sets the header that holds the delivery's id, if the provider has one.
func (l Layout) SetDeliveryID(h http.Header, id string) {
	if l.DeliveryHeader != "" {
		h.Set(l.DeliveryHeader, id)
	}
}

// NewDeliveryID returns a random UUID, since a receiver may keep such ids in a column of that type.
func NewDeliveryID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It never fails.
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
