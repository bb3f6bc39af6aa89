package stdwebhook_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

const (
	testKey       = "0123456789abcdefghijklmnopqrstuv"
	testID        = "msg_1"
	testTimestamp = "1790000000"
)

var (
	testText   = "whsec_" + b64(testKey)
	testSecret = must(stdwebhook.ParseSecret(testText))
	testNow    = time.Unix(1790000000, 0)
	testBody   = []byte(`{"type":"ping"}`)
	atTestNow  = stdwebhook.WithClock(func() time.Time { return testNow })
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func b64(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

// plainMAC signs without the library.
func plainMAC(key, signed string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(signed))
	return string(mac.Sum(nil))
}

// plainHeader signs testBody under testKey without the library, so it takes any id and timestamp.
func plainHeader(id, timestamp string) http.Header {
	return http.Header{
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + b64(plainMAC(testKey, id+"."+timestamp+"."+string(testBody)))},
	}
}

func signed(t testing.TB, keys stdwebhook.Keys, body []byte, opts ...stdwebhook.SignerOption) http.Header {
	t.Helper()
	signer, err := stdwebhook.NewSigner(keys, opts...)
	require.NoError(t, err)
	h := http.Header{}
	require.NoError(t, signer.SignAt(h, testID, body, testNow))
	return h
}

func verifier(t testing.TB, keys stdwebhook.Keys, opts ...stdwebhook.VerifierOption) *stdwebhook.Verifier {
	t.Helper()
	v, err := stdwebhook.NewVerifier(keys, append([]stdwebhook.VerifierOption{atTestNow}, opts...)...)
	require.NoError(t, err)
	return v
}

func ringOf(secrets ...stdwebhook.Secret) stdwebhook.Keyring {
	keys := make([]stdwebhook.Key, len(secrets))
	for i, secret := range secrets {
		keys[i].Secret = secret
	}
	return must(stdwebhook.NewKeyring(keys...))
}

func generate(n int, newSecret func() stdwebhook.Secret) []stdwebhook.Secret {
	secrets := make([]stdwebhook.Secret, n)
	for i := range secrets {
		secrets[i] = newSecret()
	}
	return secrets
}

func rawSecret(text string) stdwebhook.Secret { return must(stdwebhook.ParseRawSecret(text)) }

// errOf drops a result, for asserting on the error alone.
func errOf[T any](_ T, err error) error { return err }

// skipUnderRace skips tests of memory use, which the race detector changes.
func skipUnderRace(t *testing.T) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok &&
		slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector changes allocation")
	}
}

var (
	allAlgorithms = []stdwebhook.Algorithm{"hmac-sha256", "hmac-sha1", "hmac-sha512", "ed25519", "ecdsa-p256"}
	allEncodings  = []stdwebhook.Encoding{"hex", "base64", "base64url"}
	allFormats    = []stdwebhook.TimeFormat{"seconds", "milliseconds", "rfc3339", "rfc3339-utc"}

	// testNowAs is testNow in each format.
	testNowAs = map[stdwebhook.TimeFormat]string{
		"seconds": testTimestamp, "milliseconds": testTimestamp + "000",
		"rfc3339": "2026-09-21T14:13:20Z", "rfc3339-utc": "2026-09-21T14:13:20",
	}
)

const everyField = "{id}|{timestamp}|{url}|{body}"

// specFor returns a spec with a list of signatures, and a header for each field that the template signs.
func specFor(algorithm stdwebhook.Algorithm, template string) plainSpec {
	spec := plainSpec{
		Algorithm: algorithm, SignatureHeaders: []string{"X-Sig"}, Label: "v1=", Separators: ",", Signed: template,
	}
	if strings.Contains(template, "{id}") {
		spec.IDHeader = "X-Id"
	}
	if strings.Contains(template, "{timestamp}") {
		spec.TimestampHeader = "X-Time"
	}
	return spec
}

