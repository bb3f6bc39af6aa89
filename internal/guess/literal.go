package guess

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"
)

// decodeBase64 decodes text in either alphabet, with or without padding and line breaks.
func decodeBase64(s *search, text []byte) {
	const copies = 4 // The text is copied for each step below.
	if !regexp.MustCompile(`^[\w\s+/=-]+$`).Match(head(text)) ||
		!s.Spend(textWork*int64(len(text))) || !s.allocate(copies*len(text)) {
		return
	}
	digits := strings.NewReplacer("-", "+", "_", "/", "=", "\n", " ", "\n", "\t", "\n").Replace(string(text))
	if out, err := base64.RawStdEncoding.DecodeString(digits); err == nil { // It skips line breaks.
		s.offerInner("it matches the body decoded from base64; a gateway or queue encoded it, so decode it before "+
			"verifying (in AWS Lambda, when isBase64Encoded is true)", out)
	}
}

// unquoteJSON reads a body that was encoded as one JSON string. A copy from a log often lacks the outer quotes.
func unquoteJSON(s *search, text []byte) {
	bare := hasAnyPrefix(text, `{\"`, `{\n`, `{\r`, `[{\"`, `[\"`, `[\n`)
	if !bare && !hasAnyPrefix(text, `"`) {
		return
	}
	const copies = 4 // They are the quoted text, the decoder's buffer, its string and the result.
	if !s.Spend(textWork*int64(len(text))) || !s.allocate(copies*len(text)) || !utf8.Valid(text) {
		return
	}
	if bare {
		text = bytes.Join([][]byte{nil, text, nil}, []byte(`"`))
	}
	var inner string
	if json.Unmarshal(text, &inner) == nil {
		s.offerInner("it matches the text inside this JSON string; the body was JSON-encoded a second time, so "+
			"verify the bytes as received, without JSON.stringify or json_encode", []byte(inner))
	}
}

// unquotePython reads what Python's str and repr make of bytes or a bytearray.
func unquotePython(s *search, text []byte) {
	if inner, found := bytes.CutPrefix(text, []byte("bytearray(")); found {
		text = bytes.TrimSuffix(inner, []byte(")"))
	}
	if len(text) < len("b''") || !hasAnyPrefix(text, `b'`, `b"`) || text[len(text)-1] != text[1] {
		return
	}
	out, ok := s.fresh(textWork*int64(len(text)), len(text))
	if !ok {
		return
	}
	const escapes, meanings = `nrt\'"`, "\n\r\t\\'\""
	for text = text[2 : len(text)-1]; len(text) > 0; {
		var err error
		switch {
		case text[0] != '\\':
			out, text = append(out, text[0]), text[1:]
		case len(text) >= 4 && text[1] == 'x':
			if out, err = hex.AppendDecode(out, text[2:4]); err != nil {
				return
			}
			text = text[4:]
		case len(text) >= 2 && strings.IndexByte(escapes, text[1]) >= 0:
			out, text = append(out, meanings[strings.IndexByte(escapes, text[1])]), text[2:]
		default:
			return
		}
	}
	s.offerInner("it matches the bytes inside this Python bytes literal; str() was called on the body, so pass "+
		"on the bytes themselves", out)
}

// readNodeBuffer reads what JSON.stringify makes of a Buffer, and what String makes of a Uint8Array.
func readNodeBuffer(s *search, text []byte) {
	const opening = `{"type":"Buffer","data":[`
	var list []byte
	before, _, isList := bytes.Cut(head(text), []byte("["))
	switch {
	case isList && string(bytes.Join(bytes.Fields(before), nil))+"[" == opening:
		list = text[len(before)+1:]
	case len(bytes.Trim(head(text), "0123456789,")) == 0:
		list = text
	default:
		return
	}
	out, ok := s.fresh(textWork*int64(len(list)), len(list)/2+1)
	if !ok {
		return
	}
	inNumber := false
	for _, c := range list {
		isDigit := '0' <= c && c <= '9'
		switch {
		case isDigit && inNumber:
			out[len(out)-1] = out[len(out)-1]*10 + c - '0'
		case isDigit:
			out = append(out, c-'0')
		}
		inNumber = isDigit
	}
	s.offerInner("it matches the bytes that these numbers list; a Node Buffer or Uint8Array was turned into JSON "+
		"or a string, so pass on the bytes themselves", out)
}
