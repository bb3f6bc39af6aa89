package providers

import (
	"cmp"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

func postmarkConfig(secrets string, _ *options) (receive.Config, error) {
	config, err := BasicAuthConfig(secrets)
	if err != nil {
		return receive.Config{}, err
	}
	config.MaxBody = maxBodyWithFiles // Inbound mail holds its attachments.
	config.EventType = func(_ http.Header, body []byte) (string, bool) {
		return cmp.Or(objectOf(body).text("RecordType"), "postmark"), true // Inbound mail has no type.
	}
	// MessageID would not do: it names an email, which has many events.
	config.Key = func(r *http.Request, m stdwebhook.Message) string {
		return optionalIDKey(m.Body, soleValue(r.Header, []string{"X-PM-Webhook-Trace-Id"}))
	}
	return config, nil
}
