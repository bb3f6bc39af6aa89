package capture

import "strings"

// splitCmd splits commands that are quoted for Windows cmd. It undoes what the copying tool did, which includes
// doubling every backslash, although Windows itself would halve only those before a quote.
func splitCmd(text string) ([][]string, error) {
	var s script
	fromBrowser := strings.Contains(text, ` ^"`)
	inQuotes := false
	for text = removeCarets(text); text != "" && s.count <= maxValues; text = text[1:] {
		switch c := text[0]; {
		case strings.HasPrefix(text, `\\`), strings.HasPrefix(text, `\"`), inQuotes && strings.HasPrefix(text, `""`),
			fromBrowser && (strings.HasPrefix(text, `\$`) || strings.HasPrefix(text, "\\`")): // Firefox adds these.
			text = text[1:]
			s.add(text[:1])
		case c == '"':
			inQuotes = !inQuotes
			s.add("")
		case inQuotes:
			s.add(text[:1])
		case c == '\n', c == '&':
			s.endCommand()
		case c == ' ', c == '\t', c == '\r':
			s.endWord()
		case c == '|', c == '<', c == '>':
			s.needsShell(text)
		default:
			s.add(text[:1])
		}
	}
	if inQuotes {
		s.fail(errOpenQuote)
	}
	s.endCommand()
	return s.commands, s.err
}

// removeCarets undoes cmd's own escapes. A caret before a line break joins the lines, and before two it is an LF.
func removeCarets(text string) string {
	// Some versions of Chrome escape with carets inside plain quotes too.
	everywhere := strings.Contains(text, `^\^"`)
	var out strings.Builder
	for inQuotes := false; text != ""; text = text[1:] {
		switch c := text[0]; {
		case c == '^' && lineBreak(text[1:]) > 0 && (!inQuotes || text[1] != ' '):
			text = text[lineBreak(text[1:]):]
			if strings.HasPrefix(text[1:], "\n") || strings.HasPrefix(text[1:], "\r\n") {
				text = text[lineBreak(text[1:]):]
				out.WriteByte('\n')
			}
		case c == '^' && len(text) > 1 && (!inQuotes || everywhere):
			text = text[1:]
			out.WriteByte(text[0])
		case c == '\\' && len(text) > 1 && (text[1] == '"' || text[1] == '\\'):
			out.WriteString(text[:2])
			text = text[1:]
		default:
			inQuotes = inQuotes != (c == '"')
			out.WriteByte(c)
		}
	}
	return out.String()
}
