// Package handshake is how package providers describes a handshake to package receive, without exported API.
package handshake

import (
	"errors"
	"net/http"

	"github.com/stdwebhook/stdwebhook"
)

// ErrInvalid is wrapped by the error for a handshake that must be refused. Any other error is the receiver's fault.
var ErrInvalid = errors.New("invalid handshake")

// A Request may be a handshake or an event.
type Request struct {
	*http.Request
	Scope    string               // Scope is the one that Lookup returned.
	Verifier *stdwebhook.Verifier // Verifier is nil if Lookup found no endpoint.
	Message  stdwebhook.Message   // Message is set for Rules.Signed.
}

// A Response ends a handshake.
type Response struct {
	Status      int
	ContentType string
	Body        string
}

// A Step returns nil and no error for a request that is not a handshake, and leaves its body readable.
type Step func(Request) (*Response, error)

// Rules are one provider's handshake.
type Rules struct {
	Err error // Err says why the rules cannot be used.

	Provider string
	Scheme   stdwebhook.Scheme
	Unsigned Step // Unsigned sees only requests with no signature header. It may be nil.
	Signed   Step // Signed sees only requests that verified under Scheme. It may be nil.
	// Needs401 means that the provider checks that a bad signature gets 401.
	Needs401 bool
	// Bodiless means that the provider checks that responses have no body.
	Bodiless bool
	// Needs204 means that the provider wants 204 for an event that succeeded.
	Needs204 bool
	NeedsKey bool // NeedsKey is set if Signed uses the key of Request.Verifier.
	// SuccessBody is the body that the provider wants in a 200 for an event, if it wants one.
	SuccessBody string
}

// A Handshake hides its rules from the programs that pass it from one package to the other.
type Handshake struct{ rules Rules }

// New returns the Handshake with these rules.
func New(r Rules) Handshake { return Handshake{r} }

// RulesOf returns h's rules.
func RulesOf(h *Handshake) *Rules { return &h.rules }
