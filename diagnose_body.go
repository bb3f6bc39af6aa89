package stdwebhook

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// possibleOriginals yields what body may have been when it was signed, each
// different text once, with the finding that a match would prove.
func possibleOriginals(body []byte, maxBody int64) iter.Seq2[Finding, []byte] {
	return func(yield func(Finding, []byte) bool) {
		seed := maphash.MakeSeed()
		seen := []uint64{maphash.Bytes(seed, body)}
		offer := func(cause Cause, advice string, original []byte) bool {
			sum := maphash.Bytes(seed, original)
			if slices.Contains(seen, sum) {
				return true
			}
			seen = append(seen, sum)
			return yield(Finding{cause, advice}, original)
		}

		if zipped, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			if inflated, err := io.ReadAll(io.LimitReader(zipped, maxBody)); err == nil &&
				!offer(CauseBodyGzip, "it matches the inflated body; the sender must sign the bytes that it sends, or you must inflate them, with a limit, before verifying", inflated) {
				return
			}
		}
		for _, edit := range whitespaceEdits {
			if !offer(CauseBodyWhitespace, "it matches "+edit.how+"; something changed the body after signing, so verify the bytes exactly as sent", edit.undo(body)) {
				return
			}
		}
		var compact bytes.Buffer
		if len(body) > maxJSONBytes || json.Compact(&compact, withoutBOM(body)) != nil {
			return
		}
		escaped := make([][]byte, len(jsonEscapings)) // nil where an earlier one is the same
		for i, escaping := range jsonEscapings {
			text := escaping.apply(compact.Bytes())
			if !slices.ContainsFunc(escaped, func(earlier []byte) bool { return bytes.Equal(earlier, text) }) {
				escaped[i] = text
			}
		}
		for _, layout := range jsonLayouts {
			for i, text := range escaped {
				advice := "it matches the JSON " + layout.how + jsonEscapings[i].how + "; something parsed it and wrote it again, so verify the bytes exactly as sent"
				if text != nil && !offer(CauseBodyJSON, advice, layout.apply(text, min(8*int64(len(body))+4096, maxBody))) {
					return
				}
			}
		}
	}
}

var (
	lf, crlf        = []byte("\n"), []byte("\r\n")
	whitespaceEdits = []struct {
		how  string
		undo func([]byte) []byte
	}{
		{"without the final newline", withoutNewline},
		{"with a final newline", func(b []byte) []byte { return slices.Concat(b, lf) }},
		{"with a final CRLF newline", func(b []byte) []byte { return slices.Concat(b, crlf) }},
		{"with LF line ends", toLF},
		{"with CRLF line ends", func(b []byte) []byte { return bytes.ReplaceAll(toLF(b), lf, crlf) }},
		{"with LF line ends and without the final newline", func(b []byte) []byte { return withoutNewline(toLF(b)) }},
		{"without the byte order mark", withoutBOM},
		{"with a byte order mark", func(b []byte) []byte { return slices.Concat([]byte(byteOrderMark), b) }},
		{"without the newlines, spaces or byte order mark around the body", func(b []byte) []byte { return bytes.TrimSpace(withoutBOM(b)) }},
		{"with LF line ends and no newline or byte order mark around the body", func(b []byte) []byte { return bytes.TrimSpace(withoutBOM(toLF(b))) }},
	}
)

func withoutNewline(b []byte) []byte {
	if rest, found := bytes.CutSuffix(b, crlf); found {
		return rest
	}
	return bytes.TrimSuffix(b, lf)
}

func withoutBOM(b []byte) []byte { return bytes.TrimPrefix(b, []byte(byteOrderMark)) }
func toLF(b []byte) []byte       { return bytes.ReplaceAll(b, crlf, lf) }

// A jsonLayout is where a JSON writer puts white space.
type jsonLayout struct{ how, afterComma, afterColon, lineEnd, indent, end string }

