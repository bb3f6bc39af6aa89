package stdwebhook

import (
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"
)

// Labels of the standard schemes, as they start an entry.
const (
	labelV1  = "v1,"
	labelV1a = "v1a,"
	labelV2a = "v2a,"
)

// maxPrefixBytes has room for the longest id and timestamp, with their delimiters.
const maxPrefixBytes = maxIDBytes + maxTimestampDigits + 2

// appendPrefix appends what the scheme signs before the body.
func (s *schemeRow) appendPrefix(dst []byte, id, timestamp string) []byte {
	if s.standard {
		dst = append(append(dst, id...), s.delim)
	} else {
		dst = append(dst, s.lead...)
	}
	if s.signsTimestamp() {
		dst = append(append(dst, timestamp...), s.delim)
	}
	return dst
}

// keyedMAC is a reusable HMAC state. Bytes handed to a hash.Hash must live on
// the heap, so it brings a buffer for the prefix and the sum.
type keyedMAC struct {
	hash hash.Hash
	buf  [maxPrefixBytes]byte
}

// mac returns HMAC-SHA256 of prefix and body under a shared key.
func (m *material) mac(prefix, body []byte) [sha256.Size]byte {
	// A server with many tenants often uses a key once, and starting a pool
	// would cost it more than the HMAC; so pooling starts at the second use.
	var state *keyedMAC
	pooled := m.used.Load() || m.used.Swap(true)
	if pooled {
		state, _ = m.macs.Get().(*keyedMAC)
	}
	if state != nil {
		state.hash.Reset()
	} else {
		state = &keyedMAC{hash: hmac.New(sha256.New, m.key)}
	}
	state.hash.Write(append(state.buf[:0], prefix...))
	state.hash.Write(body)
	sum := [sha256.Size]byte(state.hash.Sum(state.buf[:0]))
	if pooled {
		m.macs.Put(state)
	}
	return sum
}

// ed25519Input returns the bytes that Ed25519 signs under labelV2a or labelV1a.
func (c *config) ed25519Input(label string, prefix, body []byte) []byte {
	if label == labelV1a {
		return slices.Concat(prefix, body)
	}
	digest := sha256.New()
	digest.Write(append([]byte(c.endpointID+"."), prefix...))
	digest.Write(body)
	return digest.Sum(nil)
}

// ed25519Labels returns the chosen labels, the preferred one first.
func (c *config) ed25519Labels() []string {
	labels := make([]string, 0, 2)
	if c.endpointID != "" {
		labels = append(labels, labelV2a)
	}
	if c.v1a {
		labels = append(labels, labelV1a)
	}
	return labels
}

// signEd25519 signs input with a private key.
func (m *material) signEd25519(input []byte) ([]byte, error) {
	signature, err := m.signer.Sign(rand.Reader, input, crypto.Hash(0))
	if err != nil {
		return nil, fmt.Errorf("stdwebhook: signing with key %s: %w", m.fingerprint, err)
	}
	// A KMS set to another key or to Ed25519ph would have every message refused far from the cause.
	if heldElsewhere := m.text == ""; heldElsewhere && !ed25519.Verify(m.key, input, signature) {
		return nil, errors.New("stdwebhook: the crypto.Signer returned a signature that its public key does not verify; it must do pure Ed25519")
	}
	return signature, nil
}
