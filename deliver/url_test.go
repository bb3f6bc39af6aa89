package deliver_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
)

func originOf(to deliver.Endpoint) string {
	origin, _, _ := strings.Cut(to.URL, "/PRIVATE")
	return origin
}

func TestATypedURLIsSentFaithfully(t *testing.T) {
	client := newClient(t, deliver.Config{Guard: local})
	//nolint:gosec // The echo goes to this test.
	origin := originOf(serve(t, func(w http.ResponseWriter, r *http.Request) { must(io.WriteString(w, r.RequestURI)) }))
	sent := func(typed string) string {
		return client.Send(t.Context(), deliver.Endpoint{URL: origin + typed, Signer: signer}, "msg_1", event).Answer
	}
	for typed, want := range map[string]string{
		"/a%2Fb/é": "/a%2Fb/%C3%A9", "/a%2fb|c^d e": "/a%2fb%7Cc%5Ed%20e", "/%41(é)[1]": "/%41(%C3%A9)[1]",
		"?team=é": "/?team=%C3%A9", `/?f="<x>"&g=%2f`: "/?f=%22%3Cx%3E%22&g=%2f", "/a?": "/a?", "/a#é\u200b": "/a",
		"/?a='|{}'+100%": "/?a='|{}'+100%", "//a/../%E2%80%8B": "//a/../%E2%80%8B", "/%2F\xff?\xff": "/%2F%FF?%FF",
	} {
		assert.Equal(t, want, sent(typed), typed)
	}
	for c := ' '; c <= '~'; c++ {
		if c != '%' {
			assert.Contains(t, sent("/a%2Fb"+string(c)+"c"), "/a%2Fb", string(c))
		}
	}
}

func TestInvisibleCharactersAreNamed(t *testing.T) {
	for _, r := range "\u200b\u200d\u200e\u202e\u2060\ufeff\u00ad\u00a0\u2028\u3164\ufe0f\u0085\t" {
		for _, form := range []string{"https://a.example/%cb", "https://a.example/?%cb", "https://a%c.example"} {
			err := deliver.Guard{}.CheckURL(fmt.Sprintf(form, r))
			assert.ErrorIs(t, err, deliver.ErrRefused)
			assert.ErrorContains(t, err, fmt.Sprintf("invisible character %U", r))
		}
	}
	for _, url := range []string{"\u200bhttps://a.example/", "https://a.example/\u200b"} {
		assert.ErrorContains(t, deliver.Guard{}.CheckURL(url), "U+200B")
	}
}

func TestASignedURLVerifiesAsTyped(t *testing.T) {
	client := newClient(t, deliver.Config{Guard: local})
	signsURL := must(stdwebhook.NewScheme(stdwebhook.SchemeSpec{
		Name: "url", SignatureHeaders: []string{"X-Signature"}, Signed: "{url} {body}",
	}))
	verifiers := make(chan *stdwebhook.Verifier, 1)
	origin := originOf(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := (<-verifiers).VerifyRequest(r); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
		}
	}))
	for _, typed := range []string{"/a%2Fb/é|", "/in?team=%c3%a9&a='|'", `/in?team=é&f="<x>"`} {
		scheme, url := stdwebhook.WithScheme(signsURL), stdwebhook.WithURL(origin+typed)
		verifiers <- must(stdwebhook.NewVerifier(rawSecret, scheme, url))
		to := deliver.Endpoint{URL: origin + typed, Signer: must(stdwebhook.NewSigner(rawSecret, scheme, url))}
		result := client.Send(t.Context(), to, "msg_1", event)
		assert.NoError(t, result.Err, "%s: %s", typed, result.Answer)
	}
}

func TestAcceptIsSentUnlessTheEndpointHasItsOwn(t *testing.T) {
	client := newClient(t, deliver.Config{Guard: local, AllowedHeaders: []string{"accept"}})
	//nolint:gosec // The echo goes to this test.
	to := serve(t, func(w http.ResponseWriter, r *http.Request) { must(fmt.Fprint(w, r.Header["Accept"])) })
	assert.Equal(t, "[*/*]", client.Send(t.Context(), to, "msg_1", event).Answer)
	to.Headers = http.Header{"accept": {"text/plain"}}
	assert.Equal(t, "[text/plain]", client.Send(t.Context(), to, "msg_1", event).Answer)
}
