package stdwebhook_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

// streamed returns a request of unknown length.
func streamed(h http.Header, body io.Reader) *http.Request {
	return &http.Request{Header: h, Body: io.NopCloser(body), ContentLength: -1}
}

func TestVerifyRequestOverHTTP(t *testing.T) {
	v := verifier(t, testSecret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		msg, err := v.VerifyRequest(r)
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(msg.Body, must(io.ReadAll(r.Body))))
		assert.NoError(t, r.Body.Close())
		must(w.Write(msg.Body))
	}))
	defer server.Close()
	for _, size := range []int{0, 1, 32<<10 - 1, 32 << 10, 32<<10 + 1, 4 << 20} {
		body := bytes.Repeat([]byte{0, 0xff, '\n'}, size)[:size]
		for _, reader := range []io.Reader{bytes.NewReader(body), io.MultiReader(bytes.NewReader(body))} {
			req := must(http.NewRequest(http.MethodPut, server.URL, reader))
			req.Header = signed(t, testSecret, body)
			resp := must(server.Client().Do(req))
			assert.True(t, bytes.Equal(body, must(io.ReadAll(resp.Body))), size)
			require.NoError(t, resp.Body.Close())
		}
	}
}

func TestVerifyRequestChecksHeadersBeforeReading(t *testing.T) {
	v, body := verifier(t, testSecret), bytes.NewReader(testBody)
	assert.ErrorIs(t, errOf(v.VerifyRequest(streamed(nil, body))), stdwebhook.ErrMissingHeader)
	assert.ErrorIs(t, errOf(v.VerifyRequest(streamed(plainHeader(testID, "1"), body))), stdwebhook.ErrTooOld)
	declared := streamed(plainHeader(testID, testTimestamp), body)
	declared.ContentLength = 4<<20 + 1
	assert.ErrorIs(t, errOf(v.VerifyRequest(declared)), stdwebhook.ErrBodyTooLarge)
	assert.Equal(t, len(testBody), body.Len())

	assert.ErrorIs(t, errOf(v.VerifyRequest(nil)), stdwebhook.ErrMissingHeader)
	assert.NoError(t, errOf(v.VerifyRequest(&http.Request{Header: signed(t, testSecret, nil)})))
}

func TestVerifyRequestStopsAtTheLimit(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), 10_000)
	h := signed(t, testSecret, body)
	for _, limit := range []int{1, 32<<10 - 1, 32 << 10, len(body) - 1} {
		source := bytes.NewReader(body)
		r := streamed(h, source)
		limited := verifier(t, testSecret, stdwebhook.WithMaxBody(int64(limit)))
		assert.ErrorIs(t, errOf(limited.VerifyRequest(r)), stdwebhook.ErrBodyTooLarge)
		assert.Equal(t, limit+1, len(body)-source.Len())
		unlimited := verifier(t, testSecret, stdwebhook.WithMaxBody(math.MaxInt64))
		assert.NoError(t, errOf(unlimited.VerifyRequest(r)), "the body is still whole")
	}
	r := streamed(h, http.MaxBytesReader(nil, io.NopCloser(bytes.NewReader(body)), 10))
	assert.ErrorIs(t, errOf(verifier(t, testSecret).VerifyRequest(r)), stdwebhook.ErrBodyTooLarge)
}

func TestVerifyRequestReportsABrokenBody(t *testing.T) {
	r := streamed(plainHeader(testID, testTimestamp),
		io.MultiReader(bytes.NewReader(testBody), iotest.ErrReader(io.ErrUnexpectedEOF)))
	assert.ErrorIs(t, errOf(verifier(t, testSecret).VerifyRequest(r)), io.ErrUnexpectedEOF)
	again, err := io.ReadAll(r.Body)
	assert.Equal(t, testBody, again)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAReadErrorCountsEvenIfReadingCouldGoOn(t *testing.T) {
	for _, size := range []int{100, 32 << 10, 40 << 10} { // The first 32 KiB are read into a reused buffer.
		failsOnce := iotest.TimeoutReader(iotest.OneByteReader(strings.NewReader("ab")))
		body := iotest.DataErrReader(io.MultiReader(bytes.NewReader(make([]byte, size-1)), failsOnce))
		_, err := verifier(t, testSecret).VerifyRequest(streamed(plainHeader(testID, testTimestamp), body))
		assert.ErrorIs(t, err, iotest.ErrTimeout, size)
	}
}

func TestMessageBodyOutlivesLaterRequests(t *testing.T) {
	v, h := verifier(t, testSecret), plainHeader(testID, testTimestamp)
	msg := must(v.VerifyRequest(streamed(h, bytes.NewReader(testBody))))
	forged := streamed(h, bytes.NewReader([]byte("another body")))
	assert.ErrorIs(t, errOf(v.VerifyRequest(forged)), stdwebhook.ErrNoMatch)
	assert.Equal(t, "another body", string(must(io.ReadAll(forged.Body))))
	assert.Equal(t, testBody, msg.Body)
}

func TestContentLengthDoesNotSizeTheBuffer(t *testing.T) {
	v, r := verifier(t, testSecret), streamed(plainHeader(testID, testTimestamp), bytes.NewReader(testBody))
	r.ContentLength = 4 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.NoError(t, errOf(v.VerifyRequest(r)))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<10))
}

