package stdwebhook_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

// causes diagnoses a request, and checks what must hold for every diagnosis.
func causes(t *testing.T, v *stdwebhook.Verifier, h http.Header, body []byte) (found []stdwebhook.Cause) {
	t.Helper()
	headerBefore, bodyBefore := h.Clone(), bytes.Clone(body)
	for _, finding := range v.Diagnose(h, body, testNow) {
		found = append(found, finding.Cause)
		assert.Regexp(t, `^[ -~]{20,}$`, finding.Advice)
		assert.NotRegexp(t, `[A-Za-z0-9+/]{24}`, finding.Advice, "nothing as long as a key or a signature")
	}
	assert.Equal(t, found == nil, errOf(v.VerifyAt(h, body, testNow)) == nil)
	assert.Equal(t, headerBefore, h)
	assert.True(t, bytes.Equal(bodyBefore, body))
	return found
}

func only(cause stdwebhook.Cause) []stdwebhook.Cause { return []stdwebhook.Cause{cause} }

func zip(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

func TestDiagnoseTime(t *testing.T) {
	v := verifier(t, testSecret)
	assert.Empty(t, causes(t, v, plainHeader(testID, testTimestamp), testBody))

	late := plainHeader(testID, "1789999000")
	assert.Equal(t, only(stdwebhook.CauseClockSkew), causes(t, v, late, testBody))
	assert.Contains(t, v.Diagnose(late, testBody, testNow)[0].Advice, "1000 s behind")
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, v, late, []byte("other")))
	assert.Contains(t, v.Diagnose(late, []byte("other"), testNow)[0].Advice, "1000 s behind")
	assert.Equal(t, []stdwebhook.Cause{stdwebhook.CauseBodyWhitespace, stdwebhook.CauseClockSkew}, causes(t, v, late, []byte(string(testBody)+"\n")))

	for _, timestamp := range []string{"1790000000000", "1790000000000000", "1790000000000000000"} {
		assert.Equal(t, only(stdwebhook.CauseMilliseconds), causes(t, v, plainHeader(testID, timestamp), testBody))
	}
}

func TestDiagnoseHeaders(t *testing.T) {
	v := verifier(t, testSecret)
	noID := plainHeader("", testTimestamp)
	for _, h := range []http.Header{nil, noID, plainHeader(testID, "soon"), {"Webhook-Challenge": {"c"}}, {"Svix-Signature": {"v1,x"}}} {
		assert.Equal(t, only(stdwebhook.CauseHeaders), causes(t, v, h, testBody), h)
	}
	secret := rawSecret(testKey)
	for _, sent := range stdwebhook.Schemes() {
		h := signed(t, secret, testBody, stdwebhook.WithScheme(sent))
		for _, expected := range stdwebhook.Schemes() {
			if v := verifier(t, secret, stdwebhook.WithScheme(expected)); sent != expected && (!sent.SignsID() || !expected.SignsID()) {
				assert.Equal(t, stdwebhook.CauseOtherScheme, causes(t, v, h, testBody)[0])
				assert.Contains(t, v.Diagnose(h, testBody, testNow)[0].Advice, "of the "+sent.Name()+" scheme")
			}
		}
	}
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, nil, noID, testBody))
}

func TestDiagnoseKeys(t *testing.T) {
	modes := []stdwebhook.Secret{testSecret, rawSecret(testText), rawSecret(b64(testKey))}
	for _, sender := range modes {
		for _, receiver := range modes {
			if !sender.Equal(receiver) {
				v := verifier(t, ringOf(stdwebhook.GenerateSecret(), receiver))
				assert.Equal(t, only(stdwebhook.CauseKeyMode), causes(t, v, signed(t, sender, testBody), testBody))
			}
		}
	}
	stripe := stdwebhook.WithScheme(stdwebhook.Stripe())
	decoded := signed(t, rawSecret(testKey), testBody, stripe)
	assert.Contains(t, verifier(t, rawSecret(testText), stripe).Diagnose(decoded, testBody, testNow)[0].Advice, "the sender must use the text")

	h := signed(t, testSecret, testBody)
	ring := must(ringOf(testSecret).Rotate(stdwebhook.GenerateSecret(), testNow.Add(-time.Hour), time.Hour))
	assert.Equal(t, only(stdwebhook.CauseExpiredKey), causes(t, verifier(t, ring), h, testBody))
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, verifier(t, stdwebhook.GenerateSecret()), h, testBody))
}

func TestDiagnoseSignatureFormat(t *testing.T) {
	mac := []byte(plainMAC(testKey, testID+"."+testTimestamp+"."+string(testBody)))
	inBase64, inHex := b64(string(mac)), hex.EncodeToString(mac)
	for _, value := range []string{
		inBase64, inHex, "v1," + inHex, "v1," + strings.ToUpper(inHex), "v1," + b64(inHex), "v1," + strings.TrimRight(inBase64, "="),
		"v1," + base64.RawURLEncoding.EncodeToString(mac), "v1=" + inBase64, "sha256=" + inHex, "v2a," + inBase64, "v1, " + inBase64,
	} {
		h := plainHeader(testID, testTimestamp)
		h.Set("webhook-signature", value)
		assert.Equal(t, only(stdwebhook.CauseSignatureFormat), causes(t, verifier(t, testSecret), h, testBody), value)
		assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, verifier(t, testSecret), h, []byte("other")), value)
	}
	github := verifier(t, rawSecret(testKey), stdwebhook.WithScheme(stdwebhook.GitHub()))
	h := http.Header{"X-Hub-Signature-256": {"sha256=" + b64(plainMAC(testKey, "body"))}}
	assert.Contains(t, github.Diagnose(h, []byte("body"), testNow)[0].Advice, `"sha256=" and then lower-case hex`)

	key, v1a, v2a := stdwebhook.GenerateEd25519(), stdwebhook.WithV1a(), stdwebhook.WithV2a("ep")
	assert.Equal(t, only(stdwebhook.CauseSignatureFormat), causes(t, verifier(t, key, v2a), signed(t, key, testBody, v1a), testBody))
	assert.Equal(t, only(stdwebhook.CauseSignatureFormat), causes(t, verifier(t, key, v1a), signed(t, key, testBody, v2a), testBody))
	assert.Contains(t, verifier(t, key, stdwebhook.WithV2a("other")).Diagnose(signed(t, key, testBody, v2a), testBody, testNow)[0].Advice, "endpoint id")
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, verifier(t, stdwebhook.GenerateEd25519(), v1a), signed(t, key, testBody, v1a, v2a), testBody))
	assert.Contains(t, verifier(t, key, v2a).Diagnose(signed(t, testSecret, testBody), testBody, testNow)[0].Advice, "holds an Ed25519 key")
	assert.Contains(t, verifier(t, testSecret).Diagnose(signed(t, key, testBody, v2a), testBody, testNow)[0].Advice, "holds a shared secret")
}

