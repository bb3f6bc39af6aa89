// Package fault holds the library's errors as data, so that the command can give the same advice in terms of
// its flags without reading any error's text.
package fault

import (
	"fmt"
	"strings"
)

// A Kind is one of the root package's sentinel errors.
type Kind string

// The root package exports each kind as an Err variable, and documents it there.
const (
	InvalidSecret Kind = "invalid secret"
	MissingHeader Kind = "missing header"
	InvalidHeader Kind = "invalid header"
	TooOld        Kind = "message too old"
	TooNew        Kind = "message too new"
	NoMatch       Kind = "no matching signature"
	Challenge     Kind = "endpoint challenge"
	BodyTooLarge  Kind = "body too large"

	// Usage is a mistake in a call or an option. It has no sentinel.
	Usage Kind = ""
)

const prefix = "stdwebhook: "

func (k Kind) Error() string { return prefix + string(k) }

// An Error is a failure of some kind, what caused it, and what to do.
type Error struct {
	Kind    Kind
	Problem string // Problem is safe to log, and leaves the names of Go functions to Fix.
	Fix     Fix    // Fix may be empty.
	Where   string // Where places the problem in a list, and may be empty.
}

// Because returns an [*Error] of this kind.
func (k Kind) Because(problem string, fix Fix) *Error {
	return &Error{Kind: k, Problem: problem, Fix: fix}
}

func (e *Error) Error() string { return prefix + e.Summary() }

// Unwrap returns the sentinel, if there is one.
func (e *Error) Unwrap() error {
	if e.Kind == Usage {
		return nil
	}
	return e.Kind
}

// Summary is the error's text without the library's name.
func (e *Error) Summary() string {
	if e.Kind == Usage {
		return e.Detail()
	}
	return string(e.Kind) + ": " + e.Detail()
}

// Detail is the problem and its fix.
func (e *Error) Detail() string {
	text := e.Problem
	if e.Fix != "" {
		text += "; " + string(e.Fix)
	}
	if e.Where != "" {
		text += " (" + e.Where + ")"
	}
	return text
}

// Quote renders the start of untrusted text so that it is inert in a log or terminal.
func Quote(text string) string {
	const limit = 32
	if len(text) > limit {
		return fmt.Sprintf("%+q...", text[:limit])
	}
	return fmt.Sprintf("%+q", text)
}

// Printable is [Quote] for a sentence, such as another package's error, that may hold untrusted text.
func Printable(text string) string {
	quoted := fmt.Sprintf("%+.300q", text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// A Finding is one of Diagnose's findings, before its problem and fix are joined into advice.
type Finding struct {
	Cause   string
	Problem string
	Fix     Fix
	// Unproven is set where no signature matched, so that nothing shows who sent the request.
	Unproven bool
}

// Advice is the problem and its fix.
func (f Finding) Advice() string { return Usage.Because(f.Problem, f.Fix).Detail() }
