package receive

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/handshake"
)

// A Handshake is how a provider checks an endpoint before it sends events. Get one from the Handshake method
// of a Provider in package providers, and put it in Config.Handshake. The zero value is no handshake.
type Handshake handshake.Handshake

func (c *Config) handshakeRules() *handshake.Rules {
	return handshake.RulesOf((*handshake.Handshake)(&c.Handshake))
}

// successStatus is the response to an event that needs no retry.
func (c *Config) successStatus() int {
	if c.handshakeRules().Needs204 {
		return http.StatusNoContent
	}
	return http.StatusOK
}

func (c *Config) checkHandshake() error {
	switch rules := c.handshakeRules(); {
	case rules.Err != nil:
		return fmt.Errorf("receive: Config.Handshake: %w", rules.Err)
	case rules.Provider != "" && c.Verifier != nil && c.Verifier.Scheme() != rules.Scheme:
		return fmt.Errorf("receive: Config.Handshake is for %s, but Config.Verifier has another scheme, %s; "+
			"make both from the same Provider", rules.Provider, c.Verifier.Scheme())
	case rules.NeedsKey && c.Authenticate != nil:
		return fmt.Errorf("receive: the handshake of %s needs the key in Config.Verifier, not Config.Authenticate",
			rules.Provider)
	case rules.Needs401 && c.RejectStatus != 0 && c.RejectStatus != http.StatusUnauthorized:
		return fmt.Errorf("receive: %s checks that a bad signature gets 401; leave Config.RejectStatus unset",
			rules.Provider)
	}
	return nil
}

// serveUnsignedHandshake reports whether it responded. A request with a signature, valid or not, is left to the
// verifier, so that no signed event is taken for a handshake.
func (x *exchange) serveUnsignedHandshake(w http.ResponseWriter, r *http.Request) bool {
	rules := x.receiver.handshakeRules()
	if rules.Unsigned == nil {
		return false
	}
	_, _, signature := rules.Scheme.Headers()
	for name := range r.Header {
		if strings.EqualFold(name, signature) {
			return false
		}
	}
	return x.serveHandshake(w, r, rules.Unsigned)
}

// serveHandshake reports whether it responded. It skips an endpoint that Lookup gave another provider's scheme.
func (x *exchange) serveHandshake(w http.ResponseWriter, r *http.Request, step handshake.Step) bool {
	if step == nil || x.verifier != nil && x.verifier.Scheme() != x.receiver.handshakeRules().Scheme {
		return false
	}
	response, err := step(handshake.Request{Request: r, Scope: x.scope, Verifier: x.verifier, Message: x.message})
	switch {
	case errors.Is(err, handshake.ErrInvalid):
		x.respond(w, r, Event{Kind: Refused, Status: x.receiver.RejectStatus, Err: err}, invalidHandshake)
	case err != nil:
		x.respond(w, r, Event{Kind: Unavailable, Status: http.StatusServiceUnavailable, Err: err}, lookupFailed)
	case response == nil:
		return false
	default:
		x.note(providerHandshake)
		w.Header().Set("Content-Type", response.ContentType)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(response.Status)
		if response.Body != "" {
			_, _ = io.WriteString(w, response.Body)
		}
	}
	return true
}

// serveChallenge responds to the challenge of Standard Webhooks, or returns why it did not.
func (x *exchange) serveChallenge(w http.ResponseWriter, r *http.Request) error {
	if x.receiver.DisableChallenge {
		return fmt.Errorf("%w, and Config.DisableChallenge is set", stdwebhook.ErrChallenge)
	}
	response, err := x.verifier.AnswerChallenge(r.Header.Get(stdwebhook.HeaderChallenge))
	if err != nil {
		return fmt.Errorf("%w that this verifier cannot respond to: %w", stdwebhook.ErrChallenge, err)
	}
	x.note(standardChallenge)
	w.Header().Set(stdwebhook.HeaderChallengeResponse, response)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
