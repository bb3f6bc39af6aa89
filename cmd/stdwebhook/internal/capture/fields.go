package capture

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// space is what may surround a capture, with the byte order mark and the no-break space of a web page.
const space = " \t\r\n\ufeff\u00a0"

// The name may be an HTTP/2 pseudo-header, such as :method.
const namePattern = ":?[A-Za-z0-9!#$%&'*+.^_`|~-]+"

var (
	headerName = regexp.MustCompile("^" + namePattern + "$")

	errLargeHeaders = errors.New("the headers are over 1 MiB")
)

// A field is a header as the capture spells it.
type field struct{ name, value string }

// newRequest turns fields into headers. Pseudo-headers and CGI variables supply a method or target that is empty.
func newRequest(method, target string, fields []field) (Request, error) {
	var r Request
	if isCGI(fields) {
		fields, r.Time = fromCGI(fields)
	}
	r.Header = http.Header{}
	pseudo, size := map[string]string{}, 0
	for _, f := range fields {
		if size += len(f.name) + len(f.value); size > MaxHeaderBytes {
			return Request{}, errLargeHeaders
		}
		switch value := strings.TrimSpace(f.value); {
		case !headerName.MatchString(f.name):
			return Request{}, fmt.Errorf("%.32q is not a header name", f.name)
		case strings.ContainsAny(value, "\r\n\x00"):
			return Request{}, fmt.Errorf("the header %.32q has a line break or a NUL in its value", f.name)
		case f.name[0] == ':':
			pseudo[f.name] = value
		default:
			r.Header.Add(f.name, value)
		}
	}
	r.Method, r.URL = cmp.Or(method, pseudo[":method"]), cmp.Or(target, pseudo[":path"])
	if host := cmp.Or(r.Header.Get("Host"), pseudo[":authority"]); host != "" && strings.HasPrefix(r.URL, "/") {
		scheme := "https://"
		if cmp.Or(r.Header.Get("X-Forwarded-Proto"), pseudo[":scheme"]) == "http" {
			scheme = "http://"
		}
		r.URL = scheme + host + r.URL
	}
	return r, nil
}