// maxJSONBytes bounds the guesses that cost far more than a hash.
const maxJSONBytes = 1 << 20

// jsonLayouts are the likeliest first.
var jsonLayouts = func() (layouts []jsonLayout) {
	for _, l := range []jsonLayout{
		{how: "without spaces"},
		{how: "with a space after each comma and colon", afterComma: " ", afterColon: " "},
		{how: "indented by two spaces", afterColon: " ", lineEnd: "\n", indent: "  "},
		{how: "indented by four spaces", afterColon: " ", lineEnd: "\n", indent: "    "},
		{how: "indented by tabs", afterColon: " ", lineEnd: "\n", indent: "\t"},
		{how: "indented by two spaces with CRLF", afterColon: " ", lineEnd: "\r\n", indent: "  "},
	} {
		ended := l
		ended.how, ended.end = l.how+", with a final newline", cmp.Or(l.lineEnd, "\n")
		layouts = append(layouts, l, ended)
	}
	return layouts
}()

// apply lays out valid, compact JSON. It gives up past limit bytes, because deep
// nesting multiplies the size, which json.Indent would do without a bound.
func (l jsonLayout) apply(compact []byte, limit int64) []byte {
	out := make([]byte, 0, len(compact)+len(l.end))
	depth, inString, escaped := 0, false, false
	newline := func() {
		if l.indent != "" {
			out = append(out, l.lineEnd...)
			for range depth {
				out = append(out, l.indent...)
			}
		}
	}
	for i, c := range compact {
		switch {
		case int64(len(out)) > limit:
			return compact
		case inString || c == '"':
			inString, escaped = !inString || escaped || c != '"', !escaped && c == '\\'
			out = append(out, c)
		case c == ':':
			out = append(append(out, c), l.afterColon...)
		case c == ',':
			out = append(append(out, c), l.afterComma...)
			newline()
		case (c == '{' || c == '[') && compact[i+1] != '}' && compact[i+1] != ']':
			out, depth = append(out, c), depth+1
			newline()
		case (c == '}' || c == ']') && compact[i-1] != '{' && compact[i-1] != '[':
			depth--
			newline()
			out = append(out, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, l.end...)
}

// A jsonEscaping is a JSON writer's choice among the escapes that are optional.
type jsonEscaping struct {
	how     string
	escapes func(rune) bool // nil leaves them as they are
}

var jsonEscapings = []jsonEscaping{
	{},
	{", without HTML or non-ASCII escapes", func(rune) bool { return false }},
	{", with HTML escapes", func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }},
	{", with non-ASCII escapes", func(r rune) bool { return r >= utf8.RuneSelf }},
	{", with non-ASCII and slash escapes", func(r rune) bool { return r >= utf8.RuneSelf || r == '/' }},
}

// apply rewrites the optional escapes of valid JSON.
func (e jsonEscaping) apply(text []byte) []byte {
	if e.escapes == nil {
		return text
	}
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := nextJSONRune(text)
		switch {
		case r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError:
			out = append(out, text[:size]...)
		case !e.escapes(r):
			out = utf8.AppendRune(out, r)
		case r == '/':
			out = append(out, `\/`...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return out
}

// nextJSONRune reads one character or escape. It gives RuneError for an escape that must stay.
func nextJSONRune(text []byte) (r rune, size int) {
	unit := func(at int) rune {
		value, _ := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
		return rune(value) //nolint:gosec // 16 bits
	}
	switch {
	case text[0] != '\\':
		return utf8.DecodeRune(text)
	case text[1] == '/':
		return '/', 2
	case text[1] != 'u':
		return utf8.RuneError, 2
	case !utf16.IsSurrogate(unit(0)):
		return unit(0), 6
	case bytes.HasPrefix(text[6:], []byte(`\u`)):
		return utf16.DecodeRune(unit(0), unit(6)), 12
	}
	return utf8.RuneError, 6
}
