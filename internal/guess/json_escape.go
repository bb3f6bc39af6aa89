package guess

import (
	"encoding/hex"
	"iter"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const lowerHex, upperHex = "0123456789abcdef", "0123456789ABCDEF"

// An escaping is a JSON writer's choice among the escapes that are optional.
type escaping struct {
	how        string
	ascii      string // ascii lists the ASCII characters that are escaped.
	from       rune   // from, unless it is 0, is the first of the characters that are all escaped.
	separators bool   // separators escapes U+2028 and U+2029.
	upperBelow rune   // upperBelow ends the characters that have upper-case hex digits; see appendUnit.
	// quote, if set, is how a quote is written, and control characters get the writer's hex digits too.
	quote string
}

const (
	nonASCII, del, astral = utf8.RuneSelf, 0x7f, 0x10000
	allUpper              = utf8.MaxRune + 1

	shortQuote, hexQuote = `\"`, `\u0022`
)

// commonEscapes are tried in every layout before any of rareEscapes is.
var commonEscapes = []escaping{
	{how: ", without HTML or non-ASCII escapes"},
	{how: ", with HTML escapes", ascii: "<>&", separators: true},            // Go and Rails
	{how: ", with non-ASCII escapes", from: nonASCII},                       // Python
	{how: ", with non-ASCII and slash escapes", ascii: "/", from: nonASCII}, // PHP
}

var rareEscapes = []escaping{
	{how: ", with slash and HTML escapes", ascii: "/<>&", separators: true, quote: shortQuote}, // Shopify
	{how: ", with slash escapes", ascii: "/", separators: true, quote: shortQuote},
	{how: ", with .NET's escapes", ascii: "<>&'+`", from: del, upperBelow: allUpper, quote: hexQuote},
	{how: ", with slash, HTML and non-ASCII escapes", ascii: "/<>&", from: nonASCII, quote: shortQuote},
	{how: ", with HTML and non-ASCII escapes", ascii: "<>&", from: nonASCII, quote: shortQuote},
	{how: ", with upper-case non-ASCII escapes", from: nonASCII, upperBelow: allUpper, quote: shortQuote},
	{how: ", with upper-case escapes for emoji", from: astral, upperBelow: allUpper, quote: shortQuote},
	{how: ", with upper-case HTML escapes", ascii: "<>&", from: nonASCII, upperBelow: nonASCII, quote: shortQuote},
	{how: ", with PHP's hex escapes", ascii: "/<>&'", from: nonASCII, upperBelow: nonASCII, quote: hexQuote},
	{how: ", with Gson's escapes", ascii: "<>&'=", separators: true, quote: shortQuote},
	// The rest differ from commonEscapes only for a body whose writer had other quotes or hex digits.
	{how: ", without optional escapes", quote: shortQuote},
	{how: ", with HTML escapes", ascii: "<>&", separators: true, quote: shortQuote},
	{how: ", with non-ASCII escapes", from: del, quote: shortQuote},
	{how: ", with non-ASCII and slash escapes", ascii: "/", from: nonASCII, quote: shortQuote},
}

func (e *escaping) escapes(r rune) bool {
	return r < nonASCII && strings.ContainsRune(e.ascii, r) ||
		e.from != 0 && r >= e.from || e.separators && (r == '\u2028' || r == '\u2029')
}

// A changeTable is 1 for the bytes that some escaping has to look at, and 0 for the rest.
type changeTable [256]uint8

func newChangeTable(choices []escaping) (table changeTable) {
	for c := range rune(len(table)) {
		if c == '\\' || c >= nonASCII || slices.ContainsFunc(choices, func(e escaping) bool { return e.escapes(c) }) {
			table[c] = 1
		}
	}
	table['"'] = table['+'] // A plus sign can be part of a number, so it matters where the strings are.
	return table
}

// escapings yields valid JSON as it is, and then with each choice of escapes. Each text comes with
// its part of the advice, and is valid until the next one.
func escapings(s *search, text []byte, choices []escaping) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if !yield("", text) || !s.Spend(int64(len(text))) {
			return
		}
		mayChange, changing := newChangeTable(choices), 0
		for _, c := range text {
			changing += int(mayChange[c])
		}
		for _, e := range choices {
			if changing == 0 || !s.Spend(int64(len(text))+2*textWork*int64(changing)) {
				return
			}
			out, ok := s.buffer(len(text) + 5*changing) // At worst, one byte becomes six.
			if !ok || !yield(e.how, e.append(out, text, &mayChange)) {
				return
			}
		}
	}
}

// append rewrites the optional escapes of valid JSON.
func (e *escaping) append(out, text []byte, mayChange *changeTable) []byte {
	for inString := false; ; {
		plain := 0
		for plain < len(text) && mayChange[text[plain]] == 0 {
			plain++
		}
		if out, text = append(out, text[:plain]...), text[plain:]; len(text) == 0 {
			return out
		}
		r, size := nextRune(text)
		switch {
		case text[0] == '"':
			out, inString = append(out, '"'), !inString
		case r == '"' && e.quote != "":
			out = append(out, e.quote...)
		case r < ' ' && e.quote != "":
			out = e.appendUnit(out, r)
		case r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError:
			out = append(out, text[:size]...)
		case !e.escapes(r) || r == '+' && !inString:
			out = utf8.AppendRune(out, r)
		case r == '/':
			out = append(out, `\/`...)
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			out = e.appendUnit(e.appendUnit(out, high), low)
		default:
			out = e.appendUnit(out, r)
		}
		text = text[size:]
	}
}

func (e *escaping) appendUnit(out []byte, unit rune) []byte {
	digits := lowerHex
	if unit < e.upperBelow && (unit >= ' ' || e.upperBelow == allUpper) { // PHP keeps controls in lower case.
		digits = upperHex
	}
	return append(out, '\\', 'u', digits[unit>>12&15], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
}

// nextRune reads one character or escape. It returns RuneError for an escape that must stay.
func nextRune(text []byte) (r rune, size int) {
	switch {
	case text[0] != '\\':
		return utf8.DecodeRune(text)
	case text[1] == '/' || text[1] == '"':
		return rune(text[1]), 2
	case text[1] != 'u':
		return utf8.RuneError, 2
	}
	switch first := readUnit(text); {
	case !utf16.IsSurrogate(first):
		return first, 6
	case text[6] == '\\' && text[7] == 'u':
		return utf16.DecodeRune(first, readUnit(text[6:])), 12
	}
	return utf8.RuneError, 6
}

// readUnit reads the \u escape at the start of text.
func readUnit(text []byte) rune {
	var unit [2]byte
	_, _ = hex.Decode(unit[:], text[2:6]) // The JSON is valid.
	return rune(unit[0])<<8 | rune(unit[1])
}
