package flawed

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var tenDigits, signatureText = regexp.MustCompile(`^\d{10}`), regexp.MustCompile(`[A-Za-z0-9+/]{8,}=*`)

// moved returns the case as if sent shift seconds later, as the tests in testdata/runners do for a library that
// reads the system clock.
func moved(t *testing.T, c vector, shift int64) vector {
	t.Helper()
	h := c.header()
	sent := h["webhook-timestamp"]
	later := tenDigits.ReplaceAllStringFunc(sent, func(digits string) string {
		seconds, err := strconv.ParseInt(digits, 10, 64)
		require.NoError(t, err)
		return strconv.FormatInt(seconds+shift, 10)
	})
	with := signedWith{c.Secrets[0].Text, h["webhook-id"], c.Body}
	if c.SignedWith != nil {
		with = *c.SignedWith
	}
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(with.Secret, "whsec_")) // A bad one is empty.
	sign := func(timestamp string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write(append([]byte(with.ID+"."+timestamp+"."), with.Body...))
		return mac.Sum(nil)
	}
	before, after, encode := sign(sent), sign(later), base64.StdEncoding.EncodeToString
	list := signatureText.ReplaceAllStringFunc(h["webhook-signature"], func(text string) string {
		if text == strings.ToLower(encode(before)) {
			return strings.ToLower(encode(after))
		}
		signature, err := base64.StdEncoding.DecodeString(text)
		require.NoError(t, err, c.Name)
		subtle.XORBytes(signature, signature, before)
		subtle.XORBytes(signature, signature, after)
		return encode(signature)
	})
	c.Headers = [][2]string{{"webhook-id", h["webhook-id"]}, {"webhook-timestamp", later}, {"webhook-signature", list}}
	c.Now += shift
	return c
}

func TestMovedCasesMissOnlyTwoFlaws(t *testing.T) {
	for _, shift := range []int64{1, 8_000_000, 100_000_000, -50_000_000} {
		cases := load(t)
		for i, c := range cases {
			cases[i] = moved(t, c, shift)
		}
		assert.Empty(t, plain().failures(cases), shift)
		var missed []string
		for name, plant := range allFlaws() {
			v := plain()
			plant(&v)
			if len(v.failures(cases)) == 0 {
				missed = append(missed, name)
			}
		}
		assert.ElementsMatch(t, []string{"comparison ends at NUL", "absolute age overflows"}, missed, shift)
	}
}
