package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook/internal/layout"
	"github.com/stdwebhook/stdwebhook/providers"
	"github.com/stdwebhook/stdwebhook/receive"
)

func TestEveryProvidersMuxGetsThePing(t *testing.T) {
	event, template := saved(t, `{"a":1}`), saved(t, `{"id":"{{id}}"}`)
	for _, p := range providers.All() {
		sender, receiver := secretsFor(p)
		l := layout.Of(p.Name())
		_, plain := p.EventType(nil, []byte(`{"type":"a"}`))
		if sender == "" || !plain && l.TypeHeader == "" && l.TypePath == "" {
			continue // The tests of package layout show that these have no type.
		}
		var pings atomic.Int32
		mux := &receive.Mux{EventType: p.EventType}
		receive.On(mux, "ping", func(context.Context, struct{}) error { pings.Add(1); return nil })
		url := serve(t, providerMiddleware(p, receiver, mux.ServeHTTP)) + "/"
		runs := [][]string{{"check"}, {"send"}}
		if l.TypeHeader != "" {
			runs = append(runs, []string{"check", "--body", template}, []string{"send", event})
		}
		for _, args := range runs {
			got := invoke(t, sender, "", slices.Concat([]string{args[0], url, "--scheme", p.Name()}, args[1:])...)
			assert.Zero(t, got.code, "%s %s: %s%s", p, args, got.out, got.err)
			assert.NotZero(t, pings.Swap(0), "%s %s", p, args)
		}
	}
}

func TestTypeAndDeliveryHeaders(t *testing.T) {
	seen := make(chan http.Header, 16)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header })
	send := func(stdin string, args ...string) (h http.Header, notes string) {
		got := invoke(t, testText, stdin, append([]string{"send", url, "--scheme", "github"}, args...)...)
		if !assert.Zero(t, got.code, got.err) {
			t.FailNow()
		}
		return <-seen, got.err
	}
	const eventHeader, deliveryHeader = "X-Github-Event", "X-Github-Delivery"

	_, notes := send("")
	assert.NotContains(t, notes, "--header")
	_, notes = send("{}")
	assert.Contains(t, notes, "--header 'X-GitHub-Event: TYPE'")
	h, notes := send("{}", "--header", "x-github-event: push", "--id", "7")
	assert.Equal(t, []string{"push", "7"}, slices.Concat(h[eventHeader], h[deliveryHeader]))
	assert.NotContains(t, notes, "ping")

	captured := saved(t, "X-Hub-Signature-256: sha256=00\nX-GitHub-Delivery: 1\n\n{}")
	h, _ = send("", "--capture", captured)
	assert.Equal(t, []string{"1"}, slices.Concat(h[eventHeader], h[deliveryHeader]), "a capture gains no header")
	h, _ = send("", "--capture", captured, "--id", "2")
	assert.Equal(t, []string{"2"}, h[deliveryHeader])

	invoke(t, testText, "", "check", url, "--scheme", "github")
	ids := map[string]bool{}
	for len(seen) > 0 {
		ids[(<-seen).Get(deliveryHeader)] = true
	}
	assert.Len(t, ids, 8, "each probe has its own delivery id")
}

func TestVerifyReadsGoHeaders(t *testing.T) {
	const signature = "sha256=%x"
	h := http.Header{"X-Hub-Signature-256": {fmt.Sprintf(signature, mac(testText, []byte("{}")))}}
	verify := func() outcome {
		return invoke(t, testText, "{}", "verify", "--scheme", "github", "--headers", saved(t, fmt.Sprint("got: ", h)))
	}
	assert.Zero(t, verify().code)
	h.Add("X-Hub-Signature-256", h.Get("X-Hub-Signature-256"))
	assert.Contains(t, verify().out, "came twice")
}
