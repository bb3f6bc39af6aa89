package stdwebhook_test

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook"
)

func TestNoKeyThatX509ParsesBecomesAnHMACKey(t *testing.T) {
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	template, request := &x509.Certificate{}, &x509.CertificateRequest{}
	encodings := map[string][]byte{
		"PKCS #1":     x509.MarshalPKCS1PublicKey(&rsaKey.PublicKey),
		"certificate": must(x509.CreateCertificate(rand.Reader, template, template, rsaKey.Public(), rsaKey)),
		"request":     must(x509.CreateCertificateRequest(rand.Reader, request, rsaKey)),
	}
	for name, public := range map[string]crypto.PublicKey{
		"RSA":     rsaKey.Public(),
		"P-256":   must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public(),
		"P-384":   must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)).Public(),
		"P-521":   must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)).Public(),
		"X25519":  must(ecdh.X25519().GenerateKey(rand.Reader)).Public(),
		"Ed25519": ed25519.NewKeyFromSeed(make([]byte, 32)).Public(),
	} {
		encodings[name] = must(x509.MarshalPKIXPublicKey(public))
	}
	for name, der := range encodings {
		block := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: der}))
		lines := strings.Split(block, "\n")
		wrapped := strings.Join(lines[1:len(lines)-2], "\n")
		for form, text := range map[string]string{
			"DER": string(der), "hex": hex.EncodeToString(der), "HEX": strings.ToUpper(hex.EncodeToString(der)),
			"base64": base64.StdEncoding.EncodeToString(der), "base64url": base64.RawURLEncoding.EncodeToString(der),
			"whsec_": "whsec_" + base64.StdEncoding.EncodeToString(der), "wrapped": wrapped, "PEM": block,
			"quoted": `"` + wrapped + `"`, "PEM in base64": base64.StdEncoding.EncodeToString([]byte(block)),
		} {
			assert.False(t, becomesHMACKey(text), "%s as %s", name, form)
		}
	}

	private := must(x509.MarshalPKCS8PrivateKey(rsaKey))
	assert.True(t, becomesHMACKey(base64.StdEncoding.EncodeToString(private)), "A private key is a secret.")
	assert.True(t, becomesHMACKey("MIIBIjANBgkq0000000000000000000a"), "This only starts like a public key.")
}

// becomesHMACKey reports whether any way of loading text gives keys that can sign.
func becomesHMACKey(text string) bool {
	signs := func(keys stdwebhook.Keys, err error) bool {
		if err == nil {
			_, err = stdwebhook.NewSigner(keys)
		}
		return err == nil
	}
	return signs(stdwebhook.ParseSecret(text)) || signs(stdwebhook.ParseRawSecret(text)) ||
		signs(stdwebhook.ParseKeyring(text)) || signs(stdwebhook.ParseRawKeyring(text)) ||
		signs(stdwebhook.SecretFromBytes([]byte(text)))
}
