package providers

import (
	"strconv"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/wire"
)

type spec = stdwebhook.SchemeSpec

// maxBodyWithFiles is for bodies that embed recordings or documents. It is our choice, not a provider's limit, and
// is what a stranger can make each request hold in memory.
const maxBodyWithFiles = 64 << 20

// catalogue has one entry for each provider. To add one, also describe its requests in testdata/senders.json,
// and run "go test ./providers -update" for the table in docs/providers.md. Package layout has the place of a type that
// is not the top-level "type", and defaults.go has what Config adds.
//
// Stores keep what Scheme.DedupeKey returns, so an entry's eventID must not change once it is released.
var catalogue = []entry{
	{name: "adyenheader", eventType: "type", evidence: published, spec: spec{
		SignatureHeaders: []string{"HmacSignature"}, Signed: "{body}", Encoding: stdwebhook.EncodingBase64,
		Key: stdwebhook.KeyHex,
	}},
	{name: "anthropic", scheme: stdwebhook.Standard(), evidence: sdk},
	{name: "asana", handshake: asanaHandshake, spec: spec{
		SignatureHeaders: []string{"X-Hook-Signature"}, Signed: "{body}", BodiesRepeat: true,
	}},
	// Only Data Center has the type in the body.
	{name: "bitbucket", eventType: "eventKey", evidence: published, spec: spec{
		SignatureHeaders: []string{"X-Hub-Signature"}, Label: "sha256=", Signed: "{body}", BodiesRepeat: true,
	}},
	{name: "buildkite", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Buildkite-Signature"}, Label: "signature=", Separators: ",",
		Signed: "{timestamp}.{body}", TimestampLabel: "timestamp=",
	}},
	{name: "calcom", spec: spec{
		SignatureHeaders: []string{"X-Cal-Signature-256"}, Signed: "{body}", BodiesRepeat: true,
	}},
	{name: "checkoutcom", eventID: "id", eventType: "type", spec: spec{
		SignatureHeaders: []string{"Cko-Signature"}, Signed: "{body}",
	}},
	{name: "circleci", eventID: "id", eventType: "type", typeHeaders: []string{"Circleci-Event-Type"}, spec: spec{
		SignatureHeaders: []string{"Circleci-Signature"}, Label: "v1=", Separators: ",", Signed: "{body}",
	}, evidence: published},
	{name: "clerk", scheme: stdwebhook.Svix(), eventType: "type", evidence: sdk},
	{name: "cloudflarestream", spec: spec{
		SignatureHeaders: []string{"Webhook-Signature"}, Label: "sig1=", Separators: ",",
		Signed: "{timestamp}.{body}", TimestampLabel: "time=",
	}},
	// The top-level id is the delivery's.
	{name: "coinbasecommerce", eventID: "event.id", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-CC-Webhook-Signature"}, Signed: "{body}",
	}},
	{name: "customerio", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-CIO-Signature"}, Signed: "v0:{timestamp}:{body}",
		TimestampHeader: "X-CIO-Timestamp",
	}},
	// An interaction has an id. A Webhook Event has none, but its body holds the time of the event.
	{name: "discord", eventID: "id", eventType: "event.type", otherType: outerType, evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-Signature-Ed25519"}, Signed: "{timestamp}{body}",
		Algorithm: stdwebhook.Ed25519, Key: stdwebhook.KeyHex, TimestampHeader: "X-Signature-Timestamp",
	}, handshake: discordHandshake},
	// Each key on the account has a numbered header.
	{name: "docusign", maxBody: maxBodyWithFiles, spec: spec{
		SignatureHeaders: numbered("X-DocuSign-Signature-"), Signed: "{body}", Encoding: stdwebhook.EncodingBase64,
	}},
	{name: "dodopayments", scheme: stdwebhook.Standard(), eventType: "type", evidence: sdk},
	{name: "dropbox", handshake: dropboxHandshake, spec: spec{
		SignatureHeaders: []string{"X-Dropbox-Signature"}, Signed: "{body}", BodiesRepeat: true,
	}},
	{name: "elevenlabs", eventType: "type", maxBody: maxBodyWithFiles, evidence: sdk, spec: spec{
		SignatureHeaders: []string{"ElevenLabs-Signature"}, Label: "v0=", Separators: ",",
		Signed: "{timestamp}.{body}", TimestampLabel: "t=",
	}},
	{name: "frameio", eventType: "type", spec: spec{
		SignatureHeaders: []string{"X-Frameio-Signature"}, Label: "v0=", Signed: "v0:{timestamp}:{body}",
		TimestampHeader: "X-Frameio-Request-Timestamp", BodiesRepeat: true,
	}},
	{name: "gitea", spec: spec{
		SignatureHeaders: []string{"X-Gitea-Signature"}, Signed: "{body}", BodiesRepeat: true,
	}},
	{
		name: "github", scheme: stdwebhook.GitHub(), evidence: sdk | published,
		maxBody: 25 << 20,
	},
	{name: "gitlab", scheme: stdwebhook.Standard(), otherType: gitLabName, maxBody: 25 << 20},
	{name: "gocardless", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"Webhook-Signature"}, Signed: "{body}",
	}},
	{name: "hookdeck", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-Hookdeck-Signature", "X-Hookdeck-Signature-2"}, Signed: "{body}",
		Encoding: stdwebhook.EncodingBase64, BodiesRepeat: true,
	}},
	// HubSpot signs the method, which is always POST for a webhook.
	{name: "hubspot", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-HubSpot-Signature-v3"}, Signed: "POST{url}{body}{timestamp}",
		Encoding: stdwebhook.EncodingBase64, TimestampHeader: "X-HubSpot-Request-Timestamp",
		TimestampFormat: stdwebhook.TimeMilliseconds, Canonical: hubSpotCanonical,
	}},
	{name: "intercom", eventID: "id", handshake: intercomHandshake, spec: spec{
		SignatureHeaders: []string{"X-Hub-Signature"}, Label: "sha1=", Signed: "{body}",
		Algorithm: stdwebhook.HMACSHA1,
	}},
	{name: "launchdarkly", eventID: "_id", spec: spec{
		SignatureHeaders: []string{"X-LD-Signature"}, Signed: "{body}",
	}},
	{name: "lemonsqueezy", spec: spec{
		SignatureHeaders: []string{"X-Signature"}, Signed: "{body}",
	}},
	{name: "line", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Line-Signature"}, Signed: "{body}", Encoding: stdwebhook.EncodingBase64,
	}},
	// The time is inside the body, and webhookId names the subscription and not the event.
	{name: "linear", eventType: "type", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"Linear-Signature"}, Signed: "{body}",
	}},
	{name: "lithic", scheme: stdwebhook.Standard(), evidence: sdk},
	{name: "meta", handshake: metaHandshake, spec: spec{
		SignatureHeaders: []string{"X-Hub-Signature-256"}, Label: "sha256=", Signed: "{body}",
	}},
	{name: "moderntreasury", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Signature"}, Signed: "{body}",
	}},
	{name: "mux", eventID: "id", eventType: "type", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"Mux-Signature"}, Label: "v1=", Separators: ",", Signed: "{timestamp}.{body}",
		TimestampLabel: "t=",
	}},
	{name: "nango", eventType: "type", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-Nango-Hmac-Sha256"}, Signed: "{body}",
	}},
	{name: "notion", eventID: "id", eventType: "type", evidence: sdk, handshake: notionHandshake, spec: spec{
		SignatureHeaders: []string{"X-Notion-Signature"}, Label: "sha256=", Signed: "{body}",
	}},
	{name: "openai", scheme: stdwebhook.Standard(), eventType: "type", evidence: sdk | published},
	{name: "orb", eventID: "id", eventType: "type", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Orb-Signature"}, Label: "v1=", Separators: " ",
		Signed: "v1:{timestamp}:{body}", TimestampHeader: "X-Orb-Timestamp",
		TimestampFormat: stdwebhook.TimeRFC3339UTC,
	}},
	{
		name: "paddle", scheme: stdwebhook.Paddle(), eventID: "event_id",
		evidence: sdk | published,
	},
	{name: "pagerduty", eventID: "event.id", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-PagerDuty-Signature"}, Label: "v1=", Separators: ",", Signed: "{body}",
	}},
	{name: "paystack", spec: spec{
		SignatureHeaders: []string{"X-Paystack-Signature"}, Signed: "{body}", Algorithm: stdwebhook.HMACSHA512,
	}},
	// During a rotation, a space separates two whole sets of a timestamp and a signature.
	{name: "persona", eventID: "data.id", spec: spec{
		SignatureHeaders: []string{"Persona-Signature"}, Label: "v1=", Separators: ", ",
		Signed: "{timestamp}.{body}", TimestampLabel: "t=",
	}},
	{name: "polar", scheme: stdwebhook.Standard(), eventType: "type", evidence: sdk, parseKeys: parsePolarKeys},
	{name: "pusher", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Pusher-Signature"}, Signed: "{body}",
	}},
	{name: "quickbooks", spec: spec{
		SignatureHeaders: []string{"Intuit-Signature"}, Signed: "{body}", Encoding: stdwebhook.EncodingBase64,
	}},
	{name: "razorpay", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-Razorpay-Signature"}, Signed: "{body}",
	}},
	{name: "replicate", scheme: stdwebhook.Standard(), evidence: sdk | published},
	{name: "resend", scheme: stdwebhook.Svix(), eventType: "type", evidence: sdk},
	{name: "sanity", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"Sanity-Webhook-Signature"}, Label: "v1=", Separators: ",",
		Signed: "{timestamp}.{body}", Encoding: stdwebhook.EncodingBase64URL, TimestampLabel: "t=",
		TimestampFormat: stdwebhook.TimeMilliseconds, BodiesRepeat: true,
	}},
	// The customer maps the body, so its messageId can be shared or missing.
	{name: "segment", eventType: "type", spec: spec{
		SignatureHeaders: []string{"X-Signature"}, Signed: "{body}", Algorithm: stdwebhook.HMACSHA1,
		BodiesRepeat: true,
	}},
	{name: "sendgrid", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Twilio-Email-Event-Webhook-Signature"}, Signed: "{timestamp}{body}",
		Algorithm: stdwebhook.ECDSAP256, Encoding: stdwebhook.EncodingBase64,
		TimestampHeader: "X-Twilio-Email-Event-Webhook-Timestamp",
	}},
	{name: "sentry", spec: spec{
		SignatureHeaders: []string{"Sentry-Hook-Signature"}, Signed: "{body}", BodiesRepeat: true,
	}},
	{
		name: "shopify", scheme: stdwebhook.Shopify(), typeHeaders: []string{"Shopify-Topic"},
		otherType: shopifyTopic, evidence: sdk | published,
	},
	{
		name: "slack", scheme: stdwebhook.Slack(), eventType: "event.type", evidence: sdk | published,
		otherType: outerType, handshake: slackHandshake,
	},
	{name: "square", eventID: "event_id", eventType: "type", evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Square-Hmacsha256-Signature"}, Signed: "{url}{body}",
		Encoding: stdwebhook.EncodingBase64,
	}},
	{name: "standard", scheme: stdwebhook.Standard(), eventType: "type", evidence: sdk | published},
	{name: "streamchat", eventType: "type", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-Signature"}, Signed: "{body}",
	}},
	{name: "stripe", scheme: stdwebhook.Stripe(), eventID: "id", eventType: "type", evidence: sdk | published},
	{name: "supabase", scheme: stdwebhook.Standard(), handshake: supabaseHandshake},
	{name: "surfais", scheme: stdwebhook.Surfais(), eventType: "type", evidence: published},
	{name: "svix", scheme: stdwebhook.Svix(), eventType: "type", evidence: sdk | published},
	{name: "tailscale", spec: spec{
		SignatureHeaders: []string{"Tailscale-Webhook-Signature"}, Label: "v1=", Separators: ",",
		Signed: "{timestamp}.{body}", TimestampLabel: "t=",
	}},
	{name: "telnyx", eventID: "data.id", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"Telnyx-Signature-Ed25519"}, Signed: "{timestamp}|{body}",
		Algorithm: stdwebhook.Ed25519, Encoding: stdwebhook.EncodingBase64, TimestampHeader: "Telnyx-Timestamp",
	}},
	{name: "terraformcloud", spec: spec{
		SignatureHeaders: []string{"X-TFE-Notification-Signature"}, Signed: "{body}",
		Algorithm: stdwebhook.HMACSHA512,
	}},
	{name: "twilio", signedURLs: twilioURLs, evidence: sdk | published, spec: spec{
		SignatureHeaders: []string{"X-Twilio-Signature"}, Signed: "{url}{body}", Algorithm: stdwebhook.HMACSHA1,
		Encoding: stdwebhook.EncodingBase64, Canonical: twilioCanonical,
	}},
	{name: "twitch", otherType: twitchType, handshake: twitchHandshake, spec: spec{
		SignatureHeaders: []string{"Twitch-Eventsub-Message-Signature"}, Label: "sha256=",
		Signed: "{id}{timestamp}{body}", IDHeader: "Twitch-Eventsub-Message-Id",
		TimestampHeader: "Twitch-Eventsub-Message-Timestamp", TimestampFormat: stdwebhook.TimeRFC3339,
	}},
	{name: "typeform", eventID: "event_id", spec: spec{
		SignatureHeaders: []string{"Typeform-Signature"}, Label: "sha256=", Signed: "{body}",
		Encoding: stdwebhook.EncodingBase64,
	}},
	{name: "vercel", eventID: "id", eventType: "type", spec: spec{
		SignatureHeaders: []string{"X-Vercel-Signature"}, Signed: "{body}", Algorithm: stdwebhook.HMACSHA1,
	}},
	// An inventory event holds only an item and its quantity.
	{name: "webflow", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"X-Webflow-Signature"}, Signed: "{timestamp}:{body}",
		TimestampHeader: "X-Webflow-Timestamp", TimestampFormat: stdwebhook.TimeMilliseconds, BodiesRepeat: true,
	}},
	{name: "woocommerce", handshake: wooCommerceHandshake, spec: spec{
		SignatureHeaders: []string{"X-WC-Webhook-Signature"}, Signed: "{body}",
		Encoding: stdwebhook.EncodingBase64, BodiesRepeat: true,
	}},
	{name: "workos", eventID: "id", evidence: sdk, spec: spec{
		SignatureHeaders: []string{"WorkOS-Signature"}, Label: "v1=", Separators: ",",
		Signed: "{timestamp}.{body}", TimestampLabel: "t=", TimestampFormat: stdwebhook.TimeMilliseconds,
	}},
	{name: "xero", handshake: xeroHandshake, spec: spec{
		SignatureHeaders: []string{"X-Xero-Signature"}, Signed: "{body}", Encoding: stdwebhook.EncodingBase64,
	}},
	{name: "zendesk", eventType: "type", spec: spec{
		SignatureHeaders: []string{"X-Zendesk-Webhook-Signature"}, Signed: "{timestamp}{body}",
		Encoding: stdwebhook.EncodingBase64, TimestampHeader: "X-Zendesk-Webhook-Signature-Timestamp",
		TimestampFormat: stdwebhook.TimeRFC3339, BodiesRepeat: true,
	}},
	{name: "zoom", evidence: sdk, handshake: zoomHandshake, spec: spec{
		SignatureHeaders: []string{"X-Zm-Signature"}, Label: "v0=", Signed: "v0:{timestamp}:{body}",
		TimestampHeader: "X-Zm-Request-Timestamp",
	}},
}

// numbered returns as many header names, counting from 1, as a request may have signatures.
func numbered(prefix string) []string {
	names := make([]string, wire.MaxEntries)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i+1)
	}
	return names
}
