package stdwebhook_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func TestSignatureLists(t *testing.T) {
	good, bad := plainHeader(testID, testTimestamp).Get("webhook-signature"), "v1,"+b64(testKey)
	spareBits := good[:len(good)-2] + string(good[len(good)-2]+1) + "="
	fill := strings.NewReplacer("GOOD", good, "BAD", bad)
	v := verifier(t, testSecret)
	for list, want := range map[string]error{
		"BAD GOOD": nil, "GOOD BAD": nil, " BAD   GOOD\t": nil, "BAD, GOOD": nil, "GOOD, BAD,": nil,
		"BAD,GOOD": nil, "BAD,GOOD,BAD": nil, "junk v9,x , GOOD": nil, "BAD\nGOOD": nil,
		"GOOD,,BAD": nil, "BAD,,GOOD": nil, "GOOD,v1,": nil, ",GOOD": nil, "junk,GOOD": nil, "GOOD,BAD,junk": nil,
		"BAD,\tGOOD": nil, "GOOD,v0,x": nil, "GOOD,v9beta,x": nil,
		"GOOD,,junk": stdwebhook.ErrNoMatch, "GOOD,,,": stdwebhook.ErrNoMatch, "GOOD,junk,": stdwebhook.ErrNoMatch,
		"GOOD,v1": stdwebhook.ErrNoMatch, "GOOD,vx,x": stdwebhook.ErrNoMatch,
		"\nGOOD":                            nil,
		strings.Repeat("BAD ", 19) + "GOOD": nil,
		strings.Repeat("x", 8191-len(good)) + " GOOD":     nil,
		"GOOD " + strings.Repeat("BAD ", 20):              stdwebhook.ErrInvalidHeader,
		"GOOD " + strings.Repeat("x ", 20):                stdwebhook.ErrInvalidHeader,
		strings.Repeat("BAD,", 20) + "GOOD":               stdwebhook.ErrInvalidHeader,
		strings.Repeat("BAD\n", 20) + "GOOD":              stdwebhook.ErrInvalidHeader,
		strings.Repeat("x", 8193-len(good)) + "\n" + good: stdwebhook.ErrInvalidHeader,
		" \t":       stdwebhook.ErrMissingHeader,
		"BAD":       stdwebhook.ErrNoMatch,
		"v1,":       stdwebhook.ErrNoMatch,
		"GOOD,junk": stdwebhook.ErrNoMatch, "GOOD,,": stdwebhook.ErrNoMatch, "GOOD=": stdwebhook.ErrNoMatch,
		"xGOOD":  stdwebhook.ErrNoMatch,
		good[3:]: stdwebhook.ErrNoMatch, good[:len(good)-1]: stdwebhook.ErrNoMatch, good[:27]: stdwebhook.ErrNoMatch,
		"V1" + good[2:]: stdwebhook.ErrNoMatch, "v1a" + good[2:]: stdwebhook.ErrNoMatch,
		spareBits:                stdwebhook.ErrNoMatch,
		good[:len(good)-1] + "A": stdwebhook.ErrNoMatch, good[:9] + "\r" + good[9:]: stdwebhook.ErrNoMatch,
	} {
		h := plainHeader(testID, testTimestamp)
		h["Webhook-Signature"] = strings.Split(fill.Replace(list), "\n")
		assert.ErrorIs(t, errOf(v.Verify(h, testBody)), want, "%q", list)
	}
}

func TestTimestamps(t *testing.T) {
	v := verifier(t, testSecret)
	for timestamp, want := range map[string]error{
		"1789999700": nil, "1790000300": nil, "001790000000": nil,
		"1789999699": stdwebhook.ErrTooOld, "0": stdwebhook.ErrTooOld,
		"1790000301": stdwebhook.ErrTooNew, "999999999999": stdwebhook.ErrTooNew,
		"": stdwebhook.ErrMissingHeader,
	} {
		assert.ErrorIs(t, errOf(v.Verify(plainHeader(testID, timestamp), testBody)), want, timestamp)
	}
	for _, timestamp := range []string{
		"+1790000000", "-1", "NaN", "1790000000.0", "1.79e9", "1790000000x", "179000000:", "179000000/", "١٧٩",
		"0001790000000", "18446744075499551616",
	} {
		assert.ErrorIs(t, errOf(v.Verify(plainHeader(testID, timestamp), testBody)), stdwebhook.ErrInvalidHeader,
			timestamp)
	}
	assert.ErrorContains(t, errOf(v.Verify(plainHeader(testID, "1790000000000"), testBody)), "milliseconds")
	assert.ErrorContains(t, errOf(v.Verify(plainHeader(testID, "1789999400"), testBody)), " 600 s behind")
	assert.ErrorContains(t, errOf(v.Verify(plainHeader(testID, "1790000600"), testBody)), " 600 s ahead")
}

