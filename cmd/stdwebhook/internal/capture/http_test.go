package capture

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var httpForm = form{
	bodies: map[string]string{
		"POST /a HTTP/1.1\r\nX-Signature: v1=a\r\n\r\n b\r\n": " b\r\n",

		"HTTP_PROXY: a\nX-Signature: v1=a\n\nb": `b`,

		"X-Signature: v1=a\n\nHeaders\nPayload\ncurl a": "Headers\nPayload\ncurl a",
	},
	refusals: map[string]string{
		``: `empty`,

		`{"id":1}`: `--headers`,

		`a=b&c=d`: `--headers`,

		`[1]`: `--headers`,
	},
	headers: []string{
		":method: POST\nx-signature: v1=a",
	},
}

func TestHTTP(t *testing.T) { httpForm.test(t) }

func FuzzHTTP(f *testing.F) { httpForm.fuzz(f) }

func TestHTTPKeepsTheTarget(t *testing.T) {
	r := read(t, "PUT /a?b=c HTTP/1.1\nHost: example.com\n\n")
	assert.Equal(t, "PUT https://example.com/a?b=c", r.Method+" "+r.URL)
}
