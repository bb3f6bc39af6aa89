package stdwebhook_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"crypto/sha1" //nolint:gosec // Some providers sign with it.

	"github.com/stdwebhook/stdwebhook"
)

// referenceScheme describes a scheme a second time, apart from the library's table.
type referenceScheme struct {
	id, timestamp, signature string // header names
	inline                   string // pattern of a timestamp entry
	entry                    string // pattern of a whole entry, around SIG
	signed                   string // what comes before the body
	hex                      bool
}

const standardEntry = `(^|[ ,])\s*v1,SIG\s*(,\s*)?($| |,\s*v\d)`

var referenceSchemes = map[string]referenceScheme{
	"standard": {
		id: "webhook-id", timestamp: "webhook-timestamp", signature: "webhook-signature",
		entry: standardEntry, signed: "ID.TS.",
	},
	"svix": {
		id: "svix-id", timestamp: "svix-timestamp", signature: "svix-signature",
		entry: standardEntry, signed: "ID.TS.",
	},
	"surfais": {
		timestamp: "x-surfais-timestamp", signature: "x-surfais-signature",
		entry: `^v1=SIG$`, signed: "TS.", hex: true,
	},
	"stripe": {
		signature: "stripe-signature", inline: `(?:^|,)\s*t=([^,]*)`,
		entry: `(^|,)\s*v1=SIG\s*($|,)`, signed: "TS.", hex: true,
	},
	"paddle": {
		signature: "paddle-signature", inline: `(?:^|;)\s*ts=([^;]*)`,
		entry: `(^|;)\s*h1=SIG\s*($|;)`, signed: "TS:", hex: true,
	},
	"slack": {
		timestamp: "x-slack-request-timestamp", signature: "x-slack-signature",
		entry: `^v0=SIG$`, signed: "v0:TS:", hex: true,
	},
	"github":  {signature: "x-hub-signature-256", entry: `^sha256=SIG$`, hex: true},
	"shopify": {signature: "x-shopify-hmac-sha256", entry: `^SIG$`},
}

var (
	wellFormedTimestamp = regexp.MustCompile(`^[0-9]{1,12}$`)
	timestampInID       = regexp.MustCompile(`\.[0-9]{9,12}(\.|$)`)
)

func nonEmpty(values []string) (kept []string) {
	for _, value := range values {
		if value = strings.Trim(value, " \t\r\n"); value != "" {
			kept = append(kept, value)
		}
	}
	return kept
}

// referenceAccepts is a plain, slow HMAC verifier for canonical header maps. It
// has no limit on the list, so it accepts all that the library may.
func referenceAccepts(scheme, key string, h http.Header, body []byte, now int64) bool {
	s := referenceSchemes[scheme]
	values := func(name string) []string { return nonEmpty(h.Values(name)) }
	if s.id != "" {
		if values("webhook-challenge") != nil {
			return false
		}
		if values(s.id) == nil && values(s.timestamp) == nil && values(s.signature) == nil {
			s = referenceSchemes[map[string]string{"standard": "svix", "svix": "standard"}[scheme]]
		}
	}
	id, timestamp := "", ""
	if s.id != "" {
		ids := slices.Compact(values(s.id))
		if len(ids) != 1 || len(ids[0]) > 256 || timestampInID.MatchString(ids[0]) {
			return false
		}
		id = ids[0]
	}
	if s.signed != "" {
		timestamps := s.timestamps(h)
		if len(timestamps) != 1 || !wellFormedTimestamp.MatchString(timestamps[0]) {
			return false
		}
		timestamp = timestamps[0]
		if seconds := must(strconv.ParseInt(timestamp, 10, 64)); now < seconds-300 || now > seconds+300 {
			return false
		}
	}
	mac := plainMAC(key, strings.NewReplacer("ID", id, "TS", timestamp).Replace(s.signed)+string(body))
	signature := b64(mac)
	if s.hex {
		signature = hex.EncodeToString([]byte(mac))
	}
	entry := regexp.MustCompile(strings.Replace(s.entry, "SIG", regexp.QuoteMeta(signature), 1))
	return slices.ContainsFunc(values(s.signature), entry.MatchString)
}

