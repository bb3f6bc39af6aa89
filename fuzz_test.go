package stdwebhook_test

import (
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

// pastedPublicKeys seeds the parsers with PEM, which the vectors lack.
func pastedPublicKeys() (texts []string) {
	for _, block := range []string{publicPEM(plainEd25519.Public()), publicPEM(plainECDSA.Public())} {
		texts = append(texts, block, strings.ReplaceAll(block, "\n", " "),
			strings.ReplaceAll(strings.TrimSpace(block), "\n", `\n`))
	}
	return texts
}

// checkParsed checks that secret came from text, and that it can be stored and restored.
func checkParsed(t *testing.T, text string, secret stdwebhook.Secret) {
	t.Helper()
	assert.True(t, secret.Equal(restore(t, secret)))
	if strings.Contains(text, secret.Reveal()) {
		return
	}
	// Only a public key in PEM reveals as other text, and it must never become a shared secret.
	assert.Contains(t, text, "-----BEGIN PUBLIC KEY-----", "nothing inside the key is skipped")
	assert.True(t, secret.Equal(must(secret.Public())))
}

// restore applies the rule that Reveal documents.
func restore(t *testing.T, secret stdwebhook.Secret) stdwebhook.Secret {
	t.Helper()
	restored, err := stdwebhook.ParseSecret(secret.Reveal())
	if secret.IsRaw() {
		restored, err = stdwebhook.SecretFromBytes([]byte(secret.Reveal()))
	}
	require.NoError(t, err)
	return restored
}

func FuzzParseSecret(f *testing.F) {
	for _, c := range loadVectors(f, "testdata/secrets.json") {
		f.Add(c.Text)
	}
	for _, text := range pastedPublicKeys() {
		f.Add(text)
	}
	parsers := []func(string) (stdwebhook.Secret, error){stdwebhook.ParseSecret, stdwebhook.ParseRawSecret}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range parsers {
			secret, err := parse(text)
			if err != nil {
				require.ErrorIs(t, err, stdwebhook.ErrInvalidSecret)
				continue
			}
			checkParsed(t, text, secret)
			assert.True(t, secret.Equal(must(parse(secret.Reveal()))))
		}
	})
}

// fuzzKeyLists seeds a target with lists of keys, and checks each key that a parser returns.
func fuzzKeyLists(
	f *testing.F, check func(*testing.T, string, stdwebhook.Secret),
	parsers ...func(string) (stdwebhook.Keyring, error),
) {
	texts := append(pastedPublicKeys(), hex.EncodeToString([]byte(testKey)), b64(string(plainEd25519[32:])),
		b64(string(publicDER(plainECDSA.Public()))))
	for _, text := range texts {
		f.Add(text)
	}
	for _, c := range loadVectors(f, "testdata/secrets.json") {
		texts = append(texts, c.Text)
	}
	for i, text := range texts[1:] {
		f.Add(texts[i] + []string{" ", ",", "|", "\n", "\r\n"}[i%5] + text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range parsers {
			ring, err := parse(text)
			if err != nil {
				require.ErrorIs(t, err, stdwebhook.ErrInvalidSecret)
				continue
			}
			require.NotEmpty(t, ring.All())
			assert.LessOrEqual(t, len(ring.All()), 10)
			for _, key := range ring.All() {
				check(t, text, key.Secret)
			}
		}
	})
}

func FuzzParseKeyring(f *testing.F) {
	fuzzKeyLists(f, checkParsed, stdwebhook.ParseKeyring, stdwebhook.ParseRawKeyring)
}

func FuzzSchemeParseKeys(f *testing.F) {
	var parsers []func(string) (stdwebhook.Keyring, error)
	for _, algorithm := range []stdwebhook.Algorithm{"hmac-sha256", "ed25519", "ecdsa-p256"} {
		for _, format := range []stdwebhook.KeyFormat{"base64", "hex"} {
			spec := specFor(algorithm, "{body}")
			spec.Key = format
			scheme := spec.scheme(f)
			parsers = append(parsers, func(text string) (stdwebhook.Keyring, error) {
				ring, err := scheme.ParseKeys(text)
				if err == nil {
					must(stdwebhook.NewVerifier(ring, stdwebhook.WithScheme(scheme)))
				}
				return ring, err
			})
		}
	}
	fuzzKeyLists(f, func(t *testing.T, _ string, secret stdwebhook.Secret) {
		assert.True(t, secret.Equal(restore(t, secret)))
	}, parsers...)
}