func TestVerifyRequestTellsABodyAlreadyRead(t *testing.T) {
	for name, c := range map[string]struct {
		left        string
		declared    int64
		alreadyRead bool
	}{
		"all read":                 {"", 1, true},
		"all read, unknown length": {"", -1, true},
		"partly read":              {"}", 2, true},
		"forged and empty":         {"", 0, false},
		"forged":                   {"{}", 2, false},
		"forged, unknown length":   {"{}", -1, false},
	} {
		r := streamed(plainHeader(testID, testTimestamp), bytes.NewReader([]byte(c.left)))
		r.ContentLength = c.declared
		err := errOf(verifier(t, testSecret).VerifyRequest(r))
		assert.ErrorIs(t, err, stdwebhook.ErrNoMatch, name)
		assert.Equal(t, c.alreadyRead, errors.Is(err, io.ErrUnexpectedEOF), name)

		r.Header.Set(stdwebhook.HeaderSignature, "v1,short")
		assert.NotErrorIs(t, errOf(verifier(t, testSecret).VerifyRequest(r)), io.ErrUnexpectedEOF, name)
	}
}

func TestASchemeThatSignsTheURLNeedsAWholeOne(t *testing.T) {
	spec := specFor("", "{url}{body}")
	with := stdwebhook.WithScheme(spec.scheme(t))
	assert.ErrorContains(t, errOf(stdwebhook.NewVerifier(spec.secret(), with)), "WithURL")
	assert.ErrorContains(t, errOf(stdwebhook.NewSigner(spec.secret(), with)), "WithURL")
	for _, url := range []string{
		"", "/hook?token=hidden", "example.com/hook", "ftp://example.com", "https://", "http://a b",
	} {
		_, err := stdwebhook.NewVerifier(spec.secret(), with, stdwebhook.WithURL(url))
		require.ErrorContains(t, err, "URL", url)
		assert.NotContains(t, err.Error(), "hidden")
	}
	h := spec.header("", "", testBody)
	for _, url := range []string{testURL + "\r\n", ` "` + testURL + `"`} {
		assert.NoError(t, errOf(verifier(t, spec.secret(), stdwebhook.WithURL(url), with).Verify(h, testBody)), url)
	}
}

func TestTheURLNeverComesFromTheRequest(t *testing.T) {
	spec := specFor("", "{url}{body}")
	h := spec.header("", "", testBody)
	assert.NoError(t, errOf(spec.verifier(t).VerifyRequest(requestTo("http://proxy.test/in?tenant=1", h, testBody))))

	h.Set("X-Forwarded-Host", "example.com")
	for _, url := range []string{
		"https://example.org/hook?tenant=1", "http://example.com/hook?tenant=1", "https://example.com/hook/?tenant=1",
		"https://example.com:443/hook?tenant=1", "https://EXAMPLE.com/hook?tenant=1",
	} {
		_, err := spec.verifier(t, stdwebhook.WithURL(url)).VerifyRequest(requestTo(testURL, h, testBody))
		assert.ErrorIs(t, err, stdwebhook.ErrNoMatch, url)
		assert.ErrorContains(t, err, "URL", url)
	}
}

