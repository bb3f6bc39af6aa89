package guess

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// maxJSONBytes is about the largest body for which the budget covers every layout of commonEscapes.
const maxJSONBytes = 1 << 20

// rewriteJSON writes the body again as the usual JSON libraries would.
func rewriteJSON(s *search) {
	size := len(s.body)
	if size > maxJSONBytes || !s.Spend(parseWork*int64(size)) || !s.allocate(size) {
		return
	}
	compact := bytes.NewBuffer(make([]byte, 0, size))
	if json.Compact(compact, withoutBOM(s.body)) != nil {
		return
	}
	common := addDocuments(s, nil, compact.Bytes(), commonEscapes)
	layOut(s, common, layouts)
	rare := addDocuments(s, common, compact.Bytes(), rareEscapes)[len(common):]
	layOut(s, rare, layouts[:1])
	for _, d := range slices.Concat(common, rare[:min(len(rare), 2)]) { // Slack's escapes are among those two.
		wrapInPayload(s, d)
	}
	layOut(s, rare, layouts[1:])
}

// addDocuments appends each distinct text that the choices of escapes make of compact.
func addDocuments(s *search, documents []document, compact []byte, choices []escaping) []document {
	if s.stopped {
		return documents
	}
	for how, text := range escapings(s, compact, choices) {
		seen := slices.ContainsFunc(documents, func(d document) bool { return bytes.Equal(d.text, text) })
		if !seen && s.Spend(parseWork*int64(len(text))) && s.allocate(3*len(text)) {
			documents = append(documents, document{how, bytes.Clone(text), breakLines(text)})
		}
	}
	return documents
}

func layOut(s *search, documents []document, layouts []layout) {
	const advice = "; something parsed it and wrote it again, so verify the bytes exactly as sent"
	for _, l := range layouts {
		for _, d := range documents {
			if s.stopped {
				return
			}
			if out, ok := l.apply(s, d); ok {
				s.offer("body_json", "it matches the JSON "+l.how+d.how+advice, out)
				out = append(out, cmp.Or(l.lineEnd, lf)...)
				s.offer("body_json", "it matches the JSON "+l.how+", with a final newline"+d.how+advice, out)
			}
		}
	}
}

// A document is valid JSON with one choice of escapes.
type document struct {
	how   string
	text  []byte // text is compact.
	lines []byte // lines is text broken into lines but not indented, since deep nesting would multiply its size.
}

// breakLines is [json.Indent] with no indent, which would still take time for each level of each line.
func breakLines(compact []byte) []byte {
	out := make([]byte, 0, 2*len(compact))
	var previous byte
	var inString, escaped bool
	for _, c := range compact {
		opened, closes := previous == '{' || previous == '[', c == '}' || c == ']'
		switch {
		case inString:
		case previous == ':':
			out = append(out, ' ')
		case previous == ',' || opened != closes:
			out = append(out, '\n')
		}
		if c == '"' && !escaped {
			inString = !inString
		}
		out, previous, escaped = append(out, c), c, c == '\\' && !escaped
	}
	return out
}

// A layout is where a JSON writer puts white space. The zero value puts none.
type layout struct{ how, afterComma, lineEnd, indent string }

// layouts are the likeliest first.
var layouts = []layout{
	{how: "without spaces"},
	{how: "with a space after each comma and colon", afterComma: " "},
	{how: "indented by two spaces", lineEnd: lf, indent: "  "},
	{how: "indented by four spaces", lineEnd: lf, indent: "    "},
	{how: "indented by tabs", lineEnd: lf, indent: "\t"},
	{how: "indented by two spaces with CRLF", lineEnd: crlf, indent: "  "},
}

// apply lays out d. It refuses a result far larger than any real body would give.
func (l layout) apply(s *search, d document) ([]byte, bool) {
	limit := int(min(8*int64(len(s.body))+4096, s.maxBody))
	out, ok := s.buffer(max(limit, len(d.text)) + len(crlf))
	if l.afterComma == "" && l.lineEnd == "" {
		return append(out, d.text...), ok
	}
	if !ok || !s.Spend(textWork*int64(bytes.Count(d.lines, []byte(lf)))) {
		return nil, false
	}
	margin := []byte(l.lineEnd) // margin ends a line and indents the next.
	for line := range bytes.SplitSeq(d.lines, []byte(lf)) {
		if line[0] == '}' || line[0] == ']' {
			margin = margin[:len(margin)-len(l.indent)]
		}
		if len(out) > 0 {
			out = append(out, margin...)
		}
		switch out = append(out, line...); line[len(line)-1] {
		case '{', '[':
			margin = append(margin, l.indent...)
		case ',':
			out = append(out, l.afterComma...)
		}
		if len(out) > limit {
			return nil, false
		}
	}
	return out, true
}
