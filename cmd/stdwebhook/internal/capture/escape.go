package capture

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errSurrogate     = errors.New("it has an escape that is no character, such as half of a surrogate pair")
	errUnknownEscape = errors.New("it has a backslash that starts no known escape")
)

// unescape appends the escape that starts text, after its backslash, and returns the text that follows. It knows
// the escapes of JSON, Node, Python and bash. \xNN is a byte if hexIsByte is set, and otherwise a character.
func unescape(out []byte, text string, hexIsByte bool) (_ []byte, rest string, err error) {
	if text == "" {
		return out, "", errUnknownEscape
	}
	if i := strings.IndexByte("abeEfnrtv\\'\"`/?", text[0]); i >= 0 {
		return append(out, "\a\b\x1b\x1b\f\n\r\t\v\\'\"`/?"[i]), text[1:], nil
	}
	if code, rest, ok := digits(text, 8, 3); ok {
		return append(out, byte(code&0xff)), rest, nil
	}
	code, rest, ok := digits(text[1:], 16, map[byte]int{'x': 2, 'u': 4, 'U': 8}[text[0]])
	if !ok {
		return out, text, errUnknownEscape
	}
	if text[0] == 'x' && hexIsByte {
		return append(out, byte(code&0xff)), rest, nil
	}
	if next, found := strings.CutPrefix(rest, `\u`); found && utf16.IsSurrogate(code) {
		low, after, _ := digits(next, 16, 4)
		if pair := utf16.DecodeRune(code, low); pair != utf8.RuneError {
			code, rest = pair, after
		}
	}
	if !utf8.ValidRune(code) {
		return out, rest, errSurrogate
	}
	return utf8.AppendRune(out, code), rest, nil
}

// digits reads a number of at most width digits.
func digits(text string, base, width int) (code rune, rest string, ok bool) {
	allowed := "0123456789abcdefABCDEF"
	if base == 8 {
		allowed = allowed[:8]
	}
	head := text[:min(len(text), width)]
	head = head[:len(head)-len(strings.TrimLeft(head, allowed))]
	if head == "" {
		return 0, text, false
	}
	number, err := strconv.ParseInt(head, base, 32)
	return rune(number), text[len(head):], err == nil
}

func damaged(cause error) error {
	return fmt.Errorf("the body's exact bytes cannot be recovered: %w; capture the body in base64 or as a file", cause)
}
