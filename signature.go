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
//
// A key has one state of its own until two goroutines meet at it. Only then does
// it start a pool, whose set-up and memory for each processor would otherwise be
// most of what a server with many tenants pays for a key.
func (m *material) mac(prefix, body []byte) [sha256.Size]byte {
	if !m.contended.Load() {
		if m.ownLock.TryLock() {
			defer m.ownLock.Unlock()
			return m.own.sum(m.key, prefix, body)
		}
		m.contended.Store(true)
	}
	state, ok := m.pool.Get().(*keyedMAC)
	if !ok {
		state = new(keyedMAC)
	}
	defer m.pool.Put(state)
	return state.sum(m.key, prefix, body)
}

func (k *keyedMAC) sum(key, prefix, body []byte) [sha256.Size]byte {
	if k.hash == nil {
		k.hash = hmac.New(sha256.New, key)
	} else {
		k.hash.Reset()
	}
	k.hash.Write(append(k.buf[:0], prefix...))
	k.hash.Write(body)
	return [sha256.Size]byte(k.hash.Sum(k.buf[:0]))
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
