// Package trait answers the questions about a scheme that several packages ask and that Scheme has no method for.
package trait

import (
	"strings"

	"github.com/stdwebhook/stdwebhook"
)

// IsStandard reports whether s is Standard Webhooks, under either set of header names. Only that has the labels
// v2a and v1a, and the challenge.
func IsStandard(s stdwebhook.Scheme) bool {
	return s == stdwebhook.Standard() || s == stdwebhook.Svix()
}

// SignsURL reports whether s signs the URL, and so needs [stdwebhook.WithURL].
func SignsURL(s stdwebhook.Scheme) bool { return strings.Contains(s.Spec().Signed, "{url}") }

// ListsSignatures reports whether one header of s can hold several signatures.
func ListsSignatures(s stdwebhook.Scheme) bool { return s.Spec().Separators != "" }

// HeaderNames returns the names of the id header, the timestamp header and each signature header, in that order.
// Each of the first two is empty if s has no such header.
func HeaderNames(s stdwebhook.Scheme) []string {
	spec := s.Spec()
	return append([]string{spec.IDHeader, spec.TimestampHeader}, spec.SignatureHeaders...)
}
