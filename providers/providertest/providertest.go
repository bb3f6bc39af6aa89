// Package providertest makes the requests that providers send, for testing a handler behind [providers.Config].
//
//	github, err := providertest.NewSender("github")
//	...
//	config, err := providers.Config("github", github.Secret())
//	...
//	r, err := github.Request("/webhooks/github", "push", []byte(`{"ref":"refs/heads/main"}`))
package providertest

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/stdwebhook/stdwebhook/internal/layout"
	"github.com/stdwebhook/stdwebhook/providers"
)

// A Sender plays one provider. It is safe for concurrent use. The zero value makes no request; use [NewSender].
type Sender struct {
	secret string
	layout layout.Layout
	prove  proof
}

// A proof adds a signature or a token to a request, and returns the body to send.
type proof func(r *http.Request, body []byte) ([]byte, error)

// NewSender returns a sender with a new key of the provider's kind. It takes every name that [providers.Config]
// does, except "sns" and "paypal", whose keys are certificates on their own hosts.
func NewSender(name string) (*Sender, error) {
	plain := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	if newSender, ok := schemeless[plain]; ok {
		return newSender(), nil
	}
	if plain == "sns" || plain == "paypal" {
		return nil, fmt.Errorf("providertest: %s signs with a certificate on its own host; "+
			"test the handler with receive.NewContext or receive.Dispatch", plain)
	}
	provider, err := providers.ByName(name)
	if err != nil {
		return nil, fmt.Errorf("providertest: %w", err)
	}
	s := &Sender{layout: layout.Of(provider.Name())}
	if s.secret, s.prove, err = newKey(provider); err != nil {
		return nil, fmt.Errorf("providertest: %s: %w", provider, err)
	}
	return s, nil
}

// Secret returns what the provider's dashboard would show, for [providers.Config].
func (s *Sender) Secret() string { return s.secret }

// Request returns a POST of body, signed now and with a new delivery id, for an [http.Client] or a handler's
// ServeHTTP. A path will do as the url for ServeHTTP, unless the provider signs the URL: then it must be the one in
// [providers.WithURL].
//
// The eventType goes in a header if the provider sends it there, as GitHub does. Otherwise the body must hold it.
//
// The body is sent as it is, as JSON if it starts like JSON and otherwise as a form. The exceptions are Adyen,
// Mailgun and Microsoft Graph, whose proof is in the body. For those give the whole body, or one event as the
// handler gets it, and Request adds the rest.
func (s *Sender) Request(url, eventType string, body []byte) (*http.Request, error) {
	if s.prove == nil {
		return nil, errors.New("providertest: the Sender is unset; make it with NewSender")
	}
	draft, err := http.NewRequest(http.MethodPost, url, nil) //nolint:noctx // The caller can use WithContext.
	if err != nil {
		return nil, fmt.Errorf("providertest: %w", err)
	}
	draft.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if startsLikeJSON(body) {
		draft.Header.Set("Content-Type", "application/json")
	}
	if eventType != "" {
		s.layout.SetType(draft.Header, eventType)
	}
	s.layout.SetDeliveryID(draft.Header, layout.NewDeliveryID())
	if body, err = s.prove(draft, bytes.Clone(body)); err != nil {
		return nil, fmt.Errorf("providertest: %w", err)
	}
	r, err := http.NewRequestWithContext(draft.Context(), draft.Method, draft.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("providertest: %w", err)
	}
	r.Header = draft.Header
	r.RemoteAddr = "192.0.2.1:1234" // A client ignores it, and a handler gets what httptest would give.
	return r, nil
}

func startsLikeJSON(body []byte) bool {
	body = bytes.TrimSpace(body)
	return bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("["))
}
