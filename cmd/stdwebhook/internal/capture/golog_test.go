package capture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goForm = form{
	refusals: map[string]string{
		`map[X-Signature:[v1=a]]`:                                     `headers alone`,
		`headers: http.Header{"X-Signature":[]string{"v1=a"}}`:        `headers alone`,
		`{"level":"INFO","msg":"a","r":{"h":{"X-Signature":["v1"]}}}`: `headers alone`,
		`{"request":{"h":{"X-Signature":["v1"]}}}`:                    `if it is the body alone`,
	},
	bodies: map[string]string{"X-Signature: v1=a\n\nmap[X-Signature:[b]]": "map[X-Signature:[b]]"},
	headers: []string{
		`map[A:[] X-Signature:[v1=a]]`,
		`h=map[X-Signature:[v1=a]]`,
		"map[A:[b]\n  X-Signature:[v1=a]]",
		`map[string][]string{"A":[]string(nil), "B":[]string{}, "X-Signature":[]string{"v1=a"}}`,
		"X-Signature: v1=a\nX-Debug: map[X-Signature:[b]]",
	},
}

func TestGo(t *testing.T) { goForm.test(t) }

func FuzzGo(f *testing.F) { goForm.fuzz(f) }

func TestHeadersAsGoPrintsThem(t *testing.T) {
	h := http.Header{
		"Forwarded": {`for="[::1]:80"`}, "User-Agent": {`A b/1 (é; {c}) <d> \n`}, "X-Empty": {""}, "X-Ip": {"[::1]"},
		"X-Shopify-Hmac-Sha256": {"a+/b=="},
	}
	others := []any{"query", url.Values{"a": {"b]"}}, "response", http.Header{"Content-Type": {"text/plain"}}}
	var texts []string
	record := func(write func(*bytes.Buffer)) {
		var b bytes.Buffer
		write(&b)
		texts = append(texts, b.String())
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%q"} {
		printed := fmt.Sprintf(verb, h)
		texts = append(texts, printed, "headers: "+printed, fmt.Sprintf(verb, struct{ Header http.Header }{h}))
		for _, flags := range []int{log.LstdFlags, log.Lshortfile, log.Ltime} {
			record(func(b *bytes.Buffer) {
				l := log.New(b, "[app] ", flags|log.Lmsgprefix)
				l.Print("listening on :8080")
				l.Printf("got %s from [::1]", printed)
				l.Print("done {")
			})
		}
		record(func(b *bytes.Buffer) { slog.New(slog.NewTextHandler(b, nil)).Info("got " + printed) })
		record(func(b *bytes.Buffer) { slog.New(slog.NewJSONHandler(b, nil)).Info("got " + printed) })
	}
	texts = append(texts, fmt.Sprintf("%+v", &http.Request{Method: http.MethodPost, Header: h}))
	for _, write := range []func(*slog.Logger){
		func(l *slog.Logger) { l.Info("got", "headers", h) },
		func(l *slog.Logger) { l.With(others...).Info("got", "h", h, "n", 1) },
		func(l *slog.Logger) { l.WithGroup("http").Info("got", slog.Group("req", "header", h)) },
		func(l *slog.Logger) { l.Info("started"); l.Info("got", "headers", h); l.Info("done", "n", 1) },
	} {
		record(func(b *bytes.Buffer) { write(slog.New(slog.NewTextHandler(b, nil))) })
		record(func(b *bytes.Buffer) { write(slog.New(slog.NewJSONHandler(b, nil))) })
	}
	record(func(b *bytes.Buffer) { require.NoError(t, json.Indent(b, []byte(texts[len(texts)-3]), "", "  ")) })
	for _, text := range texts {
		r, err := ReadHeaders([]byte(text))
		assert.NoError(t, err, text)
		assert.Equal(t, h, r.Header, text)
		assert.Empty(t, r.Notes, text)
	}
}

func TestAmbiguousGoHeaders(t *testing.T) {
	for text, cause := range map[string]string{
		`map[A:[b] X-Signature:[v1=`:                                     "cut short",
		`time=1 h="map[A:[b] X-Signature:[v1=`:                           "cut short",
		`http.Header{"X-Signature":[]string{"v1=a"`:                      "cut short",
		`map[A:[b[] X-Signature:[v1=a]]`:                                 "bracket",
		`map[X-Signature:[v1=a]]]`:                                       "bracket",
		`map[A:[b]c] X-Signature:[v1=a]]`:                                "bracket",
		`map[A:[b]] X-Signature:[v1=a]]`:                                 "bracket",
		`map[A:[b] X-Signature:[c] X-Signature:[v1=a]]`:                  `"X-Signature" twice`,
		"map[X-Signature:[v1=\na]]":                                      "line break",
		"map[X-Signature:[a]]\nmap[X-Signature:[b]]":                     "2 requests",
		`{"msg":"","a":{"X-Signature":["a"]},"b":{"X-Signature":["b"]}}`: "2 requests",
	} {
		_, err := ReadHeaders([]byte(text))
		assert.ErrorContains(t, err, cause, text)
	}

	twice := http.Header{"X-Signature": {"a", "b"}}
	r, err := ReadHeaders(fmt.Appendf(nil, "%#v", twice))
	require.NoError(t, err)
	assert.Equal(t, Request{Header: twice}, r)
	r, err = ReadHeaders(fmt.Append(nil, twice))
	require.NoError(t, err)
	assert.Equal(t, []string{"a b"}, r.Header["X-Signature"])
	assert.Contains(t, fmt.Sprint(r.Notes), "came twice")
}
