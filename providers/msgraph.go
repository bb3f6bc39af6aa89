package providers

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/handshake"
	"github.com/stdwebhook/stdwebhook/receive"
)

// graphToken is the field in which each of Microsoft Graph's notifications holds its subscription's secret.
const graphToken = "clientState"

func msgraphConfig(secrets string, _ *options) (receive.Config, error) {
	known, err := parseTokens(secrets, func(line string) (string, error) { return line, nil })
	if err != nil {
		return receive.Config{}, err
	}
	return receive.Config{
		Authenticate: func(_ *http.Request, body []byte) (stdwebhook.Message, error) {
			return graphAuthenticate(known, body)
		},
		Split: graphSplit,
		EventType: func(_ http.Header, body []byte) (string, bool) {
			fields := objectOf(body)
			return cmp.Or(fields.text("lifecycleEvent"), fields.text("changeType"), "msgraph"), true
		},
		Handshake: receive.Handshake(handshake.New(handshake.Rules{Provider: "msgraph", Unsigned: graphValidation})),
	}, nil
}

// graphAuthenticate returns the notifications without their tokens, if every one has a known token. No later step,
// nor Config.OnEvent, then sees a secret. The fingerprint is the last notification's.
func graphAuthenticate(known tokenSet, body []byte) (m stdwebhook.Message, err error) {
	items, err := strictItems(body, "value")
	if err != nil {
		return stdwebhook.Message{}, err
	}
	cleaned := make([][]byte, len(items))
	for i, item := range items {
		fields, err := strictObject(item, graphToken)
		if err != nil {
			return stdwebhook.Message{}, err
		}
		if m, err = known.match(fields.text(graphToken), "a notification's clientState"); err != nil {
			return stdwebhook.Message{}, err
		}
		cleaned[i] = withoutMember(item, graphToken)
	}
	m.Body = fmt.Appendf(nil, `{"value":[%s]}`, bytes.Join(cleaned, []byte(",")))
	return m, nil
}

func graphSplit(_ *http.Request, m stdwebhook.Message) ([]stdwebhook.Message, error) {
	items, err := strictItems(m.Body, "value")
	if err != nil {
		return nil, err
	}
	events := make([]stdwebhook.Message, len(items))
	for i, item := range items {
		events[i] = stdwebhook.Message{ID: optionalIDKey(item, objectOf(item).text("id")), Body: item}
	}
	return events, nil
}

func graphValidation(r handshake.Request) (*handshake.Response, error) {
	query := r.URL.Query()
	if r.Method != http.MethodPost || !query.Has("validationToken") {
		return nil, nil
	}
	token := query.Get("validationToken")
	if strings.ContainsAny(token, "<>") {
		return nil, invalidHandshake("validationToken holds HTML, which Microsoft's never does")
	}
	return echo(token)
}
