package stdwebhook

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/fips140"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// material is what a Secret hides: a key that has passed the checks in this file.
type material struct {
	text        string
	key         []byte        // the HMAC key, or the Ed25519 public key
	signer      crypto.Signer // set for an Ed25519 private key
	fingerprint string
	ed25519     bool
	raw         bool

	own       keyedMAC // guarded by ownLock
	ownLock   sync.Mutex
	contended atomic.Bool
	pool      sync.Pool // of *keyedMAC
}

func newMaterial(text string, key []byte, isEd25519 bool) *material {
	// The context keeps the fingerprint apart from SHA-256(key), which is what
	// HMAC uses in place of a long key.
	context := "stdwebhook fingerprint hmac\x00"
	if isEd25519 {
		context = "stdwebhook fingerprint ed25519\x00"
	}
	sum := sha256.Sum256(append(append(make([]byte, 0, 128), context...), key...))
	return &material{text: text, key: key, ed25519: isEd25519, fingerprint: hex.EncodeToString(sum[:8])}
}

func newSharedKey(text string, key []byte, raw bool) (Secret, error) {
	const minFIPSKeyBytes = 14 // below it, crypto/hmac panics under fips140=only
	switch {
	case len(key) == 0:
		return Secret{}, errEmptySecret
	case allZero(key):
		return Secret{}, errZeroKey
	case len(key) < minFIPSKeyBytes && fips140.Enforced():
		return Secret{}, fail(ErrInvalidSecret, "FIPS 140-only mode needs a key of at least 14 bytes; make a longer secret")
	}
	m := newMaterial(text, key, false)
	m.raw = raw
	return hide(m), nil
}

// newPrivateKey takes the specification's seed, or Svix's seed and public key.
func newPrivateKey(text string, key []byte) (Secret, error) {
	if len(key) != ed25519.SeedSize && len(key) != ed25519.PrivateKeySize {
		return Secret{}, fail(ErrInvalidSecret, fmt.Sprintf("a whsk_ key holds 32 or 64 bytes, not %d; copy it again", len(key)))
	}
	seed := key[:ed25519.SeedSize]
	if allZero(seed) {
		return Secret{}, errZeroKey
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private[ed25519.SeedSize:]
	if len(key) == ed25519.PrivateKeySize && !bytes.Equal(key[ed25519.SeedSize:], public) {
		return Secret{}, fail(ErrInvalidSecret, "the public half of this whsk_ key does not match its seed; copy it again")
	}
	return newPublicKey(text, public, private)
}

// newPublicKey makes an Ed25519 key, which can also sign if signer is not nil.
func newPublicKey(text string, key []byte, signer crypto.Signer) (Secret, error) {
	if len(key) != ed25519.PublicKeySize {
		return Secret{}, fail(ErrInvalidSecret, fmt.Sprintf("an Ed25519 public key holds 32 bytes, not %d; copy it again", len(key)))
	}
	if hasSmallOrder(key) {
		return Secret{}, fail(ErrInvalidSecret,
			"anyone can sign for this public key (it is all zero, or another point of small order); ask the sender for the real one")
	}
	m := newMaterial(text, key, true)
	m.signer = signer
	return hide(m), nil
}

var errZeroKey = fail(ErrInvalidSecret, "the key is all zero bytes, so anyone can sign with it; generate a real one")

func allZero(key []byte) bool {
	return bytes.Count(key, []byte{0}) == len(key)
}

// smallOrderY holds every encoding of the y coordinate of a point of order 1, 2,
// 4 or 8. crypto/ed25519 accepts such keys, and forgeries under them.
var smallOrderY = []string{
	"00" + strings.Repeat("00", 31),
	"01" + strings.Repeat("00", 31),
	"ec" + strings.Repeat("ff", 30) + "7f",
	"ed" + strings.Repeat("ff", 30) + "7f",
	"ee" + strings.Repeat("ff", 30) + "7f",
	"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
	"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
}

func hasSmallOrder(public []byte) bool {
	y := [ed25519.PublicKeySize]byte(public)
	y[len(y)-1] &= 0x7f // the top bit is the sign of x
	return slices.Contains(smallOrderY, hex.EncodeToString(y[:]))
}