func TestHeaderForms(t *testing.T) {
	rename := func(h http.Header, to func(string) string) {
		for name, lines := range h.Clone() {
			delete(h, name)
			h[to(name)] = lines
		}
	}
	toSvix := func(name string) string { return strings.Replace(name, "Webhook", "Svix", 1) }
	for name, c := range map[string]struct {
		change func(http.Header)
		want   error
	}{
		"lower case": {func(h http.Header) { rename(h, strings.ToLower) }, nil},
		"svix names": {func(h http.Header) { rename(h, toSvix); rename(h, strings.ToUpper) }, nil},
		"padded":     {func(h http.Header) { h.Set("webhook-id", "\t"+testID+" \r\n") }, nil},
		"repeated alike": {func(h http.Header) {
			h["Webhook-Id"] = []string{"", testID, " " + testID, ""}
		}, nil},
		"canonical wins": {func(h http.Header) { h["webhook-id"] = []string{"other"} }, nil},
		"own names win":  {func(h http.Header) { h.Set("svix-id", "other") }, nil},
		"two ids":        {func(h http.Header) { h.Add("webhook-id", "other") }, stdwebhook.ErrInvalidHeader},
		"two timestamps": {func(h http.Header) {
			h.Add("webhook-timestamp", "1790000001")
		}, stdwebhook.ErrInvalidHeader},
		"two spellings": {func(h http.Header) {
			rename(h, strings.ToLower)
			h["WEBHOOK-ID"] = []string{"other"}
		}, stdwebhook.ErrInvalidHeader},
		"mixed sets": {func(h http.Header) {
			rename(h, toSvix)
			h.Set("webhook-id", testID)
		}, stdwebhook.ErrMissingHeader},
		"Kelvin sign": {func(h http.Header) {
			h["Webhoo\u212a-Id"] = h["Webhook-Id"]
			h.Del("webhook-id")
		}, stdwebhook.ErrMissingHeader},
		"missing first": {func(h http.Header) {
			h.Set("webhook-timestamp", "NaN")
			h.Del("webhook-signature")
		}, stdwebhook.ErrMissingHeader},
		"challenge": {func(h http.Header) {
			clear(h)
			h.Set("webhook-challenge", "c")
		}, stdwebhook.ErrChallenge},
		"challenge, lower case": {func(h http.Header) {
			h["webhook-challenge"] = []string{"c"}
		}, stdwebhook.ErrChallenge},
		"challenge, upper case": {func(h http.Header) {
			h.Set("webhook-challenge", "c")
			rename(h, strings.ToUpper)
		}, stdwebhook.ErrChallenge},
		"empty challenge": {func(h http.Header) { h.Set("webhook-challenge", " ") }, nil},
	} {
		h := plainHeader(testID, testTimestamp)
		c.change(h)
		assert.ErrorIs(t, errOf(verifier(t, testSecret).Verify(h, testBody)), c.want, name)
	}
	assert.ErrorContains(t, errOf(verifier(t, testSecret).Verify(nil, nil)), "webhook-id")
}

func TestTimestampInsideTheSignatureHeader(t *testing.T) {
	secret, stripe := rawSecret(testText), stdwebhook.WithScheme(stdwebhook.Stripe())
	ts, good, _ := strings.Cut(signed(t, secret, testBody, stripe).Get("Stripe-Signature"), ",")
	for value, want := range map[string]error{
		good + ", " + ts + ",v0=x,":            nil,
		"," + ts + "," + good:                  nil,
		ts + "," + ts + "," + good:             nil,
		ts + strings.Repeat(","+good, 20):      nil,
		ts + strings.Repeat(","+good, 21):      stdwebhook.ErrInvalidHeader,
		ts + ",t=1," + ts + "," + good:         stdwebhook.ErrInvalidHeader,
		good:                                   stdwebhook.ErrMissingHeader,
		"t=," + good:                           stdwebhook.ErrMissingHeader,
		ts:                                     stdwebhook.ErrNoMatch,
		ts + ",v0" + good[2:]:                  stdwebhook.ErrNoMatch,
		ts + ",v1" + strings.ToUpper(good[2:]): stdwebhook.ErrNoMatch,
	} {
		h := http.Header{"Stripe-Signature": {value}}
		assert.ErrorIs(t, errOf(verifier(t, secret, stripe).Verify(h, testBody)), want, value)
	}
}

