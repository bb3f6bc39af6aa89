package providers

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/receive"
)

// Config returns all that [receive.Middleware] needs for the named provider: how to verify a request, the name as
// Scope, the duplicate key, the event type, how to split a batch, the handshake, and the limits on size and age.
// Set further fields, such as Store, on the result.
//
// Names match as in [ByName]. The secrets are as the provider's dashboard shows them, newest first and one a line.
// HubSpot, Square and Twilio also need [WithURL]. The file docs/providers.md has each provider's key and type.
//
// A default key may let an event repeat, but never drops one. Where no key is safe, as for Dropbox, there is none.
func Config(name, secrets string, opts ...Option) (receive.Config, error) {
	return configure(name, opts, func(name string, o *options) (receive.Config, error) {
		if sender := senders[name]; sender != nil {
			return senderConfig(sender, secrets, o)
		}
		return find(name).fixedConfig(secrets, o)
	})
}

// A Tenant is one of the endpoints that [TenantConfig] serves.
type Tenant struct {
	// ID keeps this tenant's keys apart from others. It must be the stored id, not the request's spelling of it.
	ID string
	// Secrets is what [Config] takes.
	Secrets string
	// URL replaces that of [WithURL] for this tenant, unless it is empty.
	URL string
}

// TenantConfig is [Config] for endpoints that each have their own secrets, at a provider that has a Scheme. It sets
// Lookup, and DisableChallenge so that a stranger cannot tell which tenants exist.
//
// The function is called for each request, before it is verified, and must leave its body unread. It returns
// [receive.ErrUnknownEndpoint] if there is no such tenant. Any other error, or a Tenant that Config would refuse,
// gets 503.
func TenantConfig(name string, lookup func(*http.Request) (Tenant, error), opts ...Option) (receive.Config, error) {
	return configure(name, opts, func(name string, o *options) (receive.Config, error) {
		switch {
		case senders[name] != nil:
			return receive.Config{}, fault.Usage.Because("it has no Scheme, which Lookup needs",
				"call providers.Config for each tenant, and add the tenant's id to Scope")
		case lookup == nil:
			return receive.Config{}, fault.Usage.Because("TenantConfig needs a function, not nil", "")
		}
		return find(name).tenantConfig(lookup, o)
	})
}

// configure does what is common to all providers. It calls fill with the plain name of a known one.
func configure(
	name string, opts []Option, fill func(string, *options) (receive.Config, error),
) (receive.Config, error) {
	plain := fold(name)
	if senders[plain] == nil && find(plain).def == nil {
		return receive.Config{}, unknownProvider(name)
	}
	var c receive.Config
	o, err := newOptions(opts)
	if err == nil {
		c, err = fill(plain, o)
	}
	if err != nil {
		return receive.Config{}, fmt.Errorf("providers: %s: %w", plain, err)
	}
	c.Scope = plain
	return c, nil
}

func senderConfig(
	sender func(string, *options) (receive.Config, error), secrets string, o *options,
) (receive.Config, error) {
	if len(o.handshake) > 0 || len(o.verifier) > 0 {
		return receive.Config{}, fault.Usage.Because("it takes no handshake option and no verifier option", "")
	}
	c, err := sender(secrets, o)
	c.MaxBody = cmp.Or(o.maxBody, c.MaxBody)
	return c, err
}

// fixedConfig is Config for a provider that has a Scheme.
func (p Provider) fixedConfig(secrets string, o *options) (receive.Config, error) {
	c, err := p.sharedConfig(o)
	if err != nil {
		return c, err
	}
	e, err := p.newEndpoint(secrets, o.url, o)
	if err != nil {
		return c, err
	}
	if p.def.signedURLs == nil {
		c.Verifier = e.verifier
		return c, nil
	}
	_, _, signature := p.Scheme().Headers()
	c.MaxBody, c.SecretHeaders = o.maxBody, append(c.SecretHeaders, signature)
	c.Authenticate = func(r *http.Request, _ []byte) (stdwebhook.Message, error) {
		return e.verifierFor(r).VerifyRequest(r)
	}
	return c, nil
}

