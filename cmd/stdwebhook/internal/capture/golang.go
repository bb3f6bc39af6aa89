package capture

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const goKey = "[A-Za-z0-9!#$%&'*+.^_`|~-]+"

var (
	plainKey = regexp.MustCompile(`^(` + goKey + `):\[`)
	// strayClose matches what is left of a map that a bracket in one of its values closed early.
	strayClose = regexp.MustCompile(`^(\]|[^\[\n]*\] ` + goKey + `:\[|( ` + goKey + `:\[[^\[\]]*\])+\])`)

	errBrackets = errors.New("it is cut short, or a value has a bracket that hides where it ends")
)

// plainMap reads an http.Header as %v prints it, from after "map[". That format puts a space between the lines of
// a header that came twice, so they are read as one line.
func (p *parser) plainMap() (fields []field, err error) {
	seen := map[string]bool{}
	for !p.take("]") {
		key := plainKey.FindStringSubmatch(p.rest)
		if key == nil {
			return nil, errBrackets
		}
		if seen[key[1]] {
			return nil, fmt.Errorf("it has %.32q twice, so one of those is part of another header's value", key[1])
		}
		seen[key[1]] = true
		text := p.rest[len(key[0]):]
		p.rest = text
		for open := 1; open > 0; {
			at := strings.IndexAny(p.rest, "[]")
			if at < 0 {
				p.rest = ""
				return nil, errBrackets
			}
			if open++; p.rest[at] == ']' {
				open -= 2
			}
			p.rest = p.rest[at+1:]
		}
		fields = append(fields, field{key[1], text[:len(text)-len(p.rest)-1]})
	}
	if strayClose.MatchString(p.rest) {
		return nil, errBrackets
	}
	return fields, nil
}

// quotedMap reads an http.Header as %#v or %q prints it, from after the bracket that closer matches.
func (p *parser) quotedMap(closer string) (fields []field, err error) {
	for !p.take(closer) {
		key, err := p.quoted(true)
		if err != nil {
			return nil, err
		}
		switch {
		case p.take(":[]string(nil)"):
		case p.take(":[]string{"), p.take(":["):
			for !p.take(closer) {
				v, err := p.quoted(true)
				if err != nil {
					return nil, err
				}
				fields = append(fields, field{key.text, v.text})
				p.take(",")
			}
		default:
			return nil, p.unexpected()
		}
		p.take(",")
	}
	return fields, nil
}
