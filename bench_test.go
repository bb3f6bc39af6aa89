package stdwebhook_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func bySize(b *testing.B, run func(b *testing.B, body []byte)) {
	for _, size := range []int{128, 1 << 10, 20 << 10, 1 << 20, 10 << 20} {
		b.Run(fmt.Sprintf("%dB", size), func(b *testing.B) {
			b.SetBytes(int64(size))
			run(b, make([]byte, size))
		})
	}
}

func benchSign(b *testing.B, signer *stdwebhook.Signer, body []byte) {
	h := http.Header{}
	b.ReportAllocs()
	for b.Loop() {
		if err := signer.Sign(h, testID, body); err != nil {
			b.Fatal(err)
		}
	}
}

func benchVerify(b *testing.B, v *stdwebhook.Verifier, h http.Header, body []byte, want error) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := v.Verify(h, body); !errors.Is(err, want) {
			b.Fatal(err)
		}
	}
}

var kibibyte = make([]byte, 1<<10)

func BenchmarkSign(b *testing.B) {
	bySize(b, func(b *testing.B, body []byte) { benchSign(b, must(stdwebhook.NewSigner(testSecret)), body) })
}

func BenchmarkVerify(b *testing.B) {
	bySize(b, func(b *testing.B, body []byte) {
		benchVerify(b, verifier(b, testSecret), signed(b, testSecret, body), body, nil)
	})
}

func BenchmarkReject(b *testing.B) {
	benchVerify(b, verifier(b, testSecret), signed(b, stdwebhook.GenerateSecret(), kibibyte), kibibyte,
		stdwebhook.ErrNoMatch)
}

// The older key matches, so both are tried.
func BenchmarkVerifyTwoKeys(b *testing.B) {
	benchVerify(b, verifier(b, ringOf(stdwebhook.GenerateSecret(), testSecret)), signed(b, testSecret, kibibyte),
		kibibyte, nil)
}

func BenchmarkVerifyParallel(b *testing.B) {
	v, h := verifier(b, testSecret), signed(b, testSecret, kibibyte)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			must(v.Verify(h, kibibyte))
		}
	})
}

// A server with many tenants parses a secret, makes a verifier and uses it once.
func BenchmarkVerifyCold(b *testing.B) {
	h := signed(b, testSecret, kibibyte)
	b.ReportAllocs()
	for b.Loop() {
		must(must(stdwebhook.NewVerifier(must(stdwebhook.ParseSecret(testText)))).VerifyAt(h, kibibyte, testNow))
	}
}

func BenchmarkEd25519(b *testing.B) {
	key := stdwebhook.GenerateEd25519()
	for label, option := range map[string]stdwebhook.Option{"v2a": stdwebhook.WithV2a("ep"),
		"v1a": stdwebhook.WithV1a()} {
		b.Run(label+"/sign", func(b *testing.B) { benchSign(b, must(stdwebhook.NewSigner(key, option)), kibibyte) })
		b.Run(label+"/verify", func(b *testing.B) {
			benchVerify(b, verifier(b, key, option), signed(b, key, kibibyte, option), kibibyte, nil)
		})
	}
}

// The most that a request's headers can cost: ten keys, and 20 entries that are
// well formed and wrong. "usual" is one key and one right entry.
func BenchmarkWorstHeader(b *testing.B) {
	for _, c := range []struct {
		label     string
		newSecret func() stdwebhook.Secret
		option    stdwebhook.Option
	}{
		{"v1", stdwebhook.GenerateSecret, stdwebhook.WithScheme(stdwebhook.Standard())},
		{"v2a", stdwebhook.GenerateEd25519, stdwebhook.WithV2a("ep")},
		{"v1a", stdwebhook.GenerateEd25519, stdwebhook.WithV1a()},
	} {
		for _, body := range [][]byte{kibibyte, make([]byte, 4<<20)} {
			keys, name := generate(10, c.newSecret), fmt.Sprintf("%s/%dB/", c.label, len(body))
			b.Run(name+"usual", func(b *testing.B) {
				benchVerify(b, verifier(b, keys[0], c.option), signed(b, keys[0], body, c.option), body, nil)
			})
			b.Run(name+"worst", func(b *testing.B) {
				h := signed(b, c.newSecret(), body, c.option)
				entry := h.Get("webhook-signature")
				h.Set("webhook-signature", strings.Repeat(entry+strings.Repeat(" ", 8192/20-len(entry)), 20))
				benchVerify(b, verifier(b, ringOf(keys...), c.option), h, body, stdwebhook.ErrNoMatch)
			})
		}
	}
}

