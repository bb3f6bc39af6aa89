// Package providers verifies the webhooks of known providers, such as Linear, Square and Twilio.
//
//	config, err := providers.Config("linear", os.Getenv("LINEAR_WEBHOOK_SECRET"))
//	...
//	verify, err := receive.Middleware(config)
//
// The file docs/providers.md lists what each one signs, and what it leaves open to replay. For a provider that
// is not listed, see [stdwebhook.NewScheme].
package providers

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/layout"
)

// A Provider is one sender of webhooks. It is immutable and safe for concurrent use, and copies are equal under
// ==. The zero value is no provider, and makes no verifier; use [ByName] or [All].
type Provider struct {
	def *entry
}

// An entry is all that is known about one provider.
type entry struct {
	name string

	// scheme is a built-in scheme. An entry without one has a spec that lacks only its Name and EventID.
	scheme stdwebhook.Scheme
	spec   stdwebhook.SchemeSpec

	// eventID must be unique to an event by the provider's own word, because a wrong one drops messages. A
	// built-in scheme reads its own, and names it here for the manual.
	eventID jsonPath
	// eventType and typeHeaders start with what package layout has, so an entry gives only what that lacks.
	eventType jsonPath
	// typeHeaders are not signed, so they are read only if the body has no type.
	typeHeaders []string
	// otherType returns the type of a body that eventType does not describe, and otherwise "". It may be nil.
	otherType func(body []byte) string

	// parseKeys reads the provider's secrets. The default is the scheme's ParseKeys.
	parseKeys func(secrets string) (stdwebhook.Keyring, error)
	// signedURLs returns the spellings of the configured URL that a request with this query may be signed with. It is
	// nil where there is only one.
	signedURLs func(configured, query string) []string
	// maxBody limits a body, in bytes. The default is the verifier's limit.
	maxBody   int64
	handshake handshakeSpec
	evidence  evidence
}

// evidence says what a scheme was checked against, beyond the provider's documentation or source.
type evidence uint8

const (
	// sdk means that the provider's SDK gave the same results on sample requests.
	sdk evidence = 1 << iota
	// published means that a signature that the provider published verifies.
	published
)

var all = build(catalogue)

// build makes each entry's scheme, and sorts the providers by name.
func build(entries []entry) []Provider {
	providers := make([]Provider, len(entries))
	for i, e := range entries {
		l := layout.Of(e.name)
		e.eventType = cmp.Or(jsonPath(l.TypePath), e.eventType)
		if l.TypeHeader != "" {
			e.typeHeaders = append([]string{l.TypeHeader}, e.typeHeaders...)
		}
		if e.scheme == (stdwebhook.Scheme{}) {
			e.spec.Name = e.name
			if e.eventID != "" {
				e.spec.EventID = e.eventID.find
			}
			var err error
			if e.scheme, err = stdwebhook.NewScheme(e.spec); err != nil {
				panic("providers: " + e.name + ": " + err.Error())
			}
		}
		providers[i] = Provider{&e}
	}
	slices.SortFunc(providers, func(a, b Provider) int { return strings.Compare(a.Name(), b.Name()) })
	return providers
}

// All returns every provider, sorted by name. The slice is the caller's to keep.
func All() []Provider { return slices.Clone(all) }

var errUnset = fault.Usage.Because("the Provider is unset", "get it from providers.ByName, and check the error")

func (p Provider) get() *entry {
	if p.def == nil {
		return &entry{}
	}
	return p.def
}

// Name returns the provider's name in lower-case letters, such as "github" or "customerio".
func (p Provider) Name() string { return p.get().name }

// String is [Provider.Name].
func (p Provider) String() string { return p.Name() }

// Scheme returns how the provider signs. Providers can share one: OpenAI's is [stdwebhook.Standard].
func (p Provider) Scheme() stdwebhook.Scheme { return p.get().scheme }

func (p Provider) signsURL() bool { return strings.Contains(p.Scheme().Spec().Signed, "{url}") }

// ParseKeys reads one or more secrets or public keys, newest first and one a line, as the provider's dashboard
// shows them. Use it for [stdwebhook.Verifier.SetKeys] and [stdwebhook.NewSigner].
//
// Polar has signed in two ways, so each of its secrets gives up to two of a keyring's ten keys.
func (p Provider) ParseKeys(secrets string) (stdwebhook.Keyring, error) {
	switch {
	case p.def == nil:
		return stdwebhook.Keyring{}, errUnset
	case p.def.parseKeys != nil:
		return p.def.parseKeys(secrets)
	}
	return p.def.scheme.ParseKeys(secrets)
}

// NewVerifier returns a verifier for the secrets, which it reads by [Provider.ParseKeys]. It sets what the
// provider needs, such as GitHub's body limit of 25 MB, and opts override that. HubSpot, Square and Twilio sign
// the URL, and need [stdwebhook.WithURL].
func (p Provider) NewVerifier(secrets string, opts ...stdwebhook.VerifierOption) (*stdwebhook.Verifier, error) {
	keys, err := p.ParseKeys(secrets)
	if err != nil {
		return nil, err
	}
	own := []stdwebhook.VerifierOption{stdwebhook.WithScheme(p.def.scheme)}
	if p.def.maxBody != 0 {
		own = append(own, stdwebhook.WithMaxBody(p.def.maxBody))
	}
	return stdwebhook.NewVerifier(keys, append(own, opts...)...)
}

// EventType returns the type of the event in a request, such as "invoice.paid". It verifies nothing, so call it
// only for a verified request. A numeric type, such as Discord's, comes back as its digits. The result is false
// if the request has no type, or the provider has no single one, as where it sends batches.
//
// It suits the EventType field of receive.Mux. Slack's and Discord's type is "event.type", or the top-level "type"
// of a body with no "event". When Twitch revokes a subscription, the type is "revocation".
//
// Some providers, such as GitHub and Shopify, put the type in a header, which is read only if the body has no type.
// It is not signed: whoever replays a request can change it, so check that the body fits the type before you act.
func (p Provider) EventType(h http.Header, body []byte) (string, bool) {
	e, eventType := p.get(), ""
	if e.otherType != nil {
		eventType = e.otherType(body)
	}
	if eventType == "" && e.eventType != "" {
		eventType = e.eventType.find(body)
	}
	if eventType == "" {
		eventType = soleValue(h, e.typeHeaders)
	}
	return eventType, eventType != ""
}
