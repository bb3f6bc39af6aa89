package providers

import (
	"net/http"
	"regexp"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/receive"
)

var telegramToken = regexp.MustCompile(`^[A-Za-z0-9_-]{1,256}$`)

func telegramConfig(secrets string, _ *options) (receive.Config, error) {
	config, err := headerTokenConfig("X-Telegram-Bot-Api-Secret-Token", secrets, func(token string) error {
		if !telegramToken.MatchString(token) {
			return fault.InvalidSecret.Because("it is not 1 to 256 letters, digits, _ and -",
				"give the secret_token that you passed to setWebhook, not the bot's API token")
		}
		return nil
	})
	if err != nil {
		return receive.Config{}, err
	}
	config.EventType = telegramType
	config.Key = func(_ *http.Request, m stdwebhook.Message) string {
		return optionalIDKey(m.Body, jsonPath("update_id").find(m.Body))
	}
	return config, nil
}

// telegramType is the name of the one field beside update_id, such as "message".
func telegramType(_ http.Header, body []byte) (string, bool) {
	fields := objectOf(body)
	delete(fields, "update_id")
	for name := range fields {
		if len(fields) == 1 && name != "" {
			return name, true
		}
	}
	return "telegram", true
}
