package capture

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	continuation = regexp.MustCompile(`^[ \t]{0,16}\r?\n`)

	errOpenQuote = errors.New("the curl command has a quote that is never closed; copy all of it")
	// errWindows means that the text has quoting that only cmd uses.
	errWindows = errors.New("the curl command is quoted for cmd")
)

// A script collects the words of commands.
type script struct {
	commands [][]string
	words    []string
	word     []byte
	// started tells an empty word, as in '', from none.
	started bool
	count   int
	err     error
}

func (s *script) add(text string) { s.word, s.started = append(s.word, text...), true }

func (s *script) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *script) endWord() {
	if s.started {
		s.words = append(s.words, string(s.word))
		s.count++
	}
	if s.word, s.started = s.word[:0], false; s.count > maxValues {
		s.err = errTooComplex
	}
}

func (s *script) endCommand() {
	if s.endWord(); len(s.words) > 0 {
		s.commands, s.words = append(s.commands, s.words), nil
	}
}

// needsShell refuses the text, which starts with something that only a shell could evaluate.
func (s *script) needsShell(text string) {
	if s.err == nil {
		s.err = fmt.Errorf("the curl command has %.16q, which needs a shell, and nothing in a capture is run; "+
			"write the value itself in single quotes", text)
	}
}

// splitBash splits commands into words as bash does, but refuses what bash would expand.
func splitBash(text string) ([][]string, error) {
	var s script
	for text != "" && s.count <= maxValues {
		c, rest := text[0], text[1:]
		switch {
		case c == '^' && (strings.HasPrefix(rest, `"`) || lineBreak(rest) > 0):
			return nil, errWindows
		case c == '\\' && lineBreak(rest) > 0:
			rest = rest[lineBreak(rest):]
		case c == '\\' && rest != "":
			s.add(rest[:1])
			rest = rest[1:]
		case c == '\'':
			inside, after, closed := strings.Cut(rest, "'")
			if s.add(inside); !closed {
				s.fail(errOpenQuote)
			}
			rest = after
		case c == '"':
			// cmd writes a quote inside quotes as "".
			if rest = s.doubleQuoted(rest); strings.HasPrefix(rest, `"`) {
				return nil, errWindows
			}
		case strings.HasPrefix(text, "$'"):
			rest = s.dollarQuoted(rest[1:])
		case expands(text), strings.Contains("|<>()", text[:1]):
			s.needsShell(text)
		case c == '#' && !s.started:
			_, rest, _ = strings.Cut(rest, "\n")
			s.endCommand()
		case c == '\n', c == ';', c == '&':
			s.endCommand()
		case c == ' ', c == '\t', c == '\r', c == '\\':
			s.endWord()
		case strings.HasPrefix(text, "\u00a0"): // Web pages indent with no-break spaces.
			s.endWord()
			rest = rest[1:]
		default:
			s.add(text[:1])
		}
		text = rest
	}
	s.endCommand()
	return s.commands, s.err
}

// lineBreak returns the length of the line break that starts text, with any spaces that were copied before it.
func lineBreak(text string) int {
	if text == "" || text[0] > ' ' {
		return 0
	}
	return len(continuation.FindString(text[:min(len(text), 18)]))
}

// expands reports whether text starts with a variable or a command substitution.
func expands(text string) bool {
	if text[0] != '$' || len(text) == 1 {
		return text[0] == '`'
	}
	lower := text[1] | 0x20
	return 'a' <= lower && lower <= 'z' || strings.Contains("0123456789_({[@*#?$!-", text[1:2])
}

func (s *script) doubleQuoted(text string) (rest string) {
	for s.add(""); text != ""; text = text[1:] {
		switch {
		case text[0] == '"':
			return text[1:]
		case strings.HasPrefix(text, "\\\n"):
			text = text[1:]
		case text[0] == '\\' && len(text) > 1 && strings.Contains("\"\\$`", text[1:2]):
			text = text[1:]
			s.add(text[:1])
		case expands(text):
			s.needsShell(text)
		default:
			s.add(text[:1])
		}
	}
	s.fail(errOpenQuote)
	return ""
}

func (s *script) dollarQuoted(text string) (rest string) {
	for {
		end := strings.IndexAny(text, `'\`)
		if end < 0 {
			s.fail(errOpenQuote)
			return ""
		}
		if s.add(text[:end]); text[end] == '\'' {
			return text[end+1:]
		}
		var err error
		switch text = text[end+1:]; {
		case strings.HasPrefix(text, "/"), strings.HasPrefix(text, "`"): // JSON and Node have these, but not bash.
			err = errUnknownEscape
		case len(text) > 1 && text[0] == 'c':
			s.word, text = append(s.word, text[1]&0x1f), text[2:]
		default:
			s.word, text, err = unescape(s.word, text, true)
		}
		if errors.Is(err, errUnknownEscape) {
			s.add(`\`)
		} else if err != nil && s.err == nil {
			s.err = damaged(err)
		}
	}
}