func (p Provider) tenantConfig(lookup func(*http.Request) (Tenant, error), o *options) (receive.Config, error) {
	c, err := p.sharedConfig(o)
	c.DisableChallenge = true
	c.Lookup = func(r *http.Request) (*stdwebhook.Verifier, string, error) {
		tenant, err := lookup(r)
		if err != nil {
			return nil, "", err
		}
		e, err := p.newEndpoint(tenant.Secrets, cmp.Or(tenant.URL, o.url), o)
		if err != nil {
			return nil, tenant.ID, fmt.Errorf("providers: %s: %w", p, err)
		}
		return e.verifierFor(r), tenant.ID, nil
	}
	return c, err
}

// sharedConfig sets the fields that depend on no secret.
func (p Provider) sharedConfig(o *options) (receive.Config, error) {
	shake, err := p.defaultHandshake(o.handshake)
	d := defaults[p.Name()]
	c := receive.Config{Handshake: shake, EventType: p.typeOrName, Split: d.split}
	c.SecretHeaders = slices.Clone(d.secretHeaders)
	if d.batch != nil {
		c.Split = d.batch.split
	}
	if d.key != nil {
		c.Key = func(r *http.Request, m stdwebhook.Message) string { return d.key.of(p, r.Header, m.Body) }
	}
	return c, err
}

// typeOrName is Config's EventType. A type that belongs in a header stays missing, since the name would make an
// event that a proxy has stripped look like one that nobody wants.
func (p Provider) typeOrName(h http.Header, body []byte) (string, bool) {
	if eventType, ok := p.EventType(h, body); ok || len(p.def.typeHeaders) > 0 {
		return eventType, ok
	}
	for _, paths := range defaults[p.Name()].types {
		if eventType := joinFields(body, paths); eventType != "" {
			return eventType, true
		}
	}
	return p.Name(), true
}

// An endpoint verifies the requests to one URL.
type endpoint struct {
	provider Provider
	url      string
	keys     stdwebhook.Keyring
	options  []stdwebhook.VerifierOption
	verifier *stdwebhook.Verifier // verifier is for the URL as it was given.
}

func (p Provider) newEndpoint(secrets, url string, o *options) (*endpoint, error) {
	if err := p.checkSecrets(secrets); err != nil {
		return nil, err
	}
	keys, err := p.ParseKeys(secrets)
	if err != nil {
		return nil, err
	}
	e := &endpoint{provider: p, url: url, keys: keys, options: p.verifierOptions(o)}
	switch {
	case !p.signsURL():
		e.verifier, err = stdwebhook.NewVerifier(keys, e.options...)
	case url == "":
		err = fault.Usage.Because("it signs the URL", "pass providers.WithURL with the URL that the sender was given")
	default:
		e.verifier, err = e.verifierAt(url)
	}
	return e, err
}

func (p Provider) verifierOptions(o *options) []stdwebhook.VerifierOption {
	opts := []stdwebhook.VerifierOption{stdwebhook.WithScheme(p.Scheme()), stdwebhook.WithClock(o.now)}
	if n := cmp.Or(o.maxBody, p.def.maxBody); n != 0 {
		opts = append(opts, stdwebhook.WithMaxBody(n))
	}
	if d := cmp.Or(o.tolerance, defaults[p.Name()].tolerance); d != 0 {
		opts = append(opts, stdwebhook.WithTolerance(d))
	}
	return append(opts, o.verifier...)
}

func (e *endpoint) verifierAt(url string) (*stdwebhook.Verifier, error) {
	return stdwebhook.NewVerifier(e.keys, append([]stdwebhook.VerifierOption{stdwebhook.WithURL(url)}, e.options...)...)
}

// verifierFor returns the verifier for the spelling of the URL that r was signed with, or else for the first
// spelling. It accepts nothing itself, and leaves the body readable.
func (e *endpoint) verifierFor(r *http.Request) *stdwebhook.Verifier {
	if e.provider.def.signedURLs == nil {
		return e.verifier
	}
	var first *stdwebhook.Verifier
	for _, url := range e.provider.def.signedURLs(e.url, r.URL.RawQuery) {
		v, err := e.verifierAt(url)
		if err != nil {
			continue
		}
		if _, err := v.VerifyRequest(r); !errors.Is(err, stdwebhook.ErrNoMatch) {
			return v
		}
		first = cmp.Or(first, v)
	}
	return cmp.Or(first, e.verifier)
}
