package wire

import (
	"fmt"
	"net/url"
	"strings"
)

// UnsafeInQuery holds the visible ASCII characters that browsers escape in a query, less the valid apostrophe.
const UnsafeInQuery = `"<>`

// unsafeInPath must all be escaped, or net/url would drop the escapes that the path already has.
const unsafeInPath = UnsafeInQuery + "\\^`{|}"

// EscapeURL prepares a URL that a person typed to be sent. It escapes what HTTP does not allow, and keeps every escape.
func EscapeURL(u *url.URL) {
	u.RawPath, u.RawQuery = Escape(u.RawPath, unsafeInPath), Escape(u.RawQuery, UnsafeInQuery)
}

// Escape percent-encodes the bytes that are in unsafe or are not visible ASCII. Escapes stay as they are written.
func Escape(text, unsafe string) string {
	var escaped []byte
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte(unsafe, b) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
