package capture

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const maxDepth = 500

type kind uint8

const (
	// absent is null, None, undefined, or a key that is not there.
	absent kind = iota
	// word is a number, a boolean, or anything else without quotes.
	word
	quoted
	list
	object
)

// A value is a JSON, JavaScript or Python literal. One parser reads all three, also because encoding/json would
// silently put U+FFFD in place of bytes that it cannot decode.
type value struct {
	kind kind
	// damage says why a quoted value's text is not what was sent.
	damage error
	// key is set on the items of an object.
	key, text string
	items     []value
}

// get follows keys through objects.
func (v value) get(keys ...string) value {
	for _, key := range keys {
		var found value
		for _, item := range v.items {
			if item.key == key {
				found = item
			}
		}
		v = found
	}
	return v
}

var (
	// tag matches the name of a type that Node or Python prints before a value.
	tag       = regexp.MustCompile(`^(\[Object: null prototype\]|(?:Map|Set)\(\d+\)|[A-Za-z_][\w.]*) ?[{\[(]`)
	shortened = regexp.MustCompile(`^\.\.\. \d+ more characters?`)

	errNotUTF8   = errors.New("it is not UTF-8, so the file was saved in another encoding")
	errShortened = errors.New("console.log cut it short; log JSON.stringify(event) instead")
)

type parser struct {
	rest   string
	values int
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, space) }

func (p *parser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) unexpected() error {
	if p.rest == "" {
		return errors.New("it is cut short")
	}
	return fmt.Errorf("%.16q is not expected", p.rest)
}

// ahead returns enough of the text to recognize a token.
func (p *parser) ahead() string { return p.rest[:min(len(p.rest), 64)] }

func (p *parser) value(depth int) (value, error) {
	if p.values++; p.values > maxValues {
		return value{}, errTooComplex
	}
	if depth > maxDepth {
		return value{}, fmt.Errorf("it is nested over %d deep", maxDepth)
	}
	p.skipSpace()
	if match := tag.FindStringSubmatch(p.ahead()); match != nil {
		p.rest = strings.TrimLeft(p.rest[len(match[1]):], " ")
	}
	switch {
	case p.take("{"):
		return p.items(object, "}", depth)
	case p.take("["):
		return p.items(list, "]", depth)
	case p.take("("):
		v, err := p.items(list, ")", depth)
		if len(v.items) == 1 { // This is a call, such as Headers({...}).
			v = v.items[0]
		}
		return v, err
	case p.take("<"): // This is an object that Python cannot print, as in a WSGI environ.
		for open := 1; open > 0 && p.rest != ""; p.rest = p.rest[1:] {
			open += strings.Count(p.rest[:1], "<") - strings.Count(p.rest[:1], ">")
		}
		return value{}, nil
	case strings.HasPrefix(p.rest, "b'"), strings.HasPrefix(p.rest, `b"`):
		p.rest = p.rest[1:]
		return p.quoted(true)
	case p.rest != "" && strings.Contains("\"'`", p.rest[:1]):
		return p.quoted(false)
	}
	return p.word()
}

func (p *parser) word() (value, error) {
	end := strings.IndexAny(p.rest, " \t\r\n,:={}[]()\"'")
	if end < 0 {
		p.rest = ""
	}
	if end <= 0 {
		return value{}, p.unexpected()
	}
	text := p.rest[:end]
	p.rest = p.rest[end:]
	if text == "null" || text == "None" || text == "undefined" {
		return value{}, nil
	}
	return value{kind: word, text: text}, nil
}

func (p *parser) items(k kind, closer string, depth int) (value, error) {
	v := value{kind: k}
	for !p.take(closer) {
		var key value
		var err error
		if k == object {
			if key, err = p.value(depth + 1); err != nil {
				return value{}, err
			}
			if !p.take(":") && !p.take("=>") {
				return value{}, p.unexpected()
			}
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return value{}, err
		}
		item.key = key.text
		v.items = append(v.items, item)
		if !p.take(",") && !strings.HasPrefix(p.rest, closer) {
			return value{}, p.unexpected()
		}
	}
	return v, nil
}

// quoted reads a string, or the pieces joined by + in which Node prints one with line breaks.
func (p *parser) quoted(isBytes bool) (value, error) {
	v := value{kind: quoted}
	var text []byte
	for more := true; more; more = p.take("+") {
		if p.skipSpace(); p.rest == "" || !strings.Contains("\"'`", p.rest[:1]) {
			return value{}, p.unexpected()
		}
		stops := p.rest[:1] + "\\\n"
		for p.rest = p.rest[1:]; ; {
			end := strings.IndexAny(p.rest, stops)
			if end < 0 {
				p.rest = ""
				return value{}, p.unexpected()
			}
			if !utf8.ValidString(p.rest[:end]) {
				v.damage = errNotUTF8
			}
			stop := p.rest[end]
			text, p.rest = append(text, p.rest[:end]...), p.rest[end+1:]
			if stop == '\n' {
				return value{}, errors.New("a string has a line break inside; copy it without wrapping its lines")
			}
			if stop != '\\' {
				break
			}
			var err error
			if text, p.rest, err = unescape(text, p.rest, isBytes); err != nil {
				v.damage = err
			}
		}
	}
	if strings.HasPrefix(p.rest, "...") {
		p.rest, v.damage = p.rest[len(shortened.FindString(p.ahead())):], errShortened
	}
	v.text = string(text)
	return v, nil
}
