package stdwebhook

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// maxV1aChecks bounds the work for one request, since each v1a check hashes the body again.
const maxV1aChecks = 20

// A Message is a verified webhook. It holds only what the signature covers.
type Message struct {
	ID        string    // empty where the scheme does not sign an id
	Timestamp time.Time // zero where the scheme does not sign a time
	Body      []byte    // the bytes that were verified, the caller's to keep
	// KeyFingerprint is the [Secret.Fingerprint] of the newest key that matched.
	// It shows when an old key has gone out of use.
	KeyFingerprint string
}

// DedupeKey identifies a message across retries: it is the signed id, or else the
// body's SHA-256 in hex. Distinct GitHub or Shopify events can share a body.
func (m Message) DedupeKey() string {
	if m.ID != "" {
		return m.ID
	}
	sum := sha256.Sum256(m.Body)
	return hex.EncodeToString(sum[:])
}

// A Verifier checks the webhooks of one endpoint. It is safe for concurrent use.
// The zero value accepts nothing; use [NewVerifier].
type Verifier struct {
	config config
	keys   atomic.Pointer[Keyring]
}

var errUnsetVerifier = fail(ErrInvalidSecret, "the Verifier has no keys; make it with NewVerifier, and check the error")

// NewVerifier returns a verifier for a [Secret] or a [Keyring]. Keys that do not
// suit the options give [ErrInvalidSecret].
func NewVerifier(keys Keys, opts ...VerifierOption) (*Verifier, error) {
	v := &Verifier{config: defaultConfig()}
	for _, opt := range opts {
		if opt == nil {
			return nil, errNilOption
		}
		if err := opt.applyToVerifier(&v.config); err != nil {
			return nil, err
		}
	}
	if err := v.SetKeys(keys); err != nil {
		return nil, err
	}
	return v, nil
}

// SetKeys checks keys as [NewVerifier] does and swaps them in while verifying
// goes on. On an error the old keys stay.
func (v *Verifier) SetKeys(keys Keys) error {
	if v.unset() {
		return errUnsetVerifier
	}
	ring, err := v.config.usableKeys(keys)
	if err == nil {
		v.keys.Store(ring)
	}
	return err
}

// Scheme returns the verifier's scheme, or the zero Scheme for a nil or zero Verifier.
func (v *Verifier) Scheme() Scheme {
	if v.unset() {
		return Scheme{}
	}
	return Scheme{v.config.scheme}
}

func (v *Verifier) unset() bool { return v == nil || v.config.scheme == nil }

// Verify checks that a live key signed body, the bytes exactly as received, and
// did so within the tolerance. It does not detect repeats; see [Message.DedupeKey].
//
// A failure returns the zero Message and the first of these that applies:
// [ErrChallenge], [ErrMissingHeader], [ErrInvalidHeader], [ErrTooOld] or
// [ErrTooNew], [ErrNoMatch].
func (v *Verifier) Verify(h http.Header, body []byte) (Message, error) {
	if v.unset() {
		return Message{}, errUnsetVerifier
	}
	return v.VerifyAt(h, body, v.config.now())
}

// VerifyAt is [Verifier.Verify] for a request that was stored on arrival. The
// tolerance and key expiry are judged at receivedAt, which must come from your
// own clock and never from the request.
func (v *Verifier) VerifyAt(h http.Header, body []byte, receivedAt time.Time) (Message, error) {
	if v.unset() {
		return Message{}, errUnsetVerifier
	}
	var e envelope
	if err := v.checkHeaders(h, &e, receivedAt); err != nil {
		return Message{}, err
	}
	return v.checkBody(&e, body, receivedAt)
}

// checkHeaders runs the checks that need no body, and fills e.
func (v *Verifier) checkHeaders(h http.Header, e *envelope, now time.Time) error {
	if err := v.config.scheme.read(h, e); err != nil {
		return err
	}
	return v.config.checkTime(e, now)
}

