package main

import (
	"flag"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTypedURLKeepsItsEscapes(t *testing.T) {
	seen := make(chan string, 1)
	base := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.RequestURI })
	for typed, want := range map[string]string{
		"/a%2Fb/é":          "/a%2Fb/%C3%A9",
		"/a%2fb/|^":         "/a%2fb/%7C%5E",
		`/?team=é&f="x"&a=`: "/?team=%C3%A9&f=%22x%22&a=",
	} {
		got := invoke(t, testText, "", "send", base+typed)
		require.Zero(t, got.code, got.err)
		assert.Equal(t, want, <-seen)

		f, err := newForwarder(&terminal{}, addClientFlags(flag.NewFlagSet("", flag.ContinueOnError)), base+typed)
		require.NoError(t, err)
		assert.Equal(t, want, f.target.RequestURI())
	}
}