// timestamps returns the different timestamps that the request has.
func (s referenceScheme) timestamps(h http.Header) []string {
	if s.inline == "" {
		return slices.Compact(nonEmpty(h.Values(s.timestamp)))
	}
	var found []string
	for _, line := range h.Values(s.signature) {
		for _, match := range regexp.MustCompile(s.inline).FindAllStringSubmatch(line, -1) {
			found = append(found, match[1])
		}
	}
	return slices.Compact(nonEmpty(found))
}

const testURL = "https://example.com/hook?tenant=1"

var (
	plainEd25519 = ed25519.NewKeyFromSeed([]byte(testKey))
	plainECDSA   = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), []byte(testKey)))
	plainHashes  = map[stdwebhook.Algorithm]func() hash.Hash{
		"": sha256.New, "hmac-sha256": sha256.New, "hmac-sha1": sha1.New, "hmac-sha512": sha512.New,
	}
)

// plainSpec signs and verifies by a spec's data alone, slowly and with no code of the library. Its keys come
// from testKey, and its URL is testURL.
type plainSpec stdwebhook.SchemeSpec

func (s plainSpec) text(id, timestamp string, body []byte) []byte {
	fields := strings.NewReplacer("{id}", id, "{timestamp}", timestamp, "{url}", testURL, "{body}", string(body))
	return []byte(fields.Replace(s.Signed))
}

func (s plainSpec) sign(text []byte) []byte {
	switch sum := sha256.Sum256(text); s.Algorithm {
	case "ed25519":
		return ed25519.Sign(plainEd25519, text)
	case "ecdsa-p256":
		return must(plainECDSA.Sign(nil, sum[:], crypto.SHA256))
	}
	mac := hmac.New(plainHashes[s.Algorithm], []byte(testKey))
	mac.Write(text)
	return mac.Sum(nil)
}

func (s plainSpec) codec() (encode func([]byte) string, decode func(string) ([]byte, error)) {
	switch s.Encoding {
	case "base64":
		return base64.StdEncoding.EncodeToString, base64.StdEncoding.DecodeString
	case "base64url":
		return base64.RawURLEncoding.EncodeToString, base64.RawURLEncoding.DecodeString
	}
	return hex.EncodeToString, hex.DecodeString
}

func (s plainSpec) signature(id, timestamp string, body []byte) string {
	encode, _ := s.codec()
	return encode(s.sign(s.text(id, timestamp, body)))
}

// header signs any id and timestamp, valid or not.
func (s plainSpec) header(id, timestamp string, body []byte) http.Header {
	h, list := http.Header{}, s.Label+s.signature(id, timestamp, body)
	if s.TimestampLabel != "" {
		list = s.TimestampLabel + timestamp + s.Separators[:1] + list
	}
	h.Set(s.SignatureHeaders[0], list)
	h.Set(s.IDHeader, id)
	h.Set(s.TimestampHeader, timestamp)
	delete(h, "")
	return h
}

// accepts judges a request with canonical header names, and returns the id and time that are signed.
func (s plainSpec) accepts(h http.Header, body []byte, now time.Time) (id string, at time.Time, ok bool) {
	entries, timestamps, size := s.list(h)
	if len(entries) > 20 || size > 8192 {
		return "", at, false
	}
	if strings.Contains(s.Signed, "{id}") {
		ids := slices.Compact(nonEmpty(h.Values(s.IDHeader)))
		if len(ids) != 1 || !s.takesID(ids[0]) {
			return "", at, false
		}
		id = ids[0]
	}
	timestamp := ""
	if strings.Contains(s.Signed, "{timestamp}") {
		timestamps = slices.Compact(nonEmpty(append(timestamps, h.Values(s.TimestampHeader)...)))
		if len(timestamps) != 1 {
			return "", at, false
		}
		timestamp = timestamps[0]
		if at, ok = s.time(timestamp); !ok || at.Unix() < now.Unix()-300 || at.Unix() > now.Unix()+300 {
			return "", at, false
		}
	}
	text := s.text(id, timestamp, body)
	return id, at, slices.ContainsFunc(entries, func(entry string) bool { return s.fits(entry, text) })
}

