package stdwebhook_test

import (
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func FuzzParseSecret(f *testing.F) {
	for _, c := range loadVectors(f, "testdata/secrets.json") {
		f.Add(c.Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (stdwebhook.Secret, error){stdwebhook.ParseSecret, stdwebhook.ParseRawSecret} {
			secret, err := parse(text)
			if err != nil {
				require.ErrorIs(t, err, stdwebhook.ErrInvalidSecret)
				continue
			}
			assert.Contains(t, text, secret.Reveal(), "nothing inside the key is skipped")
			assert.True(t, secret.Equal(must(parse(secret.Reveal()))))
		}
	})
}

func FuzzParseKeyring(f *testing.F) {
	secrets := loadVectors(f, "testdata/secrets.json")
	for i, c := range secrets[1:] {
		f.Add(secrets[i].Text + []string{" ", ",", "|", "\n", "\r\n"}[i%5] + c.Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (stdwebhook.Keyring, error){stdwebhook.ParseKeyring, stdwebhook.ParseRawKeyring} {
			ring, err := parse(text)
			if err != nil {
				require.ErrorIs(t, err, stdwebhook.ErrInvalidSecret)
				continue
			}
			require.NotEmpty(t, ring.All())
			assert.LessOrEqual(t, len(ring.All()), 10)
			for _, revealed := range revealAll(ring) {
				assert.Contains(t, text, revealed)
			}
		}
	})
}

// fuzzRequests seeds a target with the vectors. Headers are "name:value" lines, and
// which picks a case whose keys and options make the verifier.
func fuzzRequests(f *testing.F, use func(vector) bool, check func(*testing.T, vector, *stdwebhook.Verifier, http.Header, []byte)) {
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
		assert.False(t, slices.ContainsFunc(findings, func(f stdwebhook.Finding) bool { return f.Cause == "" || f.Advice == "" }))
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
		overListLimit := c.Result == "invalid_header" && (strings.Contains(c.Name, "/21-") || c.Name == "list/8193-bytes")
		if c.Result != "invalid_secret" && oneSharedKey(c) && !overListLimit {
			assert.Equal(t, c.Result == "valid", referenceAccepts(c.Scheme, string(must(hex.DecodeString(c.KeyHex))), c.header(true), c.Body, c.Now), c.Name)
		}
	}
}