func TestVerifyRequestChecksTheQuery(t *testing.T) {
	withURL, without := specFor("", "{url}{body}"), specFor("", "{body}")
	for _, query := range []string{"", "?", "?tenant=2", "?tenant=1&admin=1", "?tenant=1&", "?tenant=%31"} {
		r := requestTo("/hook"+query, withURL.header("", "", testBody), testBody)
		_, err := withURL.verifier(t).VerifyRequest(r)
		assert.ErrorIs(t, err, stdwebhook.ErrNoMatch, query)
		assert.ErrorContains(t, err, "query", query)
		_, err = without.verifier(t).VerifyRequest(requestTo("/hook"+query, without.header("", "", testBody), testBody))
		assert.NoError(t, err, "a scheme that signs no URL ignores it")
	}

	const bare = "https://example.com/hook"
	v, h := withURL.verifier(t, stdwebhook.WithURL(bare)), specFor("", bare+"{body}").header("", "", testBody)
	assert.NoError(t, errOf(v.VerifyRequest(requestTo(bare, h, testBody))))
	assert.ErrorIs(t, errOf(v.VerifyRequest(requestTo(bare+"?admin=1", h, testBody))), stdwebhook.ErrNoMatch)
}

func TestCanonical(t *testing.T) {
	spec, calls := specFor("", "{timestamp}.{url}{body}"), 0
	spec.EventID = func([]byte) string { panic("Verify never needs the event id") }
	spec.Canonical = func(url string, body []byte) (string, []byte, error) {
		if calls++; len(body) == 0 {
			return url, body, errors.New("the form is empty")
		}
		return strings.ToUpper(url), bytes.ToUpper(body), nil
	}
	plain := specFor("", "{timestamp}."+strings.ToUpper(testURL)+"{body}")
	h := plain.header("", testTimestamp, bytes.ToUpper(testBody))
	v := spec.verifierOf(t, ringOf(rawSecret(testText), spec.secret()))

	assert.Equal(t, testBody, must(v.VerifyRequest(requestTo(testURL, h, testBody))).Body, "the body as received")
	assert.Equal(t, 1, calls, "once for all keys")
	assert.ErrorIs(t, errOf(v.Verify(plain.header("", "1", testBody), testBody)), stdwebhook.ErrTooOld)
	assert.Equal(t, 1, calls, "not before the headers pass")
	assert.ErrorIs(t, errOf(v.Verify(spec.header("", testTimestamp, testBody), testBody)), stdwebhook.ErrNoMatch)

	_, err := v.Verify(spec.header("", testTimestamp, nil), nil)
	assert.ErrorIs(t, err, stdwebhook.ErrNoMatch)
	assert.ErrorContains(t, err, "the form is empty")
	assert.Contains(t, v.Diagnose(h, nil, testNow)[0].Advice, "the form is empty")

	signer, sent := spec.signer(t, spec.secret()), http.Header{}
	assert.ErrorContains(t, signer.SignAt(sent, "", nil, testNow), "the form is empty")
	assert.Empty(t, sent)
	require.NoError(t, signer.SignAt(sent, "", testBody, testNow))
	assert.Equal(t, h, sent)
}

func TestCanonicalSeesOnlyASignedURL(t *testing.T) {
	scheme := must(stdwebhook.NewScheme(stdwebhook.SchemeSpec{
		SignatureHeaders: []string{"S"}, Signed: "{body}",
		Canonical: func(url string, body []byte) (string, []byte, error) {
			return "", nil, errors.New("saw [" + url + "] \"and\" " + string(body))
		},
	}))
	v := verifier(t, rawSecret(testKey), stdwebhook.WithScheme(scheme), stdwebhook.WithURL("https://example.com/"))
	err := errOf(v.Verify(http.Header{"S": {"00"}}, []byte("\x1b\n")))
	assert.EqualError(t, err, `stdwebhook: no matching signature: saw [] "and" \x1b\n`)
	assert.ErrorContains(t, errOf(stdwebhook.NewSigner(testSecret, stdwebhook.WithURL("https://a.example/?b c"))),
		"space")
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

func TestOnlyASchemeThatSignsPOSTBlamesTheMethod(t *testing.T) {
	for _, signed := range []string{"POST{url}{body}", "{url}{body}"} {
		scheme := must(stdwebhook.NewScheme(stdwebhook.SchemeSpec{SignatureHeaders: []string{"Sig"}, Signed: signed}))
		v := must(stdwebhook.NewVerifier(must(stdwebhook.SecretFromBytes([]byte("a key of enough bytes"))),
			stdwebhook.WithScheme(scheme), stdwebhook.WithURL("https://example.com/in")))
		for _, method := range []string{http.MethodPost, http.MethodPut} {
			r := httptest.NewRequest(method, "/in", strings.NewReader("{}"))
			r.Header.Set("Sig", strings.Repeat("0", 64))
			_, err := v.VerifyRequest(r)
			require.ErrorIs(t, err, stdwebhook.ErrNoMatch)
			assert.Equal(t, method != http.MethodPost && signed[0] == 'P', strings.Contains(err.Error(), "not a POST"))
		}
	}
}
