package wire

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// MaxSignatureSize is the size of the longest signature, which is ECDSA P-256 in ASN.1.
const MaxSignatureSize = 72

// A Signature has room for its own bytes, so that it needs no allocation.
type Signature struct {
	room [MaxSignatureSize]byte
	size int
}

// Set copies up to [MaxSignatureSize] bytes into s.
func (s *Signature) Set(b []byte) { s.size = copy(s.room[:], b) }

// Bytes returns the signature's bytes.
func (s *Signature) Bytes() []byte { return s.room[:s.size] }

// An Encoding writes a signature as text.
type Encoding string

// The encodings.
const (
	Hex       Encoding = "hex"
	Base64    Encoding = "base64"
	Base64URL Encoding = "base64url"
)

var strictBase64, strictBase64URL = base64.StdEncoding.Strict(), base64.RawURLEncoding.Strict()

func (e Encoding) base64() *base64.Encoding {
	if e == Base64URL {
		return strictBase64URL
	}
	return strictBase64
}

// Decode reports whether text is the canonical encoding of a signature, and if so stores that in s.
func (e Encoding) Decode(s *Signature, text string) bool {
	var err error
	if e == Hex {
		if len(text) > hex.EncodedLen(MaxSignatureSize) || strings.ContainsAny(text, "ABCDEF") {
			return false
		}
		s.size, err = hex.Decode(s.room[:], []byte(text))
		return err == nil
	}
	encoding := e.base64()
	if len(text) > encoding.EncodedLen(MaxSignatureSize) {
		return false
	}
	s.size, err = encoding.Decode(s.room[:], []byte(text))
	// The decoder skips line breaks; the length shows whether it used every character.
	return err == nil && len(text) == encoding.EncodedLen(s.size)
}

// Append appends the canonical encoding of signature.
func (e Encoding) Append(dst, signature []byte) []byte {
	if e == Hex {
		return hex.AppendEncode(dst, signature)
	}
	return e.base64().AppendEncode(dst, signature)
}

const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// Alphabet returns the characters that the encoding writes, or "" if it is unknown.
func (e Encoding) Alphabet() string {
	return map[Encoding]string{Hex: alphanumeric[:16], Base64: alphanumeric + "+/=", Base64URL: alphanumeric + "-_"}[e]
}

// Describe names the encoding for a person.
func (e Encoding) Describe() string {
	return map[Encoding]string{
		Hex: "lower-case hex", Base64: "padded standard base64", Base64URL: "URL-safe base64 without padding",
	}[e]
}
