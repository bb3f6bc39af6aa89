package providers

import (
	"crypto/sha256"
	"fmt"
)

// unsignedKey returns a key for an event whose id or type is not signed. The body's hash is part of it, so that a
// changed copy of one event cannot stand in for another. It has 73 bytes, and is a stored format.
func unsignedKey(body []byte, parts ...string) string {
	bodyHash := sha256.Sum256(body)
	h := sha256.New()
	h.Write(bodyHash[:])
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part) // A hash never fails.
	}
	return fmt.Sprintf("unsigned:%x", h.Sum(nil))
}
