package flawed

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"strings"
)

const tolerance = 300 // seconds

type request struct {
	secret, id, timestamp, signatures, body string
	now                                     int64
}

// A verifier is split into steps so that a flaw can replace exactly one.
type verifier struct {
	unprefixed   func(secret string) string
	decodeSecret func(text string) (string, error)
	usable       func(key string) bool
	key          func(decoded string) string
	skips        func(r request) bool // reports whether to accept r unchecked
	complete     func(r request) bool
	timely       func(timestamp string, now int64) bool
	body         func(received string) string
	content      func(id, timestamp, body string) string
	encode       func(mac []byte) string
	entries      func(header string) []string
	stops        func(entry string) bool // reports whether to give up at this entry
	signature    func(entry string) (string, bool)
	equal        func(got, want string) bool
	unmatched    func(entries []string) bool // is the result when no entry matched
}

func plain() verifier {
	return verifier{
		unprefixed:   func(secret string) string { return strings.TrimPrefix(secret, "whsec_") },
		decodeSecret: decoder(base64.StdEncoding),
		usable:       func(key string) bool { return key != "" },
		key:          unchanged,
		skips:        func(request) bool { return false },
		complete:     func(r request) bool { return r.id != "" && r.timestamp != "" && r.signatures != "" },
		timely:       byAge(fresh),
		body:         unchanged,
		content:      func(id, timestamp, body string) string { return id + "." + timestamp + "." + body },
		encode:       base64.StdEncoding.EncodeToString,
		entries:      strings.Fields,
		stops:        func(string) bool { return false },
		signature:    func(entry string) (string, bool) { return strings.CutPrefix(entry, "v1,") },
		equal:        func(got, want string) bool { return hmac.Equal([]byte(got), []byte(want)) },
		unmatched:    func([]string) bool { return false },
	}
}

func (v verifier) accepts(r request) bool {
	key, err := v.decodeSecret(v.unprefixed(r.secret))
	if err != nil || !v.usable(key) {
		return false
	}
	if v.skips(r) {
		return true
	}
	if !v.complete(r) || !v.timely(r.timestamp, r.now) {
		return false
	}
	mac := hmac.New(sha256.New, []byte(v.key(key)))
	mac.Write([]byte(v.content(r.id, r.timestamp, v.body(r.body))))
	want := v.encode(mac.Sum(nil))
	entries := v.entries(r.signatures)
	for _, entry := range entries {
		if got, ok := v.signature(entry); ok && v.equal(got, want) {
			return true
		}
		if v.stops(entry) {
			return false
		}
	}
	return v.unmatched(entries)
}

func unchanged(s string) string { return s }

func decoder(encoding *base64.Encoding) func(string) (string, error) {
	return func(text string) (string, error) {
		decoded, err := encoding.DecodeString(text)
		return string(decoded), err
	}
}

func fresh(age int64) bool { return -tolerance <= age && age <= tolerance }

// byAge returns a check that parses the timestamp and gives ok its age in seconds, negative in the future.
func byAge(ok func(age int64) bool) func(string, int64) bool {
	return func(timestamp string, now int64) bool {
		sent, err := strconv.ParseInt(timestamp, 10, 64)
		return err == nil && ok(now-sent)
	}
}
