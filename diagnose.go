package stdwebhook

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Cause is a kind of mistake that [Verifier.Diagnose] can find.
type Cause string

// The causes. Later releases may add more.
const (
	CauseClockSkew       Cause = "clock_skew"       // the signature is right and the time is off
	CauseMilliseconds    Cause = "milliseconds"     // the timestamp is not in seconds
	CauseKeyMode         Cause = "key_mode"         // it matches with the secret read the other way
	CauseExpiredKey      Cause = "expired_key"      // it matches a key whose overlap has ended
	CauseBodyWhitespace  Cause = "body_whitespace"  // a final newline, line ends or a byte order mark changed
	CauseBodyJSON        Cause = "body_json"        // the JSON was parsed and written again
	CauseBodyGzip        Cause = "body_gzip"        // it matches the inflated body
	CauseBodyEmpty       Cause = "body_empty"       // the body is empty, probably read already
	CauseSignatureFormat Cause = "signature_format" // the right signature, in the wrong encoding or label
	CauseOtherScheme     Cause = "other_scheme"     // the headers are another provider's
	CauseHeaders         Cause = "headers"          // a header is missing or malformed
	CauseUnknown         Cause = "unknown"          // none of these: a wrong secret or a changed body
)

// A Finding is one reason that a request was refused.
type Finding struct {
	Cause  Cause
	Advice string // for a person; safe to log, and its wording may change
}

const (
	maxTrials        = 64 // HMACs and Ed25519 checks that Diagnose spends on guesses
	maxBodyTrialKeys = 3  // the newest keys, under which it guesses at the body
)

// Diagnose explains why [Verifier.VerifyAt] refuses a request, by trying the usual
// mistakes. It returns the likeliest finding first, and nothing for a valid
// request. A finding never makes a request acceptable, and holds no key or
// signature; still, it is for your log and not for the caller.
//
// It rewrites and hashes the body up to 64 more times, lays JSON out again only
// up to 1 MiB, and inflates gzip only to the limit of [WithMaxBody].
// On a public endpoint, call it for a sample of refusals.
func (v *Verifier) Diagnose(h http.Header, body []byte, receivedAt time.Time) []Finding {
	if v.unset() {
		return []Finding{{CauseUnknown, detailOf(errUnsetVerifier)}}
	}
	d := diagnosis{config: v.config, now: receivedAt, trials: maxTrials}
	if err := d.scheme.read(h, &d.envelope); err != nil {
		return d.explainHeaders(h, err)
	}
	var findings []Finding
	keys := v.keys.Load().keys
	if _, err := d.match(keys, &d.envelope, body, receivedAt); err != nil {
		findings = append(findings, d.explainSignature(h, keys, body, err))
	}
	switch err := d.checkTime(&d.envelope, receivedAt); {
	case err == nil:
	case len(findings) == 0:
		return []Finding{{CauseClockSkew, "the signature is right, but " + detailOf(err)}}
	case findings[0].Cause == CauseUnknown || findings[0].Cause == CauseBodyEmpty:
		findings[0].Advice += "; also, " + detailOf(err) // nothing shows that the sender chose this time
	default:
		findings = append(findings, Finding{CauseClockSkew, detailOf(err)})
	}
	return findings
}

// detailOf returns what fail added to the sentinel.
func detailOf(err error) string {
	return strings.TrimPrefix(err.Error(), errors.Unwrap(err).Error()+": ")
}

type diagnosis struct {
	config
	envelope envelope
	now      time.Time
	trials   int // left to spend
}

func (d *diagnosis) explainHeaders(h http.Header, err error) []Finding {
	headers := Finding{CauseHeaders, detailOf(err)}
	if errors.Is(err, ErrMissingHeader) && d.signatureLines(h) == nil {
		for _, other := range schemeTable {
			if lines, _ := lookup(h, other.headers.signature); lines != nil {
				return []Finding{{CauseOtherScheme, fmt.Sprintf("the request has the %s header of the %s scheme, but this verifier is for %s; choose that scheme",
					other.headers.signature, other.name, d.scheme.name)}, headers}
			}
		}
	}
	timestamp := d.envelope.timestamp
	if _, digits := parseDigits(timestamp); digits && slices.Contains([]int{13, 16, 19}, len(timestamp)) {
		return []Finding{{CauseMilliseconds, fmt.Sprintf(
			"the timestamp has %d digits, so it counts milliseconds or less; the sender must sign and send Unix seconds", len(timestamp))}}
	}
	return []Finding{headers}
}

func (d *diagnosis) signatureLines(h http.Header) []string {
	lines, _ := lookup(h, d.scheme.headers.signature)
	if lines == nil && d.scheme.standard {
		lines, _ = lookup(h, d.scheme.fallback.signature)
	}
	return lines
}

// try reports whether a guess matches, while the budget lasts.
func (d *diagnosis) try(c *config, key Secret, e *envelope, body []byte) bool {
	cost := 1
	if key.open().ed25519 {
		cost = e.count
	}
	if d.trials -= cost; d.trials < 0 {
		return false
	}
	_, err := c.match([]Key{{Secret: key}}, e, body, d.now)
	return err == nil
}

