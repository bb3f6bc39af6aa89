package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/handshake"
	"github.com/stdwebhook/stdwebhook/receive"
)

// Handshake returns how the provider checks an endpoint, for the Handshake field of receive.Config:
//
//	verified, err := receive.Middleware(receive.Config{Verifier: verifier, Handshake: slack.Handshake()})
//
// These providers have one:
//
//   - Slack: the signed url_verification, and ssl_check, which may be unsigned.
//   - Twitch: the signed challenge. The body identifies it, since Twitch's type header is unsigned.
//   - Zoom: the signed endpoint.url_validation. The response is made with the key that signed it.
//   - Discord: the signed ping. Pass [WithDiscordInteractions] or [WithDiscordWebhookEvents].
//   - Meta: an unsigned GET, so route GET too. Pass the verify token in [WithMetaVerifyToken].
//   - Dropbox: an unsigned GET, so route GET too.
//   - Intercom: an unsigned HEAD, so route HEAD too.
//   - WooCommerce: the unsigned ping.
//   - Xero: the signed request with no events. The middleware's responses then have no body.
//   - Supabase: no check, but success is then 204, since it refuses a 200 that is not JSON.
//
// A signed handshake is verified first. Echoed text is at most 1024 bytes, and is sent as plain text or JSON
// with "X-Content-Type-Options: nosniff".
//
// Asana's and Notion's handshakes deliver the signing key, so whoever sent one could choose the key. Asking for
// theirs is an error, as is a missing or needless option; receive.Middleware returns it. For any other provider
// the result does nothing.
func (p Provider) Handshake(opts ...HandshakeOption) receive.Handshake {
	rules, err := p.handshakeRules(opts)
	if err != nil {
		err = fmt.Errorf("providers: %s: %w", cmp.Or(p.Name(), "Handshake"), err)
		return receive.Handshake(handshake.New(handshake.Rules{Err: err}))
	}
	return p.handshakeOf(rules)
}

// defaultHandshake is Config's handshake, which needs no option.
func (p Provider) defaultHandshake(opts []HandshakeOption) (receive.Handshake, error) {
	if unaided := p.def.handshake.unaided; unaided != nil && len(opts) == 0 {
		return p.handshakeOf(*unaided), nil
	}
	rules, err := p.handshakeRules(opts)
	return p.handshakeOf(rules), err
}

func (p Provider) handshakeOf(rules handshake.Rules) receive.Handshake {
	if p.def.handshake.rules != nil {
		rules.Provider, rules.Scheme = p.Name(), p.Scheme()
	}
	return receive.Handshake(handshake.New(rules))
}

// A handshakeSpec makes a provider's rules. The zero value is for a provider with no handshake.
type handshakeSpec struct {
	needs optionKind
	rules func(HandshakeOption) (handshake.Rules, error)
	// unaided is what Config does without an option, where rules would fail.
	unaided *handshake.Rules
}

// An optionKind names the options of which a handshake needs one, or is empty.
type optionKind string

const (
	metaOption    optionKind = "WithMetaVerifyToken or WithMetaVerifyTokenFunc"
	discordOption optionKind = "WithDiscordInteractions or WithDiscordWebhookEvents"
)

func (p Provider) handshakeRules(opts []HandshakeOption) (handshake.Rules, error) {
	switch spec := p.get().handshake; {
	case p.def == nil:
		return handshake.Rules{}, errUnset
	case spec.needs != "" && (len(opts) != 1 || opts[0].kind != spec.needs):
		return handshake.Rules{}, fmt.Errorf("its handshake needs exactly one option, %s", spec.needs)
	case spec.needs != "":
		return spec.rules(opts[0])
	case len(opts) > 0:
		return handshake.Rules{}, errors.New("it takes no handshake option")
	case spec.rules != nil:
		return spec.rules(HandshakeOption{})
	}
	return handshake.Rules{}, nil
}

// A HandshakeOption gives [Provider.Handshake] what one provider's handshake needs.
type HandshakeOption struct {
	kind         optionKind
	token        func(ctx context.Context, scope string) (string, error)
	blankToken   bool
	interactions bool
}

// WithMetaVerifyToken gives the verify token that you entered in Meta's dashboard, which is not the app secret. It
// must not be empty.
func WithMetaVerifyToken(token string) HandshakeOption {
	option := WithMetaVerifyTokenFunc(func(context.Context, string) (string, error) { return token, nil })
	option.blankToken = strings.TrimSpace(token) == ""
	return option
}

// WithMetaVerifyTokenFunc is [WithMetaVerifyToken] for a token that changes or that differs between endpoints.
// The function is called for each handshake, concurrently, with the scope that receive.Config.Lookup returned.
// If it fails the sender gets 503, and if it returns an empty token the handshake is refused.
func WithMetaVerifyTokenFunc(f func(ctx context.Context, scope string) (string, error)) HandshakeOption {
	if f == nil {
		return HandshakeOption{}
	}
	return HandshakeOption{kind: metaOption, token: f}
}

// WithDiscordInteractions is for Discord's Interactions Endpoint URL, where "type":1 is the ping.
func WithDiscordInteractions() HandshakeOption {
	return HandshakeOption{kind: discordOption, interactions: true}
}

// WithDiscordWebhookEvents is for Discord's Webhook Events URL, where "type":0 is the ping and "type":1 is an event.
// Success is then 204, as Discord asks.
func WithDiscordWebhookEvents() HandshakeOption { return HandshakeOption{kind: discordOption} }

func invalidHandshake(problem string) error {
	return fmt.Errorf("providers: %w: %s", handshake.ErrInvalid, problem)
}
