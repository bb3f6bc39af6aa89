package stdwebhook

import (
	"crypto/ed25519"
	"crypto/fips140"
	"crypto/sha1" //nolint:gosec // Some providers sign with HMAC-SHA1, which needs no collision resistance.
	"crypto/sha256"
	"crypto/sha512"
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/paste"
	"github.com/stdwebhook/stdwebhook/internal/wire"
)

// An algorithm holds one key. Hashing is a step of its own, so that one pass over the body serves every entry
// of a signature list. The methods take values because a pointer would move its target to the heap.
type algorithm interface {
	digest(m wire.Signed) digest
	sign(d digest) (wire.Signature, error)
	verify(d digest, signature wire.Signature) bool
}

// A digest is what an algorithm needs of the signed bytes.
type digest struct {
	mac  wire.Signature // This is an HMAC.
	text []byte         // This is what a public-key algorithm signs.
}

// A variant is one label of a scheme, and what it stands for.
type variant struct {
	label            string
	kind             keyKind
	minSize, maxSize int  // These bound a signature's bytes.
	rehashes         bool // Each check hashes the whole body again.
	challenges       bool // It can respond to an endpoint challenge.
	bind             func(m *material, endpointID string) algorithm
	chosen           func(c *config) bool // This is nil unless the label needs an option.
}

// variants has a row for each Algorithm. A scheme adds its label.
var variants = map[Algorithm]variant{
	HMACSHA256: hmacVariant(sha256.New, sha256.Size),
	HMACSHA1:   hmacVariant(sha1.New, sha1.Size),
	HMACSHA512: hmacVariant(sha512.New, sha512.Size),
	Ed25519: {
		kind: ed25519Kind, minSize: ed25519.SignatureSize, maxSize: ed25519.SignatureSize, rehashes: true,
		bind: func(m *material, _ string) algorithm { return ed25519Key{m} },
	},
	ECDSAP256: {
		kind: ecdsaKind, minSize: minECDSASize, maxSize: wire.MaxSignatureSize,
		bind: func(m *material, _ string) algorithm { return ecdsaKey{m} },
	},
}

// standardVariants returns the three labels of Standard Webhooks. A key uses v2a before v1a.
func standardVariants() []variant {
	v1, v2a, v1a := variants[HMACSHA256], variants[Ed25519], variants[Ed25519]
	v1.label, v1.challenges = wire.LabelV1, true
	v1a.label, v1a.chosen = wire.LabelV1a, func(c *config) bool { return c.v1a }
	v2a.label, v2a.chosen = wire.LabelV2a, func(c *config) bool { return c.endpointID != "" }
	v2a.challenges, v2a.rehashes = true, false
	v2a.bind = func(m *material, endpointID string) algorithm { return endpointKey{ed25519Key{m}, endpointID} }
	return []variant{v1, v2a, v1a}
}

// A boundKey is a key with one label and algorithm. Signing and verifying know nothing else about it.
type boundKey struct {
	Key
	*variant
	algorithm
	// Keys with the same digestID have the same digest. That holds for all public keys under one label.
	digestID string
}

// decode reports whether entry is the key's label and a signature of the right size, and stores that in s.
func (k *boundKey) decode(s *wire.Signature, encoding wire.Encoding, entry string) bool {
	text, labelled := strings.CutPrefix(entry, k.label)
	return labelled && encoding.Decode(s, text) && k.minSize <= len(s.Bytes()) && len(s.Bytes()) <= k.maxSize
}

// bind checks that every key suits the scheme and the options, and binds it to each label that it can serve.
func (c *config) bind(keys Keys) ([]boundKey, error) {
	list, err := listOf(keys)
	if err != nil {
		return nil, err
	}
	mixed := slices.ContainsFunc(list, func(k Key) bool { return k.Secret.open().kind == ed25519Kind })
	bound := make([]boundKey, 0, len(list))
	for _, key := range list {
		m, before := key.Secret.open(), len(bound)
		if err := c.scheme.checkKey(m); err != nil {
			return nil, err
		}
		if m.kind == sharedKind && c.choosesEd25519() && paste.CouldBeEd25519(m.text, m.key, mixed) {
			return nil, badSecret("this would be a shared secret, but it could be an Ed25519 public key, "+
				"and then anyone could sign", fault.UsePublicKey)
		}
		if bound = c.appendBound(bound, key); len(bound) == before {
			return nil, badSecret("the Ed25519 key has no label", fault.ChooseLabel)
		}
	}
	return bound, nil
}

// appendBound binds key under each chosen label of its kind. It checks nothing else.
func (c *config) appendBound(bound []boundKey, key Key) []boundKey {
	m := key.Secret.open()
	for i := range c.scheme.variants {
		v := &c.scheme.variants[i]
		if v.kind != m.kind || v.chosen != nil && !v.chosen(c) {
			continue
		}
		digestID := v.label
		if m.kind == sharedKind {
			digestID = m.fingerprint
		}
		bound = append(bound, boundKey{key, v, v.bind(m, c.endpointID), digestID})
	}
	return bound
}

var kindNames = map[keyKind]string{sharedKind: "HMAC", ed25519Kind: "Ed25519", ecdsaKind: "ECDSA"}

var errPublicAsShared = badSecret("this is a public key, so anyone could sign with it as a shared secret",
	fault.UsePublicKey)

// checkKey makes sure that a key of one algorithm never serves another.
func (s *scheme) checkKey(m *material) error {
	switch name := s.spec.Name; {
	case !slices.ContainsFunc(s.variants, func(v variant) bool { return v.kind == m.kind }):
		return badSecret("the "+name+" scheme has no "+kindNames[m.kind]+" signatures, and needs the sender's "+
			kindNames[s.variants[0].kind]+" key", fault.UseParseKeys)
	case m.kind != sharedKind:
	case paste.IsPublic(strings.TrimPrefix(m.text, prefixSecret)) || paste.IsPublic(string(m.key)):
		return errPublicAsShared
	case s.spec.Key == KeyText && !m.raw:
		return badSecret("the "+name+" scheme uses the secret's text as the key, even after whsec_",
			fault.UseParseRawSecret)
	case s.spec.Algorithm == HMACSHA1 && fips140.Enforced():
		return badSecret("the "+name+" scheme uses SHA-1, which FIPS 140-only mode forbids", "")
	}
	return nil
}
