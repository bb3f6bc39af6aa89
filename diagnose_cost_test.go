package stdwebhook_test

import (
	"bytes"
	"crypto/sha512"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func TestDiagnoseMemoryIsBounded(t *testing.T) {
	skipUnderRace(t)
	v := verifier(t, ringOf(generate(10, stdwebhook.GenerateSecret)...), stdwebhook.WithMaxBody(64<<10))
	for name, body := range map[string][]byte{
		"gzip bomb":   zip(make([]byte, 48<<20)),
		"gzip blocks": hostileBodies(64 << 10)["gzip blocks"],
		"deep nesting": []byte(strings.Repeat("[", 9000) + strings.Repeat("1,", 9000) + "1" +
			strings.Repeat("]", 9000)),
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
	assert.Contains(t, v.Diagnose(signed(t, keys[3], testBody), changed, testNow)[0].Advice,
		"not every guess was tried")
}

func memoryLimit(body []byte) float64 { return float64(64*len(body) + 8<<20) }

func TestDiagnoseKeepsItsMemoryBudget(t *testing.T) {
	skipUnderRace(t)
	bodies := hostileBodies(104 << 10)
	for _, setup := range hostileSetups(t) {
		if strings.HasSuffix(setup.name, "/keys=1/entries=20") {
			continue // It allocates no more than one entry does.
		}
		for name, body := range bodies {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			findings := setup.verifier.Diagnose(setup.header, body, testNow)
			runtime.ReadMemStats(&after)
			assert.Equal(t, stdwebhook.CauseUnknown, findings[0].Cause)
			limit := memoryLimit(body)
			assert.LessOrEqual(t, float64(after.TotalAlloc-before.TotalAlloc), limit, "%s, %s", setup.name, name)
		}
	}
}

// orders returns compact JSON of nearly size bytes, with something for each kind of escape.
func orders(size int) []byte {
	out := []byte(`{"type":"orders.updated","data":[`)
	for i := 0; len(out) < size-400; i++ {
		out = fmt.Appendf(out, `{"id":"ord_%08x","created":%d,"customer":{"name":"Zoë Müller","vip":false},`+
			`"url":"https://shop.example/orders/%d?a=1&b=2","note":"Leave it at the <b>back</b> door",`+
			`"items":[{"sku":"A-%d","quantity":2,"price":19.99}]},`, i*7919, 1790000000+i*37, i, i%977)
	}
	return append(out, `{}]}`...)
}

func TestDiagnoseLargeOrdinaryBodies(t *testing.T) {
	key, v1a := stdwebhook.GenerateEd25519(), stdwebhook.WithV1a()
	check := func(want stdwebhook.Cause, secret stdwebhook.Secret, sent, received []byte) {
		t.Helper()
		assert.Equal(t, only(want), causes(t, verifier(t, secret, v1a), signed(t, secret, sent, v1a), received))
	}
	lastLayout := func(compact []byte) []byte {
		var out bytes.Buffer
		require.NoError(t, json.Indent(&out, compact, "", "  "))
		php := strings.NewReplacer("\n", "\r\n", "/", `\/`, "ë", `\u00eb`, "ü", `\u00fc`)
		return []byte(php.Replace(out.String() + "\n"))
	}
	check(stdwebhook.CauseBodyJSON, key, lastLayout(orders(101<<10)), orders(101<<10))
	check(stdwebhook.CauseBodyJSON, testSecret, lastLayout(orders(1<<20)), orders(1<<20))

	large, tooLarge := orders(512<<10), orders(4<<20)
	check(stdwebhook.CauseBodyGzip, testSecret, large, zip(large))
	skipped := verifier(t, testSecret).Diagnose(signed(t, testSecret, tooLarge), zip(tooLarge), testNow)
	assert.Contains(t, skipped[0].Advice, "too costly to check")
	lines := bytes.ReplaceAll(orders(4e6), []byte("},"), []byte("},\n"))
	check(stdwebhook.CauseBodyWhitespace, testSecret, lines,
		[]byte("\ufeff"+strings.ReplaceAll(string(lines), "\n", "\r\n")+"\r\n"))
}

func TestDiagnoseSaysWhenTheBudgetRanOut(t *testing.T) {
	v, h := verifier(t, testSecret), plainHeader(testID, testTimestamp)
	assert.NotContains(t, v.Diagnose(h, orders(100<<10), testNow)[0].Advice, "not every guess")
	assert.Contains(t, v.Diagnose(h, hostileBodies(1 << 20)["nested"], testNow)[0].Advice, "too costly to check")
}

func TestDiagnoseLargeChangedBodies(t *testing.T) {
	large, medium := string(orders(1<<20)), string(orders(200<<10))
	for _, received := range []string{b64(large), quoted(large), readAsLatin1(large)} {
		assertFinding(t, stdwebhook.CauseBodyEncoding, "^it matches", large, received)
	}
	assertFinding(t, stdwebhook.CauseBodyEncoding, "FFFD", large, strings.Replace(large, "ë", "\ufffd\ufffd", 1))
	assertFinding(t, stdwebhook.CauseBodyForm, "payload", "payload="+url.QueryEscape(medium), medium)
	shopify := strings.NewReplacer("/", `\/`, "<", `\u003c`, ">", `\u003e`, "&", `\u0026`)
	assertFinding(t, stdwebhook.CauseBodyJSON, "slash and HTML", shopify.Replace(medium), medium)
}

func TestDiagnoseKeepsItsMemoryBudgetInADescribedScheme(t *testing.T) {
	skipUnderRace(t)
	bodies := hostileBodies(104 << 10)
	copying := func(url string, body []byte) (string, []byte, error) { return url, bytes.Clone(body), nil }
	for _, algorithm := range allAlgorithms[2:] {
		for _, canonical := range []func(string, []byte) (string, []byte, error){nil, copying} {
			spec := specFor(algorithm, everyField)
			spec.Canonical = canonical
			v, h := spec.verifier(t), spec.header(strings.Repeat("a", 256), testTimestamp, nil)
			for name, body := range bodies {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				findings := v.Diagnose(h, body, testNow)
				runtime.ReadMemStats(&after)
				assert.NotEmpty(t, findings)
				assert.LessOrEqual(t, float64(after.TotalAlloc-before.TotalAlloc), memoryLimit(body),
					"%s, %s, canonical: %t", algorithm, name, canonical != nil)
			}
		}
	}
}

// hostileBodies returns bodies of about size bytes, each costly for some kind of guess.
func hostileBodies(size int) map[string][]byte {
	fill := func(before, unit, after string) []byte {
		return []byte(before + strings.Repeat(unit, (size-len(before)-len(after))/len(unit)) + after)
	}
	const everyEscape, gzipHeader = `"<é/\u00e9"`, "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00"
	random, noise, shuffled := rand.New(rand.NewPCG(1, 2)), make([]byte, size), []byte("[")
	for i := range noise {
		noise[i] = byte(random.IntN(128)) //nolint:gosec // It is under 128.
	}
	for items := []string{`1,`, `[1],`, `{"":1},`, `"\"",`, `"<",`, `[[]],`, `"é/",`}; len(shuffled) < size-32; {
		shuffled = append(shuffled, items[random.IntN(len(items))]...)
	}
	// mix puts units in an order that the processor cannot predict.
	mix := func(before, after string, units ...string) []byte {
		out := []byte(before)
		for len(out) < size-32 {
			out = append(out, units[random.IntN(len(units))]...)
		}
		return append(out, after...)
	}
	return map[string][]byte{
		"base64":       mix("", "", "AAAA", "A\nAAA", "-_ -_", "AA\r\nAA", "\nA\nA\nA\nA"),
		"base64 twice": []byte(b64(b64(strings.Repeat("a\r\nb\n", size*9/16/5)))),
		"base64 gzip":  []byte(b64(string(zip(noise[:size*3/4])))),
		"string":       mix(`"`, `"`, "a", `\n`, `\r\n`, `\u00e9`, "é", `\ud800`),
		"bare string":  mix(`{\"`, "", "a", `\n`, `\"`),
		"Python":       mix("b'", "'", "a", `\n`, `\'`, `\xe9`),
		"Buffer":       mix(`{"type":"Buffer","data":[`, "0]}", "1,", "10,", "123,"),
		"UTF-16":       mix("\xff\xfe", "", "a\x00", "\xe9\x00", "\xac\x20", "\n\x00", "\x3d\xd8\x00\xde"),
		"garbled":      mix("Ã©", "", "a", "Ã©", "ÃŸ", "Åž", "\n"),
		"Windows-1252": mix("\x80", "\n", "a", "\x9f", "\xe9"),
		"form":         mix("a=", "", "a", "%2a", "+", "~", "&", "=", "%", "(", "%zz"),
		"payload":      mix("payload={", "", "a", " ", "~", "*", `"`),
		"rare escapes": mix(`["`, `"]`, "a", "+", "'", "=", "/", "<", `\"`, `","`, "é", "😀", "~", `\u001f`),
		"near U+FFFD":  mix("", "", "a", "\ufffc", `\ufffc`, `\`),
		"deep":         fill(strings.Repeat("[", 9000), "1,", everyEscape+strings.Repeat("]", 9000)),
		"nested":       fill("[[", "1,", everyEscape+"]]"),
		"shuffled":     append(shuffled, everyEscape+"]"...),
		"newlines":     fill("", "\n", ""),
		"line ends":    fill("\ufeff ", "a\r\nb\n", " \r\n"),
		"long lines":   fill("\ufeff ", strings.Repeat("a", 200)+"\r\n\n", " \r\n"),
		"wide spaces":  fill("", "\u2003", ""),
		"non-ASCII":    fill(`["`, "é", `",`+everyEscape+"]"),
		"HTML":         fill(`["`, "<", `",`+everyEscape+"]"),
		"escapes":      fill(`["`, `\ud83d\ude00`, `",`+everyEscape+"]"),
		"gzip bomb":    fill("", string(zip(make([]byte, 4<<20))), ""),
		"gzip members": fill("", string(zip(nil)), ""),
		"gzip noise":   zip(noise),
		"gzip blocks":  fill(gzipHeader, costlyBlocks(), "\x03\x00"+string(make([]byte, 8))),
		"gzip claim":   binary.LittleEndian.AppendUint32(fill(gzipHeader, "\x00", ""), uint32(55*size)), //nolint:gosec
	}
}

// costlyBlocks returns eight empty deflate blocks, whose long codes make a decoder build large tables.
func costlyBlocks() string {
	var out []byte
	count := 0
	put := func(value, bits int) {
		for i := range bits {
			if count%8 == 0 {
				out = append(out, 0)
			}
			out[count/8] |= byte(value>>i&1) << (count % 8)
			count++
		}
	}
	// Each length from 0 to 15 has a code of four bits, which is that length written high bit first.
	lengths := slices.Concat(bytes.Repeat([]byte{10}, 255), []byte{11, 1, 2, 12, 13, 14, 15, 15}, []byte{1})
	for range 8 {
		put(2<<1, 3)
		put(len(lengths)-1-257, 5)
		put(0, 5)
		put(15, 4)
		put(0, 9)
		for range 16 {
			put(4, 3)
		}
		for _, length := range lengths {
			for bit := 3; bit >= 0; bit-- {
				put(int(length>>bit), 1)
			}
		}
		put(0, 1)
	}
	return string(out)
}

// A hostileSetup is a verifier with no limit on the body, and headers that no guess matches.
type hostileSetup struct {
	name     string
	verifier *stdwebhook.Verifier
	header   http.Header
}

func hostileSetups(t testing.TB) (setups []hostileSetup) {
	for _, label := range []string{"v1", "v1a", "v2a"} {
		for _, shape := range [][2]int{{1, 1}, {1, 20}, {10, 20}} {
			newSecret, size, entries := stdwebhook.GenerateEd25519, 64, []string{}
			opts := []stdwebhook.VerifierOption{stdwebhook.WithMaxBody(1 << 40)}
			switch label {
			case "v1":
				newSecret, size = stdwebhook.GenerateSecret, 32
			case "v1a":
				opts = append(opts, stdwebhook.WithV1a())
			case "v2a":
				opts = append(opts, stdwebhook.WithV2a("ep"))
			}
			for i := range shape[1] {
				signature := sha512.Sum512(fmt.Append(nil, i))
				signature[63] = 0 // Ed25519 would refuse a large scalar before the costly part.
				entries = append(entries, label+","+b64(string(signature[:size])))
			}
			h := plainHeader(testID, testTimestamp)
			h.Set("Webhook-Signature", strings.Join(entries, " "))
			name := fmt.Sprintf("%s/keys=%d/entries=%d", label, shape[0], shape[1])
			v := verifier(t, ringOf(generate(shape[0], newSecret)...), opts...)
			setups = append(setups, hostileSetup{name, v, h})
		}
	}
	return setups
}

// BenchmarkDiagnoseWorst reports Diagnose's time as a multiple of verifying 4 MiB under one HMAC key,
// which should be about 60, and how much of that is the request's own Verify. The two take turns, so
// that a busy machine slows both. There are over 1,000 cases; use -benchtime=3x.
func BenchmarkDiagnoseWorst(b *testing.B) {
	reference := make([]byte, 4<<20)
	v, h := verifier(b, testSecret), signed(b, testSecret, reference)
	for _, size := range []int{100 << 10, 400 << 10, 1 << 20, 4 << 20} {
		bodies := hostileBodies(size)
		for _, setup := range hostileSetups(b) {
			for _, name := range slices.Sorted(maps.Keys(bodies)) {
				b.Run(fmt.Sprintf("%dKiB/%s/%s", size>>10, setup.name, name), func(b *testing.B) {
					var unit, own, diagnose time.Duration
					for b.Loop() {
						unit += timeOf(func() {
							for range 16 {
								must(v.Verify(h, reference))
							}
						}) / 16
						own += timeOf(func() { _, _ = setup.verifier.Verify(setup.header, bodies[name]) })
						diagnose += timeOf(func() { setup.verifier.Diagnose(setup.header, bodies[name], testNow) })
					}
					b.ReportMetric(float64(diagnose)/float64(unit), "diagnose/4MiB")
					b.ReportMetric(float64(own)/float64(unit), "verify/4MiB")
				})
			}
		}
	}
}

func timeOf(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}
