package stdwebhook

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// A Signer signs webhooks for one endpoint. It is safe for concurrent use.
// The zero value signs nothing; use [NewSigner].
type Signer struct {
	config config
	keys   atomic.Pointer[Keyring]
}

var errUnsetSigner = fail(ErrInvalidSecret, "the Signer has no keys; make it with NewSigner, and check the error")

// NewMessageID returns "msg_" and at least 128 bits of random text. Make one id
// for a message and send it with every attempt, so that receivers can drop repeats.
func NewMessageID() string { return "msg_" + rand.Text() }

// NewSigner returns a signer for a [Secret] or a [Keyring]. Keys that do not suit
// the options, and public keys, give [ErrInvalidSecret].
func NewSigner(keys Keys, opts ...SignerOption) (*Signer, error) {
	s := &Signer{config: defaultConfig()}
	for _, opt := range opts {
		if opt == nil {
			return nil, errNilOption
		}
		if err := opt.applyToSigner(&s.config); err != nil {
			return nil, err
		}
	}
	if err := s.SetKeys(keys); err != nil {
		return nil, err
	}
	return s, nil
}

// SetKeys checks keys as [NewSigner] does and swaps them in while signing goes
// on. On an error the old keys stay.
func (s *Signer) SetKeys(keys Keys) error {
	if s.unset() {
		return errUnsetSigner
	}
	ring, err := s.config.usableKeys(keys)
	if err != nil {
		return err
	}
	for _, key := range ring.keys {
		if m := key.Secret.open(); m.ed25519 && m.signer == nil {
			return fail(ErrInvalidSecret, "a whpk_ public key cannot sign; use the whsk_ private key")
		}
	}
	s.keys.Store(ring)
	return nil
}

// Scheme returns the signer's scheme, or the zero Scheme for a nil or zero Signer.
func (s *Signer) Scheme() Scheme {
	if s.unset() {
		return Scheme{}
	}
	return Scheme{s.config.scheme}
}

func (s *Signer) unset() bool { return s == nil || s.config.scheme == nil }

// Sign sets the scheme's headers in h for body, which must then be sent byte for
// byte. Call it for each attempt, with the same id. There is a signature for each
// live key, newest first, or for the newest alone where the scheme holds one.
//
// The id is up to 256 visible ASCII characters, and no dot in it may be followed
// by a whole segment of 9 to 12 digits; any other gives [ErrInvalidHeader]. It may
// be empty only where the scheme does not sign it. On an error h is unchanged.
func (s *Signer) Sign(h http.Header, id string, body []byte) error {
	return s.SignAt(h, id, body, time.Now())
}

// SignAt is [Signer.Sign] as of the given time, which also decides which keys are live.
func (s *Signer) SignAt(h http.Header, id string, body []byte, at time.Time) error {
	if s.unset() {
		return errUnsetSigner
	}
	if h == nil {
		return errors.New("stdwebhook: the header map is nil; pass the request's Header or http.Header{}")
	}
	scheme := s.config.scheme
	if err := checkOutgoingID(id, scheme.standard); err != nil {
		return err
	}
	var digits [20]byte
	timestamp := strconv.AppendInt(digits[:0], at.Unix(), 10)
	if scheme.signsTimestamp() && (at.Unix() < 0 || len(timestamp) > maxTimestampDigits) {
		return fail(ErrInvalidHeader, "the time of signing is unset, before 1970, or too far ahead for 12 digits of Unix seconds")
	}

	var prefixRoom [maxPrefixBytes]byte
	prefix := scheme.appendPrefix(prefixRoom[:0], id, string(timestamp))
	var listRoom [768]byte // ten HMAC entries in any scheme
	list := listRoom[:0]
	if scheme.timestampLabel != "" {
		list = append(append(list, scheme.timestampLabel...), timestamp...)
	}
	list, err := s.appendSignatures(list, prefix, body, at)
	if err != nil {
		return err
	}
	both := string(append(list, timestamp...)) // one allocation for two values
	scheme.write(h, id, both[len(list):], both[:len(list)])
	return nil
}

func (s *Signer) appendSignatures(list, prefix, body []byte, at time.Time) ([]byte, error) {
	scheme := s.config.scheme
	keys := s.keys.Load().keys
	if scheme.separator == 0 {
		keys = keys[:1]
	}
	for _, key := range keys {
		if !key.liveAt(at) {
			continue
		}
		m := key.Secret.open()
		if !m.ed25519 {
			sum := m.mac(prefix, body)
			list = scheme.appendEntry(list, scheme.label, sum[:])
			continue
		}
		for _, label := range s.config.ed25519Labels() {
			signature, err := m.signEd25519(s.config.ed25519Input(label, prefix, body))
			if err != nil {
				return nil, err
			}
			list = scheme.appendEntry(list, label, signature)
		}
	}
	return list, nil
}

// checkOutgoingID is stricter than a receiver: only visible ASCII survives every proxy unchanged.
func checkOutgoingID(id string, required bool) error {
	if id == "" && required {
		return fail(ErrInvalidHeader, "the id is empty; make one with NewMessageID")
	}
	if err := checkID(id); err != nil {
		return err
	}
	for i := range len(id) {
		if id[i] < '!' || id[i] > '~' {
			return fail(ErrInvalidHeader, "the id "+quote(id)+" has a character that is not visible ASCII; make one with NewMessageID")
		}
	}
	return nil
}