func (s plainSpec) list(h http.Header) (entries, timestamps []string, size int) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(s.Separators, r) }
	for _, name := range s.SignatureHeaders {
		for _, line := range nonEmpty(h.Values(name)) {
			size += len(line)
			for _, field := range nonEmpty(strings.FieldsFunc(line, isSeparator)) {
				if timestamp, found := strings.CutPrefix(field, s.TimestampLabel); found && s.TimestampLabel != "" {
					timestamps = append(timestamps, timestamp)
				} else {
					entries = append(entries, field)
				}
			}
		}
	}
	return entries, timestamps, size
}

func (s plainSpec) fits(entry string, text []byte) bool {
	encode, decode := s.codec()
	signature, err := decode(strings.TrimPrefix(entry, s.Label))
	if err != nil || entry != s.Label+encode(signature) {
		return false
	}
	if sum := sha256.Sum256(text); s.Algorithm == "ecdsa-p256" {
		return ecdsa.VerifyASN1(&plainECDSA.PublicKey, sum[:], signature)
	}
	return slices.Equal(signature, s.sign(text))
}

var (
	textAfterID    = regexp.MustCompile(`(?s)\{id\}([^{]+).*\{body\}`)
	textBeforeID   = regexp.MustCompile(`(?s)\{body\}.*?([^}]+)\{id\}`)
	idBeforeTime   = regexp.MustCompile(`(?s)\{id\}\{timestamp\}.*\{body\}`)
	dateInID       = regexp.MustCompile(`[0-9]{4}-[0-9]{2}-[0-9]{2}T`)
	digitsHaveEnd  = regexp.MustCompile(`(?s)\{timestamp\}[^{0-9].*\{body\}|\{body\}.*[^}0-9]\{timestamp\}`)
	dateAndItsZone = regexp.MustCompile(`^....-..-..T..:..:..(?:\.[0-9]{1,9})?(Z|[+-](?:[01].|2[0-3]):[0-5].)?$`)
)

// takesID reports whether a reader of the signed bytes would find the id's end where it is.
func (s plainSpec) takesID(id string) bool {
	after, before := textAfterID.FindStringSubmatch(s.Signed), textBeforeID.FindStringSubmatch(s.Signed)
	switch {
	case len(id) > 256:
		return false
	case after != nil:
		return strings.Index(id+after[1], after[1]) == len(id)
	case before != nil:
		return strings.LastIndex(before[1]+id, before[1]) == 0
	}
	return idBeforeTime.MatchString(s.Signed) && !dateInID.MatchString(id)
}

func (s plainSpec) time(text string) (time.Time, bool) {
	if s.TimestampFormat == "rfc3339" || s.TimestampFormat == "rfc3339-utc" {
		match := dateAndItsZone.FindStringSubmatch(text)
		if match == nil {
			return time.Time{}, false
		}
		if s.TimestampFormat == "rfc3339-utc" {
			text = strings.TrimSuffix(text, "Z") + "Z"
		}
		at, err := time.Parse(time.RFC3339, text)
		return at, err == nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	at, width := time.Unix(n, 0), 10
	if s.TimestampFormat == "milliseconds" {
		at, width = time.UnixMilli(n), 13
	}
	if err != nil || strings.Trim(text, "0123456789") != "" || len(text) > width+2 {
		return at, false
	}
	return at, digitsHaveEnd.MatchString(s.Signed) || len(text) == width && text[0] != '0'
}
