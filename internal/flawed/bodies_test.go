package flawed

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bodyFlaws are changes to the body before it is hashed. Each has the cases, without their group, that catch it:
// one with a right signature that the flaw misses, and perhaps one with a wrong signature that it accepts.
var bodyFlaws = map[string]struct {
	change          func(string) string
	misses, accepts string
}{
	"body trimmed":              {strings.TrimSpace, "final-newline", "newline-added"},
	"start of the body trimmed": {trimStart, "leading-whitespace", ""},
	"final newline dropped": {
		func(text string) string { return strings.TrimSuffix(text, "\n") }, "final-newline", "newline-added",
	},
	"JSON compacted":            {compact, "crlf-and-spaces", "json-respaced"},
	"JSON parsed and rewritten": {rewrite, "crlf-and-spaces", "json-respaced"},
	"Unicode composed (NFC)":    {compose, "decomposed-unicode", "unicode-normalised"},
	"CRLF turned into LF":       {strings.NewReplacer("\r\n", "\n").Replace, "crlf-and-spaces", "line-ends-changed"},
	"LF turned into CRLF":       {strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace, "final-newline", ""},
}

func hmacOf(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// signs reports whether a signer that gives the body to change writes the signature header of c.
func signs(c vector, change func(string) string) bool {
	secret, body, h := c.Secrets[0].Text, change(string(c.Body)), c.header()
	switch c.Scheme {
	case "stripe":
		mac := hmacOf(secret, fmt.Sprintf("%d.%s", c.Now, body))
		return h["Stripe-Signature"] == fmt.Sprintf("t=%d,v1=%x", c.Now, mac)
	case "github":
		return h["X-Hub-Signature-256"] == "sha256="+hex.EncodeToString(hmacOf(secret, body))
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) == 0 {
		return c.Result != "valid"
	}
	mac := hmacOf(string(key), fmt.Sprintf("%s.%d.%s", c.ID, c.Now, body))
	return h["webhook-signature"] == "v1,"+base64.StdEncoding.EncodeToString(mac)
}

// verifies reports whether a Stripe or GitHub verifier that gives the body to change gets c right.
func verifies(c vector, change func(string) string) bool {
	if c.Scheme == "github" {
		return signs(c, change) == (c.Result == "valid")
	}
	entries := strings.Split(c.header()["Stripe-Signature"], ",")
	sent, _ := strings.CutPrefix(entries[0], "t=")
	want := "v1=" + hex.EncodeToString(hmacOf(c.Secrets[0].Text, sent+"."+change(string(c.Body))))
	return (byAge(fresh)(sent, c.Now) && slices.Contains(entries, want)) == (c.Result == "valid")
}

// requiredText returns the required cases of a scheme that a library with only HMAC and text bodies runs.
func requiredText(t *testing.T, file, scheme string) []vector {
	t.Helper()
	cases := slices.DeleteFunc(loadFile(t, file), func(c vector) bool {
		return c.Level != "required" || c.Scheme != scheme || slices.ContainsFunc(c.Requires, func(need string) bool {
			return need != "raw_key" && need != "non_json_body"
		})
	})
	require.NotEmpty(t, cases)
	return cases
}

func TestChangingTheBodyIsCaught(t *testing.T) {
	var written []string
	for _, f := range bodyFlaws {
		written = append(written, f.misses, f.accepts)
	}
	for _, subject := range []struct {
		file, scheme string
		passes       func(vector, func(string) string) bool
	}{
		{"sign.json", "standard", signs}, {"sign.json", "stripe", signs}, {"sign.json", "github", signs},
		{"verify.json", "stripe", verifies}, {"verify.json", "github", verifies},
	} {
		t.Run(subject.file+"/"+subject.scheme, func(t *testing.T) {
			cases := requiredText(t, subject.file, subject.scheme)
			failures := func(change func(string) string) (names []string) {
				for _, c := range cases {
					if !subject.passes(c, change) {
						names = append(names, path.Base(c.Name))
					}
				}
				return names
			}
			assert.Empty(t, failures(unchanged))
			assert.NotEmpty(t, failures(decompose), "Unicode decomposed (NFD)")
			for name, f := range bodyFlaws {
				failed := failures(f.change)
				assert.Contains(t, failed, f.misses, name)
				if subject.file == "verify.json" && f.accepts != "" {
					assert.Contains(t, failed, f.accepts, name)
				}
				assert.Subset(t, written, failed, "an ordinary case already catches: %s", name)
			}
		})
	}
}