func TestDiagnoseWhitespace(t *testing.T) {
	const plain = "a\nb"
	key, v2a := stdwebhook.GenerateEd25519(), stdwebhook.WithV2a("ep")
	for _, pair := range [][2]string{
		{plain, "a\nb\n"}, {plain, "a\nb\r\n"}, {"a\nb\n", plain}, {"a\nb\r\n", plain}, {plain, "a\r\nb"}, {"a\r\nb", plain},
		{plain, "a\r\nb\r\n"}, {plain, "\ufeffa\nb"}, {"\ufeffa\nb", plain}, {plain, " a\nb\n\n"}, {plain, "\ufeffa\r\nb\r\n"},
	} {
		for _, secret := range []stdwebhook.Secret{testSecret, key} {
			h := signed(t, secret, []byte(pair[0]), v2a)
			assert.Equal(t, only(stdwebhook.CauseBodyWhitespace), causes(t, verifier(t, secret, v2a), h, []byte(pair[1])), "%q", pair)
		}
	}
}

func TestDiagnoseJSON(t *testing.T) {
	const compact = `{"a":[1,{},[]],"s":"<é😀/> \"x\", [y]: \\u0041\n\u0001\ud800 \\","n":1.0}`
	forms := []string{
		compact,
		`{"a": [1, {}, []], "s": "<\u00e9\ud83d\ude00/> \"x\", [y]: \\u0041\n\u0001\ud800 \\", "n": 1.0}`, // Python
		`{"a":[1,{},[]],"s":"<\u00e9\ud83d\ude00\/> \"x\", [y]: \\u0041\n\u0001\ud800 \\","n":1.0}`,       // PHP
		string(must(json.Marshal(json.RawMessage(compact)))) + "\n",                                       // Go
	}
	for _, indent := range []string{"  ", "    ", "\t"} {
		var out bytes.Buffer
		require.NoError(t, json.Indent(&out, []byte(compact), "", indent))
		forms = append(forms, out.String()+"\n")
	}
	forms = append(forms, strings.ReplaceAll(forms[4], "\n", "\r\n"))
	v := verifier(t, testSecret)
	for _, sent := range forms {
		for _, received := range forms {
			if strings.ReplaceAll(sent, "\r", "") != strings.ReplaceAll(received, "\r", "") {
				assert.Equal(t, only(stdwebhook.CauseBodyJSON), causes(t, v, signed(t, testSecret, []byte(sent)), []byte(received)), "%s\n%s", sent, received)
			}
		}
	}
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, v, signed(t, testSecret, []byte(`{"a":1}`)), []byte(`{"a": 2}`)))
}

func TestDiagnoseGzipAndEmpty(t *testing.T) {
	h := plainHeader(testID, testTimestamp)
	fits, tight := stdwebhook.WithMaxBody(int64(len(testBody))), stdwebhook.WithMaxBody(int64(len(testBody)-1))
	assert.Equal(t, only(stdwebhook.CauseBodyGzip), causes(t, verifier(t, testSecret, fits), h, zip(testBody)))
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, verifier(t, testSecret, tight), h, zip(testBody)))
	assert.Equal(t, only(stdwebhook.CauseBodyEmpty), causes(t, verifier(t, testSecret), h, nil))
}

func TestDiagnoseMemoryIsBounded(t *testing.T) {
	skipUnderRace(t)
	v := verifier(t, ringOf(generate(10, stdwebhook.GenerateSecret)...), stdwebhook.WithMaxBody(64<<10))
	for name, body := range map[string][]byte{
		"gzip bomb":    zip(make([]byte, 128<<20)),
		"deep nesting": []byte(strings.Repeat("[", 9000) + strings.Repeat("1,", 9000) + "1" + strings.Repeat("]", 9000)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		findings := v.Diagnose(plainHeader(testID, testTimestamp), body, testNow)
		runtime.ReadMemStats(&after)
		assert.Equal(t, stdwebhook.CauseUnknown, findings[0].Cause)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(20<<20), name)
	}
}

func TestDiagnoseStopsGuessing(t *testing.T) {
	keys := generate(10, stdwebhook.GenerateSecret)
	v, changed := verifier(t, ringOf(keys...)), []byte(string(testBody)+"\n")
	assert.Equal(t, only(stdwebhook.CauseBodyWhitespace), causes(t, v, signed(t, keys[2], testBody), changed))
	assert.Equal(t, only(stdwebhook.CauseUnknown), causes(t, v, signed(t, keys[3], testBody), changed))
	assert.Contains(t, v.Diagnose(signed(t, keys[3], testBody), changed, testNow)[0].Advice, "not every guess was tried")
}
