package wire

import (
	"fmt"
	"strings"
)

// UnsafeInQuery holds the visible ASCII characters that browsers escape in a query, less the valid apostrophe.
const UnsafeInQuery = `"<>`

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
