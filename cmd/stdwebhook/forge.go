package main

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/stdwebhook/stdwebhook"
)

// A forger signs the malformed messages that the library refuses to. With a wrong
// signature they would be refused for that, and the flaw under test would stay hidden.
type forger struct {
	keys   *keyFlags
	secret stdwebhook.Secret
}

// signedPrefixes has a row for each scheme that signs a timestamp.
var signedPrefixes = map[string]string{
	"standard": "ID.TS.", "svix": "ID.TS.", "surfais": "TS.", "stripe": "TS.", "paddle": "TS:", "slack": "v0:TS:",
}

var (
	signatureEntry = regexp.MustCompile(`(v[12]a,)?([A-Za-z0-9+/]{43,}=*)`)
	signatureLabel = regexp.MustCompile(`(^|[ ,;])[vh][12]a?([,=])`)
	timestampEntry = regexp.MustCompile(`^(\w+=)\d+(.)`)
)

// replaceSignatures rewrites each signature; label is set for an Ed25519 one.
func (f forger) replaceSignatures(m *message, replace func(label, signature string) string) {
	_, _, name := f.keys.scheme.Headers()
	m.header.Set(name, signatureEntry.ReplaceAllStringFunc(m.header.Get(name), func(entry string) string {
		match := signatureEntry.FindStringSubmatch(entry)
		return match[1] + replace(match[1], match[2])
	}))
}

// resign gives m another id and timestamp, under the right signature. An empty one is left out.
func (f forger) resign(m *message, id, timestamp string) {
	idName, timestampName, signatureName := f.keys.scheme.Headers()
	for name, value := range map[string]string{idName: id, timestampName: timestamp} {
		if m.header.Del(name); name != "" && value != "" {
			m.header.Set(name, value)
		}
	}
	if timestampName == "" {
		entry := "${1}" + timestamp + "${2}"
		if timestamp == "" {
			entry = ""
		}
		m.header.Set(signatureName, timestampEntry.ReplaceAllString(m.header.Get(signatureName), entry))
	}

	signed := strings.NewReplacer("ID", id, "TS", timestamp).Replace(signedPrefixes[f.keys.scheme.Name()]) + string(m.body)
	f.replaceSignatures(m, func(label, old string) string {
		signature := f.sign(label, signed)
		if len(old) == hex.EncodedLen(len(signature)) {
			return hex.EncodeToString(signature)
		}
		return base64.StdEncoding.EncodeToString(signature)
	})
}

func (f forger) sign(label, signed string) []byte {
	switch label {
	case "v2a,":
		digest := sha256.Sum256([]byte(*f.keys.endpointID + "." + signed))
		return ed25519.Sign(ed25519.NewKeyFromSeed(f.key()[:ed25519.SeedSize]), digest[:])
	case "v1a,":
		return ed25519.Sign(ed25519.NewKeyFromSeed(f.key()[:ed25519.SeedSize]), []byte(signed))
	}
	mac := hmac.New(sha256.New, f.key())
	mac.Write([]byte(signed))
	return mac.Sum(nil)
}

// key returns the secret's bytes. The library has already checked its text.
func (f forger) key() []byte {
	text := f.secret.Reveal()
	if f.secret.IsRaw() {
		return []byte(text)
	}
	if _, digits, prefixed := strings.Cut(text, "_"); prefixed {
		text = digits
	}
	key, _ := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
	return key
}
