package guess

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// printedValue matches the start of what a language prints for a parsed body, a byte array or a stream.
const printedValue = `^(?:"?\[object \w+\]|undefined$|<Buffer [0-9a-f]{2}|` + // JavaScript
	`Array$|Array\s+\(|Resource id #\d|` + // PHP
	`None$|\{'[\w-]+': |<(?:coroutine object|bound method|_io\.|QueryDict:)|` + // Python
	`#<[A-Z][\w:]+|\{(?:"[\w-]+"|:\w+) ?=>|` + // Ruby
	`(?:\[B|(?:java|com|org)\.[\w.$]+)@[0-9a-f]+$|(?:System|Microsoft)\.[\w.]+(?:\[\])?$|` + // Java and .NET
	`map\[[\w-]+:|\[123(?: \d+){2})` // Go

// Damage looks for signs that the body lost something that no guess can restore. It proves nothing, so its
// finding is for when no guess matches. It returns nil if there are none.
func Damage(body []byte, budget *Budget) *fault.Finding {
	const fix = "verify the bytes as received, before anything parses them or decodes them to text"
	if regexp.MustCompile(printedValue).Match(bytes.TrimSpace(withoutBOM(head(body)))) {
		return new(likely(causeEncoding, "the body was probably replaced by an object converted to a string, as when "+
			"JavaScript's toString gives [object Object]", fix))
	}
	// Binary data holds these three bytes by chance, but is not valid UTF-8.
	has := func(text string) bool { return budget.Spend(int64(len(body))) && bytes.Contains(body, []byte(text)) }
	if has(`\ufffd`) || has(`\uFFFD`) || has("\ufffd") && utf8.Valid(body) {
		return new(likely(causeEncoding, "the body holds the replacement character U+FFFD, so it was probably decoded "+
			"with the wrong character set, or as UTF-8 one chunk at a time", fix))
	}
	return nil
}