// fuzzRequests seeds a target with the vectors. Headers are "name:value" lines, and
// which picks a case whose keys and options make the verifier.
func fuzzRequests(
	f *testing.F, use func(vector) bool, check func(*testing.T, vector, *stdwebhook.Verifier, http.Header, []byte),
) {
	var cases []vector
	var verifiers []*stdwebhook.Verifier
	for _, c := range loadVectors(f, "testdata/verify.json") {
		if c.Result == "invalid_secret" || len(c.Body) > 1000 || !use(c) {
			continue
		}
		var lines []string
		for _, line := range c.Headers {
			lines = append(lines, line[0]+":"+line[1])
		}
		f.Add(uint(len(cases)), strings.Join(lines, "\n"), c.Body)
		cases, verifiers = append(cases, c), append(verifiers, must(c.verifier()))
	}
	f.Fuzz(func(t *testing.T, which uint, lines string, body []byte) {
		h := http.Header{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ":")
			h.Add(name, value)
		}
		which %= uint(len(cases))
		check(t, cases[which], verifiers[which], h, body)
	})
}

func anyVector(vector) bool { return true }

func FuzzHeaders(f *testing.F) {
	fuzzRequests(f, anyVector, func(t *testing.T, c vector, v *stdwebhook.Verifier, h http.Header, body []byte) {
		msg, err := v.VerifyAt(h, body, time.Unix(c.Now, 0))
		lower := http.Header{}
		for name, lines := range h {
			if !strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
				lower[strings.ToLower(name)] = lines
			}
		}
		assert.Equal(t, err, errOf(v.VerifyAt(lower, body, time.Unix(c.Now, 0))), "the case of names does not matter")
		if err == nil {
			return
		}
		assert.Zero(t, msg)
		assert.False(t, strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' || r > '~' }), err)
		sentinels := 0
		for _, sentinel := range resultErrors {
			if errors.Is(err, sentinel) {
				sentinels++
			}
		}
		assert.Equal(t, 1, sentinels, err)
	})
}

func FuzzDiagnose(f *testing.F) {
	fuzzRequests(f, anyVector, func(t *testing.T, c vector, v *stdwebhook.Verifier, h http.Header, body []byte) {
		now := time.Unix(c.Now, 0)
		findings := v.Diagnose(h, body, now)
		assert.Equal(t, errOf(v.VerifyAt(h, body, now)) == nil, len(findings) == 0)
		isBlank := func(f stdwebhook.Finding) bool { return f.Cause == "" || f.Advice == "" }
		assert.False(t, slices.ContainsFunc(findings, isBlank))
	})
}

func oneSharedKey(c vector) bool { return len(c.Secrets) == 1 && c.EndpointID == nil && !c.V1a }

func FuzzAgainstReference(f *testing.F) {
	fuzzRequests(f, oneSharedKey, func(t *testing.T, c vector, v *stdwebhook.Verifier, h http.Header, body []byte) {
		if errOf(v.VerifyAt(h, body, time.Unix(c.Now, 0))) == nil {
			assert.True(t, referenceAccepts(c.Scheme, string(must(hex.DecodeString(c.KeyHex))), h, body, c.Now))
		}
	})
}

// A reference that accepted everything would make the fuzz target pass too.
func TestReferenceAgreesWithTheVectors(t *testing.T) {
	for _, c := range loadVectors(t, "testdata/verify.json") {
		overListLimit := c.Result == "invalid_header" &&
			(strings.Contains(c.Name, "/21-") || c.Name == "list/8193-bytes")
		if c.Result != "invalid_secret" && oneSharedKey(c) && !overListLimit {
			key := string(must(hex.DecodeString(c.KeyHex)))
			assert.Equal(t, c.Result == "valid", referenceAccepts(c.Scheme, key, c.header(true), c.Body, c.Now), c.Name)
		}
	}
}

// A drawnCase is a spec and a request, in a form that a small mutation keeps nearly valid.
type drawnCase struct {
	choices                           uint16 // This picks the algorithm, the encoding, the format and the headers.
	template                          string // Here "@", "#", "%" and "*" are the id, timestamp, URL and body.
	label, separators, timestampLabel string
	id, timestamp                     string // In the timestamp, "#" is testNow.
	// These are "name:value" lines, where "@" and "#" are as above, "$" is the signature, "^" the label and
	// "~" the timestamp's label.
	lines string
	body  []byte
}

func (c drawnCase) spec() plainSpec {
	fields := strings.NewReplacer("@", "{id}", "#", "{timestamp}", "%", "{url}", "*", "{body}")
	spec := plainSpec{
		Algorithm: allAlgorithms[c.choices%5], Encoding: allEncodings[c.choices/5%3],
		TimestampFormat: allFormats[c.choices/15%4], SignatureHeaders: []string{"A", "B"}[:1+c.choices/60%2],
		Signed: fields.Replace(c.template), IDHeader: "I",
		Label: c.label, Separators: c.separators, TimestampLabel: c.timestampLabel,
	}
	if c.timestampLabel == "" && strings.Contains(spec.Signed, "{timestamp}") {
		spec.TimestampHeader = "T"
	}
	return spec
}

