package capture

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func isSigned(h http.Header) bool { return h.Get("X-Signature") != "" }

// A form is the samples of one reader, each of which has the header X-Signature: v1=a.
type form struct {
	// bodies maps a capture to its body, and refusals maps one to a part of its error.
	bodies, refusals map[string]string
	headers          []string
}

func (f form) test(t *testing.T) {
	want := []string{"v1=a"}
	for text, body := range f.bodies {
		for _, data := range []string{text, "\ufeff\r\n" + text} {
			r, err := Read([]byte(data), isSigned)
			if assert.NoError(t, err, data) {
				assert.Equal(t, body, string(r.Body), data)
				assert.Equal(t, want, r.Header["X-Signature"], data)
			}
		}
	}
	for _, text := range f.headers {
		for _, data := range []string{text, "\ufeff\n" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"} {
			r, err := ReadHeaders([]byte(data))
			assert.NoError(t, err, data)
			assert.Equal(t, want, r.Header["X-Signature"], data)
		}
	}
	for text, cause := range f.refusals {
		_, err := Read([]byte(text), isSigned)
		assert.ErrorContains(t, err, cause, text)
	}
}

// fuzz checks that no input panics, grows, or yields a header that could split a request.
func (f form) fuzz(fuzzer *testing.F) {
	for _, samples := range []map[string]string{f.bodies, f.refusals} {
		for text := range samples {
			fuzzer.Add([]byte(text))
		}
	}
	for _, text := range f.headers {
		fuzzer.Add([]byte(text))
	}
	fuzzer.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := Read(data, isSigned)
		headers, _ := ReadHeaders(data)
		require.LessOrEqual(t, len(whole.Body), 3*len(data))
		require.Empty(t, headers.Body)
		for _, h := range []http.Header{whole.Header, headers.Header} {
			for name, values := range h {
				require.False(t, strings.ContainsAny(name, ": \r\n"), name)
				require.False(t, strings.ContainsAny(strings.Join(values, ""), "\r\n\x00"), values)
			}
		}
	})
}

func read(t *testing.T, text string) Request {
	r, err := Read([]byte(text), isSigned)
	require.NoError(t, err)
	return r
}

func TestNamesHowTheFileWasSaved(t *testing.T) {
	form{refusals: map[string]string{
		"```json\n{}\n```":           "Markdown fence",
		"curl 'a' \\\r -d b":         "CR alone",
		"Headers\rA: b\rPayload\r{}": "CR alone",
		"\xff\xfe{\x00}\x00":         "UTF-16",
	}}.test(t)
}

func TestLimits(t *testing.T) {
	for text, cause := range map[string]string{
		strings.Repeat(" ", MaxBytes+1):                                                       "64 MiB",
		`{"a":[` + strings.Repeat("1,", maxValues):                                            "1,048,576 values",
		"curl " + strings.Repeat("a ", maxValues):                                             "1,048,576 values",
		strings.Repeat("curl a\n", maxRequests+1):                                             "10,000 requests",
		strings.Repeat(`{"rawPath":"/","headers":{}}`, maxRequests+1):                         "10,000 requests",
		strings.Repeat("[", maxDepth+2):                                                       "nested",
		"curl a -H 'a: " + strings.Repeat("b", MaxHeaderBytes) + "'":                          "1 MiB",
		"Headers\n" + strings.Repeat("a: b\n", MaxHeaderBytes/4) + "Payload\n":                "1 MiB",
		"curl -" + strings.Repeat("s", maxSwitches+1):                                         "over 100 options",
		`{"rawPath":"/","headers":{"` + strings.Repeat("a", MaxHeaderBytes/2) + `":[1,2,3]}}`: "1 MiB",
	} {
		_, err := Read([]byte(text), nil)
		assert.ErrorContains(t, err, cause)
	}
}
