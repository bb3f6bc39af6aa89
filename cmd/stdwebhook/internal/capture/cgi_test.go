package capture

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

var cgiForm = form{
	bodies: map[string]string{
		"HTTP_X_SIGNATURE: v1=a\n\nb": `b`,

		"HTTP_X_SIGNATURE=v1=a\r\n\r\nb\n": "b\n",
	},
	headers: []string{
		"PATH=/a:/b\nmore\nHTTP_X_SIGNATURE=v1=a",
		"declare -x HOME=\"/a\"\ndeclare -x OLDPWD\ndeclare -x HTTP_X_SIGNATURE=\"v1=a\"",
		"export HTTP_X_SIGNATURE='v1=a'",
		"PORT=80\nHTTP_X_SIGNATURE=\"v1=a\"",
		`{"HTTP_X_SIGNATURE":"v1=a","argv":[[]]}`,
		`{'wsgi.input': <_io.Reader name=<a>>, 'wsgi.version': (1, 0), 'HTTP_X_SIGNATURE': 'v1=a'}`,
	},
}

func TestCGI(t *testing.T) { cgiForm.test(t) }

func FuzzCGI(f *testing.F) { cgiForm.fuzz(f) }

func TestCGIDropsOtherVariables(t *testing.T) {
	r := read(t, "DB_PASSWORD=a\nCONTENT_TYPE=b\nHTTP_CONTENT_TYPE=b\nREQUEST_URI=/c\nREQUEST_TIME=1790000000\n")
	assert.Equal(t, http.Header{"Content-Type": {"b"}}, r.Header)
	assert.Equal(t, "/c", r.URL)
	assert.EqualValues(t, 1790000000, r.Time.Unix())
}

func TestCGIKeepsTheSendersQuotes(t *testing.T) {
	assert.Equal(t, `"v1=a"`, read(t, "HTTP_X_SIGNATURE=\"v1=a\"\nHTTP_HOST=a\n").Header.Get("X-Signature"))
}