// compare checks that each side accepts what the other verifies or signs, and says how far the case got.
func (c drawnCase) compare(t *testing.T) (outcome string) {
	spec := c.spec()
	if errOf(stdwebhook.NewScheme(stdwebhook.SchemeSpec(spec))) != nil {
		return "bad spec"
	}
	timestamp := strings.ReplaceAll(c.timestamp, "#", testNowAs[spec.TimestampFormat])
	values := strings.NewReplacer("@", c.id, "#", timestamp, "^", c.label, "~", c.timestampLabel,
		"$", spec.signature(c.id, timestamp, c.body))
	h := http.Header{}
	for line := range strings.SplitSeq(c.lines, "\n") {
		if name, value, _ := strings.Cut(line, ":"); name != "" {
			h.Add(name, values.Replace(value))
		}
	}

	if sent := (http.Header{}); spec.Algorithm != stdwebhook.ECDSAP256 && len(c.label+c.timestampLabel) < 4096 &&
		spec.signer(t, spec.secret()).SignAt(sent, c.id, c.body, testNow) == nil {
		_, _, accepted := spec.accepts(sent, c.body, testNow)
		require.True(t, accepted, "the reference refuses what Sign wrote: %q %q", spec.Signed, sent)
	}

	v := spec.verifier(t)
	msg, err := v.Verify(h, c.body)
	id, at, accepted := spec.accepts(h, c.body, testNow)
	require.Equal(t, accepted, err == nil, "%+v\n%q\n%v", spec, h, err)
	if c.choices/120%8 == 0 { // Diagnose is slow, so it sees a sample.
		assert.Equal(t, accepted, len(v.Diagnose(h, c.body, testNow)) == 0)
	}
	if !accepted {
		assert.Zero(t, msg)
		assert.Regexp(t, `^[ -~]+$`, err.Error())
		return "refused"
	}
	assert.Equal(t, id, msg.ID)
	assert.True(t, at.Equal(msg.Timestamp), "%v is not %v", msg.Timestamp, at)
	return "accepted"
}

func drawCase(random *rand.Rand) drawnCase {
	// The first choice is the usual one, and is taken half of the time.
	pick := func(choices ...string) string { return choices[random.IntN(2)*random.IntN(len(choices))] }
	c := drawnCase{
		choices:    uint16(random.UintN(960)), //nolint:gosec // It is small.
		label:      pick("v1=", "", "s", "HMAC ", "t"),
		separators: pick(",", "", " ", ";,", "."),
		id:         pick("msg_1", "", "a.b", "a:", ":a", "2026-09-21T", "é", strings.Repeat("a", 257)),
		timestamp: pick("#", "", "0#", "#0", "#Z", "#.5", "+#", "1790000300", "1790000301", "1789999699999",
			"2026-09-21T15:43:20.25+01:30", "2026-09-21T13:13:20-01:00", "2026-09-21T14:13:20,5Z"),
		body: []byte(pick("{}", "", ".1", "\xff")),
	}
	fields := []string{"*", pick("#", ""), pick("@", ""), pick("", "%")}
	for _, i := range random.Perm(len(fields)) {
		c.template += fields[i] + pick("::", "", "", ".", "0", "Z", "\n")
	}
	list := pick("^$", "$", "^$=", "^x|^$", " ^$ |", "^$$", strings.Repeat("x|", 19)+"^$",
		strings.Repeat("x|", 20)+"^$")
	if strings.Contains(c.template, "#") && random.IntN(2) == 0 {
		c.timestampLabel, list = pick("t=", "t", "v1"), pick("~#|", "", "~#|~#|", "~1|~#|", "~|~#|")+list
	}
	c.lines = pick("A:", "B:", "a:x\nB:", "A:x\nA:") + strings.ReplaceAll(list, "|", (c.separators + ",")[:1]) +
		pick("\nI:@", "", "\nI:@\nI: @", "\nI:@\nI:x", "\nI:@x") + pick("\nT:#", "", "\nT:#\nT:1", "\nT: #\nT:")
	return c
}

func FuzzSpecAgainstReference(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		c := drawCase(random)
		f.Add(c.choices, c.template, c.label, c.separators, c.timestampLabel, c.id, c.timestamp, c.lines, c.body)
	}
	f.Fuzz(func(t *testing.T, choices uint16, template, label, separators, timestampLabel, id, timestamp,
		lines string, body []byte,
	) {
		if len(lines)*len(id+timestamp+label+timestampLabel) > 1<<22 {
			t.Skip("the headers could grow to many megabytes")
		}
		drawnCase{choices, template, label, separators, timestampLabel, id, timestamp, lines, body}.compare(t)
	})
}

// Two verifiers that refused everything would agree too, so this also counts the outcomes.
func TestDrawnSpecsAgreeWithTheReference(t *testing.T) {
	random, outcomes := rand.New(rand.NewPCG(3, 4)), map[string]int{}
	for range 4000 {
		outcomes[drawCase(random).compare(t)]++
	}
	t.Log(outcomes)
	assert.Greater(t, outcomes["accepted"], 400)
	assert.Greater(t, outcomes["refused"], 400)
}
