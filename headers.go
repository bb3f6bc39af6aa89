package stdwebhook

import (
	"net/http"
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/wire"
)

// The header names of Standard Webhooks, for [http.Header.Get] and [http.Header.Set].
const (
	HeaderID                = "webhook-id"
	HeaderTimestamp         = "webhook-timestamp"
	HeaderSignature         = "webhook-signature"
	HeaderChallenge         = "webhook-challenge"
	HeaderChallengeResponse = "webhook-challenge-response"
)

// headerNames are in net/http's canonical form. An empty name is a header that the scheme lacks.
type headerNames struct {
	id, timestamp string
	signatures    []string
}

// headerLines holds the values of a scheme's headers. They are nil for a header that is missing or not signed.
type headerLines struct {
	names                    *headerNames
	id, timestamp, signature []string
	respelt                  bool // respelt is set if the signature is not under its canonical name.
}

var errIsChallenge = fault.Challenge.Because("this request is not a delivery", fault.AnswerChallenge)

// read fills e from the headers. Missing headers are reported before malformed ones.
func (s *scheme) read(h http.Header, e *wire.Envelope) error {
	var lines headerLines
	s.find(h, &s.headers, &lines)
	if s.challenges && isChallenge(h, lines.respelt) {
		return errIsChallenge
	}
	if s.fallback != nil && lines.none() {
		if s.find(h, s.fallback, &lines); lines.none() {
			lines.names = &s.headers
		}
	}
	signatures := lines.signature
	if others := s.headers.signatures[1:]; len(others) > 0 {
		signatures = append(make([]string, 0, wire.MaxEntries), signatures...)
		for _, name := range others {
			more, _ := lookup(h, name)
			signatures = append(signatures, more...)
		}
	}
	switch names := lines.names; {
	case s.template.Has(wire.ID) && lines.id == nil:
		return wire.Missing(names.id)
	case names.timestamp != "" && lines.timestamp == nil:
		return wire.Missing(names.timestamp)
	case len(signatures) == 0:
		return wire.Missing(names.signatures[0])
	}
	if err := s.list.Read(e, s.headers.signatures[0], lines.id, lines.timestamp, signatures); err != nil {
		return err
	}
	return s.template.Check(e)
}

// find looks up the headers that the scheme signs and its first signature header, under one set of names.
func (s *scheme) find(h http.Header, names *headerNames, found *headerLines) {
	found.names = names
	if s.template.Has(wire.ID) {
		found.id, _ = lookup(h, names.id)
	}
	if names.timestamp != "" {
		found.timestamp, _ = lookup(h, names.timestamp)
	}
	found.signature, found.respelt = lookup(h, names.signatures[0])
}

func (l *headerLines) none() bool { return l.id == nil && l.timestamp == nil && l.signature == nil }

// lookup returns a header's values, or nil if all are empty. It searches other spellings only when the
// canonical one is absent, and reports whether it did.
func lookup(h http.Header, canonical string) (lines []string, searched bool) {
	if lines = h[canonical]; hasValue(lines) {
		return lines, false
	}
	lines = nil
	for name, values := range h {
		switch {
		case !sameName(name, canonical) || !hasValue(values):
		case lines == nil:
			lines = slices.Clip(values) // Otherwise append could write into the caller's map.
		default:
			lines = append(lines, values...)
		}
	}
	return lines, true
}

// sameName compares lengths so that only ASCII letters fold, since Unicode folds the Kelvin sign to k.
func sameName(name, canonical string) bool {
	return len(name) == len(canonical) && strings.EqualFold(name, canonical)
}

func hasValue(lines []string) bool {
	for _, line := range lines {
		if wire.Trim(line) != "" {
			return true
		}
	}
	return false
}

// isChallenge searches every spelling only if the map is known to have names that are not canonical, because
// iterating over the map costs as much as hashing a small body.
func isChallenge(h http.Header, handBuilt bool) bool {
	const canonical = "Webhook-Challenge"
	if handBuilt {
		lines, _ := lookup(h, canonical)
		return lines != nil
	}
	return hasValue(h[canonical]) || hasValue(h[HeaderChallenge]) //nolint:staticcheck // Lower case is meant.
}

// write replaces the scheme's headers, under every spelling.
func (n *headerNames) write(h http.Header, id, timestamp, signature string) {
	values, written := []string{id, timestamp, signature}, 0
	set := func(name string, i int) {
		switch {
		case name == "":
		case values[i] == "":
			delete(h, name)
		default:
			h[name] = values[i : i+1 : i+1]
			written++
		}
	}
	set(n.id, 0)
	set(n.timestamp, 1)
	set(n.signatures[0], 2)
	if len(h) == written { // No other spelling can be there, and the loop costs a twentieth of a 1 KiB Sign.
		return
	}
	for held := range h {
		stale := held != n.id && sameName(held, n.id) || held != n.timestamp && sameName(held, n.timestamp)
		for i, name := range n.signatures {
			stale = stale || (i > 0 || held != name) && sameName(held, name)
		}
		if stale {
			delete(h, held)
		}
	}
}