// These methods give the library the scheme and keys that the plain code uses.

func (s plainSpec) scheme(t testing.TB) stdwebhook.Scheme {
	t.Helper()
	scheme, err := stdwebhook.NewScheme(stdwebhook.SchemeSpec(s))
	require.NoError(t, err)
	return scheme
}

// secret can also sign, except for ECDSA.
func (s plainSpec) secret() stdwebhook.Secret {
	switch s.Algorithm {
	case stdwebhook.Ed25519:
		return must(stdwebhook.ParseSecret("whsk_" + b64(testKey)))
	case stdwebhook.ECDSAP256:
		return must(stdwebhook.SecretFromPublicKey(plainECDSA.Public()))
	}
	return rawSecret(testKey)
}

func (s plainSpec) verifier(t testing.TB, opts ...stdwebhook.VerifierOption) *stdwebhook.Verifier {
	t.Helper()
	return s.verifierOf(t, s.secret(), opts...)
}

func (s plainSpec) verifierOf(
	t testing.TB, keys stdwebhook.Keys, opts ...stdwebhook.VerifierOption,
) *stdwebhook.Verifier {
	t.Helper()
	own := []stdwebhook.VerifierOption{stdwebhook.WithScheme(s.scheme(t)), stdwebhook.WithURL(testURL)}
	return verifier(t, keys, append(own, opts...)...)
}

func (s plainSpec) signer(t testing.TB, keys stdwebhook.Keys) *stdwebhook.Signer {
	t.Helper()
	signer, err := stdwebhook.NewSigner(keys, stdwebhook.WithScheme(s.scheme(t)), stdwebhook.WithURL(testURL))
	require.NoError(t, err)
	return signer
}

func publicDER(key crypto.PublicKey) []byte { return must(x509.MarshalPKIXPublicKey(key)) }

func publicPEM(key crypto.PublicKey) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER(key)}))
}

var (
	otherECDSA   = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), []byte(strings.ToUpper(testKey))))
	otherEd25519 = ed25519.NewKeyFromSeed([]byte(strings.ToUpper(testKey)))
)

func keyScheme(t *testing.T, algorithm stdwebhook.Algorithm, format stdwebhook.KeyFormat) stdwebhook.Scheme {
	t.Helper()
	spec := specFor(algorithm, "{body}")
	spec.Key = format
	return spec.scheme(t)
}

func spellings(key []byte) map[stdwebhook.KeyFormat][]string {
	return map[stdwebhook.KeyFormat][]string{
		"hex": {hex.EncodeToString(key), strings.ToUpper(hex.EncodeToString(key))},
		"base64": {
			b64(string(key)), base64.RawStdEncoding.EncodeToString(key), base64.URLEncoding.EncodeToString(key),
			base64.RawURLEncoding.EncodeToString(key),
		},
	}
}

// publicSpellings returns the forms of a public key that say what they are.
func publicSpellings(key crypto.PublicKey) []string {
	block, der := publicPEM(key), spellings(publicDER(key))
	return append(append(der["hex"], der["base64"]...), block,
		strings.ReplaceAll(block, "\n", "\r\n"),
		strings.ReplaceAll(block, "\n", "\n    "),
		strings.ReplaceAll(block, "\n", " "),
		strings.ReplaceAll(block, "\n", ""),
		strings.ReplaceAll(strings.TrimSpace(block), "\n", `\n`),
		strings.ReplaceAll(block, "\n", `\n`),
		strings.ReplaceAll(block, "\n", `\r\n`),
	)
}

func requestTo(target string, h http.Header, body []byte) *http.Request {
	r := httptest.NewRequest(http.MethodPost, target, bytes.NewReader(body))
	r.Header = h.Clone()
	return r
}

func revealAll(ring stdwebhook.Keyring) (texts []string) {
	for _, key := range ring.All() {
		texts = append(texts, key.Secret.Reveal())
	}
	return texts
}