func (d *diagnosis) explainSignature(h http.Header, keys []Key, body []byte, mismatch error) Finding {
	var live []Secret
	for _, key := range keys {
		if key.liveAt(d.now) {
			live = append(live, key.Secret)
		} else if d.try(&d.config, key.Secret, &d.envelope, body) {
			return Finding{CauseExpiredKey, fmt.Sprintf("it was signed with key %s, which expired at %s; the sender must switch to the current key",
				key.Secret.Fingerprint(), key.Expires.UTC().Format(time.RFC3339))}
		}
	}
	for _, key := range live {
		if finding, found := d.explainKey(h, key, body); found {
			return finding
		}
	}
	for finding, original := range possibleOriginals(body, d.maxBody) {
		for _, key := range live[:min(len(live), maxBodyTrialKeys)] {
			if d.try(&d.config, key, &d.envelope, original) {
				return finding
			}
		}
		if d.trials <= 0 {
			break
		}
	}
	return d.explainNoGuess(live[0], body, mismatch)
}

// explainNoGuess says what can be said when no guess matched.
func (d *diagnosis) explainNoGuess(newest Secret, body []byte, mismatch error) Finding {
	has := func(label string) bool {
		return slices.ContainsFunc(d.envelope.entries[:], func(entry string) bool { return strings.HasPrefix(entry, label) })
	}
	isEd25519, nothingCompared := newest.open().ed25519, errors.Is(mismatch, errNoUsableEntry)
	advice := "no usual mistake explains it: " + detailOf(mismatch)
	switch {
	case len(body) == 0:
		return Finding{CauseBodyEmpty, detailOf(errEmptyBody)}
	case nothingCompared && isEd25519 && has(labelV2a) && d.endpointID == "":
		return Finding{CauseSignatureFormat, "it can be checked only under v2a, a label that was not chosen; give the verifier the endpoint id (WithV2a)"}
	case nothingCompared && isEd25519 && has(labelV1):
		advice = "it is signed with a shared secret (v1), but the verifier holds an Ed25519 key; use the sender's whsec_ secret"
	case nothingCompared && !isEd25519 && (has(labelV2a) || has(labelV1a)):
		advice = "it is signed with an Ed25519 key, but the verifier holds a shared secret; use the sender's whpk_ key"
	case isEd25519 && has(labelV2a):
		advice += "; check the endpoint id too"
	}
	if d.trials <= 0 {
		advice += "; not every guess was tried, so diagnose again with one key"
	}
	return Finding{CauseUnknown, advice}
}

// explainKey tries the mistakes that leave the body as it is.
func (d *diagnosis) explainKey(h http.Header, key Secret, body []byte) (Finding, bool) {
	lenient := d.config
	lenient.v1a = true
	for _, label := range d.labelsFor(key, &lenient) {
		if e := d.respell(h, label); e.count > 0 && d.try(&lenient, key, &e, body) {
			advice := fmt.Sprintf("the signature is right but is not written as the %s scheme needs; the sender must write %q and then %s",
				d.scheme.name, label, d.scheme.encodingName())
			if label == labelV1a && !d.v1a {
				advice = "it is signed under v1a, a label that was not chosen; have the sender use v2a, or allow v1a (WithV1a) if this key serves one endpoint only"
			}
			return Finding{CauseSignatureFormat, advice}, true
		}
	}
	if key.open().ed25519 {
		return Finding{}, false
	}
	decodedAdvice := "it matches with the secret decoded from base64; read it with ParseSecret"
	if !d.scheme.standard {
		decodedAdvice = "it matches with the secret decoded from base64; in this scheme the sender must use the text itself as the key"
	}
	bare := strings.TrimPrefix(unwrap(key.Reveal()), prefixSecret)
	for _, mode := range []struct {
		parse        func(string) (Secret, error)
		text, advice string
	}{
		{ParseRawSecret, prefixSecret + bare, "it matches with the secret's text as the key, with whsec_ and no quotes; give that text to ParseRawSecret"},
		{ParseRawSecret, bare, "it matches with the secret's text as the key, without whsec_ or quotes; give that text to ParseRawSecret"},
		{ParseSecret, key.Reveal(), decodedAdvice},
	} {
		if other, err := mode.parse(mode.text); err == nil && !other.Equal(key) && d.try(&d.config, other, &d.envelope, body) {
			return Finding{CauseKeyMode, mode.advice}, true
		}
	}
	return Finding{}, false
}

func (d *diagnosis) labelsFor(key Secret, c *config) []string {
	if key.open().ed25519 {
		return c.ed25519Labels()
	}
	return []string{d.scheme.label}
}

func (s *schemeRow) encodingName() string {
	if s.hex {
		return "lower-case hex"
	}
	return "padded standard base64"
}

// respell returns the envelope with whatever looks like a signature in the header
// written canonically under label. Searching the header for the expected value
// instead would leak that value through timing.
func (d *diagnosis) respell(h http.Header, label string) envelope {
	e := envelope{id: d.envelope.id, timestamp: d.envelope.timestamp}
	size := 32
	if label == labelV1a || label == labelV2a {
		size = 64
	}
	isPunctuation := func(r rune) bool { return isBlank(r) || strings.ContainsRune(",;:="+quotes, r) }
	for word := range strings.FieldsFuncSeq(strings.Join(d.signatureLines(h), " "), isPunctuation) {
		fromBase64, _ := base64.RawStdEncoding.DecodeString(urlToStandard.Replace(word))
		fromHex, _ := hex.DecodeString(word)
		fromBoth, _ := hex.DecodeString(string(fromBase64))
		for _, signature := range [][]byte{fromBase64, fromHex, fromBoth} {
			if len(signature) == size && e.count < maxEntries {
				e.add(string(d.scheme.appendEntry(nil, label, signature)))
			}
		}
	}
	return e
}

var urlToStandard = strings.NewReplacer("-", "+", "_", "/")
