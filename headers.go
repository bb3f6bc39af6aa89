package stdwebhook

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// The header names of Standard Webhooks, for [http.Header.Get] and [http.Header.Set].
const (
	HeaderID                = "webhook-id"
	HeaderTimestamp         = "webhook-timestamp"
	HeaderSignature         = "webhook-signature"
	HeaderChallenge         = "webhook-challenge"
	HeaderChallengeResponse = "webhook-challenge-response"
)

const (
	maxIDBytes         = 256
	maxTimestampDigits = 12
)

// envelope is what a request's headers claim. None of it is verified.
type envelope struct {
	id, timestamp string // as received; empty where the scheme does not sign them
	seconds       int64
	entries       [maxEntries]string // label and encoded signature
	count         int                // of entries seen, which may pass maxEntries
}

func (e *envelope) add(entry string) {
	if entry == "" {
		return
	}
	if e.count < maxEntries {
		e.entries[e.count] = entry
	}
	e.count++
}

// headerLines holds the lines of a scheme's headers, nil where one is missing or not signed.
type headerLines struct {
	names                    *headerNames
	id, timestamp, signature []string
	respelt                  bool // the signature is not under its canonical name
}

// find looks up the headers that the scheme signs, under one set of names.
func (s *schemeRow) find(h http.Header, names *headerNames, found *headerLines) {
	found.names = names
	if s.standard {
		found.id, _ = lookup(h, names.id)
	}
	if names.timestamp != "" {
		found.timestamp, _ = lookup(h, names.timestamp)
	}
	found.signature, found.respelt = lookup(h, names.signature)
}

func (l *headerLines) none() bool { return l.id == nil && l.timestamp == nil && l.signature == nil }

// lookup returns a header's lines, or nil if all are empty. It searches other
// spellings only when the canonical one is absent, and reports whether it did.
func lookup(h http.Header, canonical string) (lines []string, searched bool) {
	if lines = h[canonical]; hasValue(lines) {
		return lines, false
	}
	lines = nil
	for name, values := range h {
		switch {
		case !sameName(name, canonical) || !hasValue(values):
		case lines == nil:
			lines = slices.Clip(values) // so that append cannot write into the caller's map
		default:
			lines = append(lines, values...)
		}
	}
	return lines, true
}

// sameName compares lengths so that only ASCII letters fold: Unicode folds the Kelvin sign to k.
func sameName(name, canonical string) bool {
	return len(name) == len(canonical) && strings.EqualFold(name, canonical)
}

func hasValue(lines []string) bool {
	for _, line := range lines {
		if trim(line) != "" {
			return true
		}
	}
	return false
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }

// trim removes ASCII white space only; any other byte may be signed.
func trim(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// isChallenge searches every spelling only in a map that has shown itself to be
// hand-built, since walking the map costs as much as hashing a small body.
func isChallenge(h http.Header, handBuilt bool) bool {
	const canonical = "Webhook-Challenge"
	if handBuilt {
		lines, _ := lookup(h, canonical)
		return lines != nil
	}
	return hasValue(h[canonical]) || hasValue(h[HeaderChallenge]) //nolint:staticcheck // lower case on purpose
}

var errIsChallenge = fail(ErrChallenge, "this request is not a delivery; reply with the result of AnswerChallenge")

// read fills e from the headers. Missing headers are reported before malformed ones.
func (s *schemeRow) read(h http.Header, e *envelope) error {
	var lines headerLines
	s.find(h, &s.headers, &lines)
	if s.standard {
		if isChallenge(h, lines.respelt) {
			return errIsChallenge
		}
		if lines.none() {
			if s.find(h, &s.fallback, &lines); lines.none() {
				lines.names = &s.headers
			}
		}
	}
	names := lines.names
	switch {
	case s.standard && lines.id == nil:
		return missing(names.id)
	case names.timestamp != "" && lines.timestamp == nil:
		return missing(names.timestamp)
	case lines.signature == nil:
		return missing(names.signature)
	}
	if err := s.readSignatures(lines.signature, e); err != nil {
		return err
	}
	for _, line := range lines.id {
		if !agree(&e.id, line) {
			return fail(ErrInvalidHeader, "the request has two different ids; check whether a proxy adds one")
		}
	}
	for _, line := range lines.timestamp {
		if !agree(&e.timestamp, line) {
			return errTwoTimestamps
		}
	}
	if err := checkID(e.id); err != nil || !s.signsTimestamp() {
		return err
	}
	return e.parseTimestamp()
}

var errTwoTimestamps = fail(ErrInvalidHeader, "the request has two different timestamps; check whether a proxy adds one")

func missing(name string) error {
	return fail(ErrMissingHeader, strings.ToLower(name)+" is absent or empty; check the scheme, and that no proxy drops it")
}

// agree stores a value that may be repeated, and reports whether it is the same each time.
func agree(stored *string, value string) bool {
	value = trim(value)
	if *stored == "" {
		*stored = value
	}
	return value == "" || value == *stored
}

// checkID holds the rules that both sides share.
//
// The signed bytes are id.timestamp.body, so a timestamp inside an id would let
// one signature fit a second message. Nine digits reach back to 1973.
func checkID(id string) error {
	if len(id) > maxIDBytes {
		return fail(ErrInvalidHeader, fmt.Sprintf("the id has %d bytes; the limit is %d", len(id), maxIDBytes))
	}
	dot := strings.IndexByte(id, '.')
	if dot < 0 {
		return nil
	}
	for segment := range strings.SplitSeq(id[dot+1:], ".") {
		if _, digits := parseDigits(segment); digits && len(segment) >= 9 && len(segment) <= maxTimestampDigits {
			return fail(ErrInvalidHeader, "the id "+quote(id)+
				" has a dot and then 9 to 12 digits, which could pass for the timestamp; the sender must use another separator")
		}
	}
	return nil
}

// parseDigits reports whether text is all ASCII digits. The value is meaningful up to 18 of them.
func parseDigits(text string) (value int64, ok bool) {
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		value = value*10 + int64(digit)
	}
	return value, true
}

func (e *envelope) parseTimestamp() error {
	seconds, digits := parseDigits(e.timestamp)
	switch {
	case digits && len(e.timestamp) <= maxTimestampDigits:
		e.seconds = seconds
		return nil
	case digits && len(e.timestamp) == maxTimestampDigits+1:
		return fail(ErrInvalidHeader, "the timestamp "+quote(e.timestamp)+" looks like milliseconds; the sender must use Unix seconds")
	}
	return fail(ErrInvalidHeader, "the timestamp "+quote(e.timestamp)+" is not 1 to 12 digits; the sender must use whole Unix seconds")
}

// write replaces the scheme's headers, under every spelling.
func (s *schemeRow) write(h http.Header, id, timestamp, signature string) {
	names := [...]string{s.headers.id, s.headers.timestamp, s.headers.signature}
	values, written := []string{id, timestamp, signature}, 0
	for i, name := range names {
		switch {
		case name == "":
		case values[i] == "":
			delete(h, name)
		default:
			h[name] = values[i : i+1 : i+1]
			written++
		}
	}
	if len(h) == written { // no other spelling can be there, and the walk costs a tenth of a 1 KiB Sign
		return
	}
	for held := range h {
		for _, name := range names {
			if held != name && sameName(held, name) {
				delete(h, held)
			}
		}
	}
}