func BenchmarkVerifyRequest(b *testing.B) {
	bySize(b, func(b *testing.B, body []byte) {
		v, h := verifier(b, testSecret, stdwebhook.WithMaxBody(10<<20)), signed(b, testSecret, body)
		b.ReportAllocs()
		for b.Loop() {
			must(v.VerifyRequest(streamed(h, bytes.NewReader(body))))
		}
	})
}

func TestAllocations(t *testing.T) {
	skipUnderRace(t)
	id := strings.Repeat("a", 256)
	ring := ringOf(rawSecret(testKey), rawSecret(testText))
	for _, scheme := range stdwebhook.Schemes() {
		signer := must(stdwebhook.NewSigner(ring, stdwebhook.WithScheme(scheme)))
		v := must(stdwebhook.NewVerifier(ring, stdwebhook.WithScheme(scheme)))
		h := http.Header{}
		var err error
		assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { err = signer.Sign(h, id, testBody) }), 2.0, scheme)
		require.NoError(t, err)
		assert.Zero(t, testing.AllocsPerRun(100, func() { _, err = v.Verify(h, testBody) }), scheme)
		require.NoError(t, err)
	}
}

func TestManyTenantsStaySmall(t *testing.T) {
	skipUnderRace(t)
	const tenants = 100_000
	h := plainHeader(testID, testTimestamp)
	verifiers := make([]*stdwebhook.Verifier, tenants)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for i := range verifiers {
		verifiers[i] = must(stdwebhook.NewVerifier(must(stdwebhook.ParseSecret(strings.Clone(testText))), atTestNow))
	}
	for _, v := range verifiers {
		for range 3 {
			must(v.Verify(h, testBody))
		}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(verifiers)
	each := (after.HeapAlloc - before.HeapAlloc) / tenants
	t.Logf("%d bytes for each used verifier", each)
	assert.LessOrEqual(t, each, uint64(2048))
}

func TestDescribedHMACSchemesVerifyWithoutAllocating(t *testing.T) {
	skipUnderRace(t)
	id, longURL := strings.Repeat("a", 256), testURL+strings.Repeat("0", 2000)
	timestamps := map[stdwebhook.TimeFormat]string{
		"seconds": testTimestamp, "milliseconds": testTimestamp + "123",
		"rfc3339": "2026-09-21T19:58:20.123456789+05:45", "rfc3339-utc": "2026-09-21T14:13:20.123",
	}
	ring := ringOf(rawSecret(testText), rawSecret(testKey))
	for _, algorithm := range allAlgorithms[:3] {
		for _, encoding := range allEncodings {
			for format, timestamp := range timestamps {
				for _, template := range []string{everyField, "{body}|{url}|{timestamp}|{id}"} {
					spec := specFor(algorithm, template)
					spec.Encoding, spec.TimestampFormat = encoding, format
					spec.SignatureHeaders = []string{"X-First", "X-Absent", "X-Sig"}
					v := spec.verifierOf(t, ring, stdwebhook.WithURL(longURL))
					spec.Signed = strings.Replace(template, "{url}", longURL, 1)
					h := spec.header(id, timestamp, testBody)
					h["X-Sig"], h["X-First"] = h["X-First"], []string{"v1=" + spec.signature("", "", nil)}
					var err error
					allocations := testing.AllocsPerRun(20, func() { _, err = v.Verify(h, testBody) })
					require.NoError(t, err)
					assert.Zero(t, allocations, "%s, %s, %s, %s", algorithm, encoding, format, template)
				}
			}
		}
	}
}