func (c *config) checkTime(e *envelope, now time.Time) error {
	const detail = "its timestamp is %d s %s this clock, and the tolerance is %v; %s"
	tolerance, seconds := int64(c.tolerance/time.Second), now.Unix()
	switch {
	case !c.scheme.signsTimestamp():
	case seconds > e.seconds+tolerance:
		return fail(ErrTooOld, fmt.Sprintf(detail, seconds-e.seconds, "behind", c.tolerance,
			"check both clocks, and use VerifyAt for a stored message"))
	case seconds < e.seconds-tolerance:
		return fail(ErrTooNew, fmt.Sprintf(detail, e.seconds-seconds, "ahead of", c.tolerance, "check both clocks"))
	}
	return nil
}

func (v *Verifier) checkBody(e *envelope, body []byte, now time.Time) (Message, error) {
	key, err := v.config.match(v.keys.Load().keys, e, body, now)
	if err != nil {
		return Message{}, err
	}
	m := Message{ID: e.id, Body: body, KeyFingerprint: key.fingerprint}
	if v.config.scheme.signsTimestamp() {
		m.Timestamp = time.Unix(e.seconds, 0)
	}
	return m, nil
}

var (
	errWrongSignature = fail(ErrNoMatch, "the secret is not the sender's, or the body changed; verify the bytes as received, before any parsing")
	errEmptyBody      = fail(ErrNoMatch, "the body is empty, so something probably read it already; verify before any parser or logger reads it")
	errTooManyV1a     = fail(ErrNoMatch, fmt.Sprintf("none of the first %d v1a checks passed; use fewer keys, or v2a", maxV1aChecks))
	errNoUsableEntry  = fail(ErrNoMatch, "no entry has a label that the keys use and a whole, canonically encoded signature; check the scheme, the kind of key and the sender's encoding")
)

// match returns the newest live key that signed the message. It is the only
// place where a signature is accepted.
func (c *config) match(keys []Key, e *envelope, body []byte, now time.Time) (*material, error) {
	var room [maxPrefixBytes]byte
	prefix := c.scheme.appendPrefix(room[:0], e.id, e.timestamp)
	work := matchWork{entries: e.entries[:e.count]}
	for _, key := range keys {
		if !key.liveAt(now) {
			continue
		}
		m := key.Secret.open()
		if m.ed25519 && c.matchEd25519(m, &work, prefix, body) || !m.ed25519 && c.matchHMAC(m, &work, prefix, body) {
			return m, nil
		}
	}
	switch {
	case work.v1aChecks > maxV1aChecks:
		return nil, errTooManyV1a
	case !work.compared:
		return nil, errNoUsableEntry
	case len(body) == 0:
		return nil, errEmptyBody
	}
	return nil, errWrongSignature
}

// matchWork is what the keys share during one match.
type matchWork struct {
	entries   []string
	inputs    [2][]byte // for each of ed25519Labels, built on first use
	v1aChecks int
	compared  bool
}

// matchHMAC computes at most one HMAC, and compares it with every entry in constant time.
func (c *config) matchHMAC(m *material, work *matchWork, prefix, body []byte) bool {
	var want, got [sha256.Size]byte
	computed, matched := false, 0
	for _, entry := range work.entries {
		if !c.scheme.decodeEntry(got[:], c.scheme.label, entry) {
			continue
		}
		if !computed {
			want, computed, work.compared = m.mac(prefix, body), true, true
		}
		matched |= subtle.ConstantTimeCompare(want[:], got[:])
	}
	return matched == 1
}

// matchEd25519 handles only public values, so its timing reveals nothing.
func (c *config) matchEd25519(m *material, work *matchWork, prefix, body []byte) bool {
	var signature [ed25519.SignatureSize]byte
	for i, label := range c.ed25519Labels() {
		for _, entry := range work.entries {
			if !c.scheme.decodeEntry(signature[:], label, entry) {
				continue
			}
			if label == labelV1a {
				if work.v1aChecks++; work.v1aChecks > maxV1aChecks {
					break
				}
			}
			if work.inputs[i] == nil {
				work.inputs[i], work.compared = c.ed25519Input(label, prefix, body), true
			}
			if ed25519.Verify(m.key, work.inputs[i], signature[:]) {
				return true
			}
		}
	}
	return false
}