func TestSeveralSignatureHeaders(t *testing.T) {
	spec := plainSpec{SignatureHeaders: []string{"x-one", "x-two", "x-three"}, Signed: "{body}"}
	v, right, wrong := spec.verifier(t), spec.signature("", "", testBody), spec.signature("", "", nil)
	for _, h := range []http.Header{
		{"X-One": {right}}, {"X-Three": {right}}, {"x-two": {right}}, {"X-One": {wrong}, "X-Two": {wrong, right}},
		{"X-One": {""}, "X-Three": {right}},
	} {
		assert.NoError(t, errOf(v.Verify(h, testBody)), h)
	}
	assert.ErrorIs(t, errOf(v.Verify(http.Header{"X-Four": {right}}, testBody)), stdwebhook.ErrMissingHeader)
	assert.ErrorIs(t, errOf(v.Verify(http.Header{"X-Two": {wrong}}, testBody)), stdwebhook.ErrNoMatch)

	lines := []string{wrong, "not this header's"}
	assert.NoError(t, errOf(v.Verify(http.Header{"X-One": lines[:1], "X-Two": {right}}, testBody)))
	assert.Equal(t, "not this header's", lines[1])

	h := http.Header{"X-Two": {wrong}, "x-three": {wrong}, "X-Other": {"kept"}}
	require.NoError(t, spec.signer(t, spec.secret()).Sign(h, "", testBody))
	assert.Equal(t, http.Header{"X-One": {right}, "X-Other": {"kept"}}, h)
}

func TestAnUnsignedIDStaysOutOfTheMessage(t *testing.T) {
	spec, h := specFor("", "{body}"), http.Header{}
	spec.IDHeader = "X-Id"
	require.NoError(t, spec.signer(t, spec.secret()).Sign(h, testID, testBody))
	assert.Equal(t, testID, h.Get("X-Id"))
	h.Add("X-Id", strings.Repeat("a", 300))
	assert.Equal(t, stdwebhook.Message{Body: testBody, KeyFingerprint: spec.secret().Fingerprint()},
		must(spec.verifier(t).Verify(h, testBody)))
}

func TestLimitsHoldForEveryScheme(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		spec := specFor(algorithm, everyField)
		spec.SignatureHeaders = []string{"X-Sig", "X-More"}
		v, valid := spec.verifier(t), spec.header(testID, testTimestamp, testBody)
		room := 8192 - len(valid.Get("X-Sig"))
		for _, c := range []struct {
			name  string
			lines []string
			want  error
		}{
			{"X-More", []string{strings.Repeat("x,", 19)}, nil},
			{"X-More", []string{strings.Repeat("x,", 19), "x"}, stdwebhook.ErrInvalidHeader},
			{"X-More", []string{strings.Repeat("x", room)}, nil},
			{"X-More", []string{strings.Repeat("x", room), "x"}, stdwebhook.ErrInvalidHeader},
			{"X-Id", []string{testID, " " + testID, ""}, nil},
			{"X-Id", []string{testID, "other"}, stdwebhook.ErrInvalidHeader},
			{"X-Id", []string{strings.Repeat("a", 256)}, stdwebhook.ErrNoMatch},
			{"X-Id", []string{strings.Repeat("a", 257)}, stdwebhook.ErrInvalidHeader},
			{"X-Id", []string{" "}, stdwebhook.ErrMissingHeader},
			{"X-Time", []string{testTimestamp, "1790000001"}, stdwebhook.ErrInvalidHeader},
			{"X-Time", nil, stdwebhook.ErrMissingHeader},
			{"X-Sig", nil, stdwebhook.ErrMissingHeader},
			{"Webhook-Challenge", []string{"only Standard Webhooks has this"}, nil},
		} {
			h := valid.Clone()
			h[c.name] = c.lines
			assert.ErrorIs(t, errOf(v.Verify(h, testBody)), c.want, "%s, %s: %.20q", algorithm, c.name, c.lines)
		}
		small := spec.verifier(t, stdwebhook.WithMaxBody(int64(len(testBody)-1)))
		assert.ErrorIs(t, errOf(small.VerifyRequest(requestTo(testURL, valid, testBody))), stdwebhook.ErrBodyTooLarge)
		assert.Error(t, errOf(v.AnswerChallenge(stdwebhook.NewChallenge())))
	}
}

func TestABadTimestampNamesTheSchemesFormat(t *testing.T) {
	for format, want := range map[stdwebhook.TimeFormat]string{
		stdwebhook.TimeSeconds:      "not 1 to 12 digits",
		stdwebhook.TimeMilliseconds: "not 1 to 15 digits",
		stdwebhook.TimeRFC3339:      "with a zone",
		stdwebhook.TimeRFC3339UTC:   "not a UTC time",
	} {
		v := verifier(t, rawSecret(testKey), stdwebhook.WithScheme(must(stdwebhook.NewScheme(stdwebhook.SchemeSpec{
			SignatureHeaders: []string{"S"}, Signed: "{timestamp}:{body}", TimestampHeader: "T",
			TimestampFormat: format,
		}))))
		for _, timestamp := range []string{"thirteen long", "12345678901234567"} {
			assert.ErrorContains(t, errOf(v.Verify(http.Header{"S": {"00"}, "T": {timestamp}}, nil)), want)
		}
	}
}
