package providers

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/handshake"
	"github.com/stdwebhook/stdwebhook/receive"
)

// adyenSigned names what Adyen joins with colons and signs, in order. Value and currency are fields of "amount".
var adyenSigned = []string{
	"pspReference", "originalReference", "merchantAccountCode", "merchantReference",
	"value", "currency", "eventCode", "success",
}

func adyenConfig(secrets string, _ *options) (receive.Config, error) {
	keys, err := newFieldVerifier(secrets, stdwebhook.KeyHex, stdwebhook.EncodingBase64)
	if err != nil {
		return receive.Config{}, err
	}
	return receive.Config{
		Authenticate: func(_ *http.Request, body []byte) (stdwebhook.Message, error) {
			events, err := adyenEvents(keys, body)
			if err != nil {
				return stdwebhook.Message{}, err
			}
			return stdwebhook.Message{KeyFingerprint: events[0].KeyFingerprint}, nil
		},
		Split: func(_ *http.Request, m stdwebhook.Message) ([]stdwebhook.Message, error) {
			return adyenEvents(keys, m.Body)
		},
		EventType: func(_ http.Header, body []byte) (string, bool) {
			eventCode := objectOf(body).text("eventCode")
			return eventCode, eventCode != ""
		},
		Handshake: receive.Handshake(handshake.New(handshake.Rules{Provider: "adyen", SuccessBody: "[accepted]"})),
	}, nil
}

// adyenEvents returns one or more NotificationRequestItems, if every one has a valid signature.
func adyenEvents(keys fieldVerifier, body []byte) ([]stdwebhook.Message, error) {
	items, err := strictItems(body, "notificationItems")
	if err != nil {
		return nil, err
	}
	events := make([]stdwebhook.Message, len(items))
	for i, item := range items {
		wrapper, err := strictObject(item, "NotificationRequestItem")
		if err != nil {
			return nil, err
		}
		if events[i], err = adyenEvent(keys, wrapper["NotificationRequestItem"]); err != nil {
			return nil, err
		}
	}
	return events, nil
}

func adyenEvent(keys fieldVerifier, item []byte) (stdwebhook.Message, error) {
	fields, err := strictObject(item, append([]string{"amount", "additionalData"}, adyenSigned...)...)
	if err != nil {
		return stdwebhook.Message{}, err
	}
	text, err := adyenText(fields)
	if err != nil {
		return stdwebhook.Message{}, err
	}
	additional, err := strictObject(fields["additionalData"], "hmacSignature")
	if err != nil || additional["hmacSignature"] == nil {
		return stdwebhook.Message{}, fault.NoMatch.Because("an item lacks its one additionalData.hmacSignature",
			"check that the webhook has an HMAC key")
	}
	key := keys.match(text, additional.text("hmacSignature"))
	if key == "" {
		return stdwebhook.Message{}, fault.NoMatch.Because("an item's hmacSignature does not match",
			"check that the secret is this webhook's HMAC key; test and live keys differ")
	}
	// The key holds all that is signed, so that a changed outcome is not dropped. It holds nothing else, because a
	// signature never expires, and a copy with another eventDate would pass for a new payment.
	id := fmt.Sprintf("%s:%x", fields.text("pspReference"), sha256.Sum256([]byte(text)))
	return stdwebhook.Message{ID: id, Body: item, KeyFingerprint: key}, nil
}

// adyenText returns what Adyen signs for an item. It escapes nothing, so the text has one reading only while a single
// field may hold colons.
func adyenText(fields object) (string, error) {
	amount, err := adyenAmount(fields["amount"])
	if err != nil {
		return "", err
	}
	values := make([]string, len(adyenSigned))
	for i, name := range adyenSigned {
		switch name {
		case "value":
			values[i], err = amount.strictDigits(name)
		case "currency":
			values[i], err = amount.strictText(name)
		default:
			values[i], err = fields.strictText(name)
		}
		if err != nil {
			return "", err
		}
		if name != "merchantReference" && strings.Contains(values[i], ":") {
			return "", fault.NoMatch.Because("an item's "+name+" holds a colon, which separates the signed fields", "")
		}
	}
	// Without this, a JSON body that Adyen signed whole with the same key could be cut at its colons into an item.
	if success := fields.text("success"); success != "true" && success != "false" {
		return "", fault.NoMatch.Because(`an item's success is neither "true" nor "false"`, "")
	}
	return strings.Join(values, ":"), nil
}

func adyenAmount(amount []byte) (object, error) {
	if amount == nil || string(amount) == "null" {
		return object{}, nil
	}
	return strictObject(amount, "value", "currency")
}
