package providers

import (
	"cmp"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

func gitlabtokenConfig(secrets string, _ *options) (receive.Config, error) {
	config, err := headerTokenConfig("X-Gitlab-Token", secrets, nil)
	if err != nil {
		return receive.Config{}, err
	}
	config.MaxBody = 25 << 20
	// A hook can have a signing token too, and its signature is as secret as it is for "gitlab".
	config.SecretHeaders = append(config.SecretHeaders, stdwebhook.HeaderSignature)
	// The types are those of "gitlab", so that moving to signatures changes no handler.
	config.EventType = func(_ http.Header, body []byte) (string, bool) {
		fields := objectOf(body)
		eventType := cmp.Or(fields.text("object_kind"), fields.text("event_name"))
		return eventType, eventType != ""
	}
	// X-Gitlab-Event-UUID would not do: recursive hooks share it. Before 17.4 there is neither of these.
	config.Key = func(r *http.Request, m stdwebhook.Message) string {
		return optionalIDKey(m.Body, cmp.Or(
			soleValue(r.Header, []string{"Idempotency-Key"}), soleValue(r.Header, []string{stdwebhook.HeaderID})))
	}
	return config, nil
}
