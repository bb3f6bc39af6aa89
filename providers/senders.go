package providers

import "github.com/stdwebhook/stdwebhook/receive"

// senders holds the providers that have no Scheme, by name. Each has a file of its own.
var senders = map[string]func(secrets string, o *options) (receive.Config, error){
	"adyen":       adyenConfig,
	"gitlabtoken": gitlabtokenConfig,
	"mailgun":     mailgunConfig,
	"msgraph":     msgraphConfig,
	"paypal":      paypalConfig,
	"postmark":    postmarkConfig,
	"sns":         snsConfig,
	"telegram":    telegramConfig,
}
