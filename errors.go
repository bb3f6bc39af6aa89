package stdwebhook

import (
	"errors"
	"fmt"
)

// Failures wrap one of these with detail for a person; test for them with
// [errors.Is]. The text is safe to log: it never holds a key or a signature, and
// quotes at most 64 bytes of a request, escaped. Do not send it to the caller.
var (
	// ErrInvalidSecret means a key is malformed, unset, or unfit for the options.
	ErrInvalidSecret = errors.New("stdwebhook: invalid secret")
	// ErrMissingHeader means a header that the scheme needs is absent or empty.
	ErrMissingHeader = errors.New("stdwebhook: missing header")
	// ErrInvalidHeader means an id, a timestamp or a signature list is malformed or over its limit.
	ErrInvalidHeader = errors.New("stdwebhook: invalid header")
	// ErrTooOld means the timestamp is more than the tolerance in the past.
	ErrTooOld = errors.New("stdwebhook: message too old")
	// ErrTooNew means the timestamp is more than the tolerance in the future.
	ErrTooNew = errors.New("stdwebhook: message too new")
	// ErrNoMatch means no signature was made by a live key over these bytes.
	ErrNoMatch = errors.New("stdwebhook: no matching signature")
	// ErrChallenge means the request tests the endpoint and is not a delivery;
	// see [Verifier.AnswerChallenge].
	ErrChallenge = errors.New("stdwebhook: endpoint challenge")
	// ErrBodyTooLarge means the body is over the limit of [WithMaxBody].
	ErrBodyTooLarge = errors.New("stdwebhook: body too large")
)

// fail wraps a sentinel with the detail that tells a person what to do.
func fail(sentinel error, detail string) error {
	return fmt.Errorf("%w: %s", sentinel, detail)
}

// quote renders the start of untrusted text so that it is inert in a log or terminal.
func quote(text string) string {
	const limit = 32
	if len(text) > limit {
		return fmt.Sprintf("%+q...", text[:limit])
	}
	return fmt.Sprintf("%+q", text)
}
