package capture

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxQuoting limits the strings inside strings that are searched, as in a container's log of slog's text.
const maxQuoting = 3

var (
	// goStart matches the start of a map in %v, %q or %#v, of a quoted value in slog's text, or of a JSON object.
	goStart = regexp.MustCompile(`map\[(?:"|` + goKey + `:\[)|\{\s*"(?:` + goKey + `":\[\]string)?|="`)
	// brokenEnd matches where a map that cannot be read must end: at the line's end, or at slog's next quoted value.
	brokenEnd = regexp.MustCompile(`\n| [\w.]+="|$`)
	// signingName matches the name of a signature's header, and signedName also those of an id or a timestamp.
	signingName = regexp.MustCompile(`(?i)-(signature|hmac)`)
	signedName  = regexp.MustCompile(`(?i)-(signature|hmac|timestamp|id$)`)
)

// orGoLog returns what the other forms made of data, unless they found no request and a Go program logged headers
// there. A line of such a log can pass for a header, a CGI variable or an object, so its start cannot tell.
func orGoLog(data []byte, withBody bool, entries []entry, err error) ([]entry, error) {
	isRequest := func(e entry) bool { return e.Method != "" || e.Form != "" || len(e.Body) > 0 }
	if len(data) > MaxHeaderBytes || err == nil && (slices.ContainsFunc(entries, isRequest) ||
		len(entries) == 1 && entries[0].looksSigned()) {
		return entries, err
	}
	log := goLog{recordsOnly: withBody}
	log.scan(string(data), 0)
	signed := slices.DeleteFunc(slices.Clone(log.found), func(e entry) bool { return !e.looksSigned() })
	switch {
	case withBody && len(signed) > 0:
		return nil, errOnlyHeaders
	case withBody:
		return entries, err
	case log.err != nil:
		return nil, log.err
	case len(signed) > 0: // A response's headers may be logged too.
		return signed, nil
	case len(log.found) > 0:
		return log.found, nil
	}
	return entries, err
}

func (e entry) looksSigned() bool {
	for name := range e.Header {
		if signingName.MatchString(name) {
			return true
		}
	}
	return false
}

// A goLog collects the headers that fmt, log and slog printed in a text.
type goLog struct {
	// recordsOnly leaves out JSON that is not slog's, since that may be a webhook's body.
	recordsOnly bool
	found       []entry
	// err says why some printed headers cannot be read.
	err error
}

func (g *goLog) scan(text string, quoting int) {
	for p := (parser{rest: text}); quoting <= maxQuoting; {
		at := goStart.FindStringIndex(p.rest)
		if at == nil {
			return
		}
		start := p.rest[at[0]:at[1]]
		switch p.rest = p.rest[at[0]:]; {
		case p.take("="):
			if quoted, err := strconv.QuotedPrefix(p.rest); err == nil {
				inner, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
				g.scan(inner, quoting+1)
				p.rest = p.rest[len(quoted):]
			}
		case start[0] == '{' && !strings.HasSuffix(start, "[]string"):
			if v, err := p.value(0); err == nil && (!g.recordsOnly || v.get("msg").kind == quoted) {
				g.walk(v, quoting)
			} else if p.values > maxValues {
				return
			}
		default:
			g.readMap(&p)
		}
	}
}

// readMap reads the printed map that p is at.
func (g *goLog) readMap(p *parser) {
	text, joined := p.rest, false
	var fields []field
	var err error
	switch {
	case p.take("{"):
		fields, err = p.quotedMap("}")
	case p.take("map[") && strings.HasPrefix(p.rest, `"`):
		fields, err = p.quotedMap("]")
	default:
		fields, err = p.plainMap()
		joined = true
	}
	if err == nil {
		err = g.add(fields, joined)
	} else {
		p.rest = p.rest[brokenEnd.FindStringIndex(p.rest)[0]:]
	}
	// Other maps print in the same way, and need not be readable.
	if err != nil && g.err == nil && signingName.MatchString(text[:len(text)-len(p.rest)]) {
		g.err = fmt.Errorf("the printed http.Header cannot be read: %w; copy all of it, or log it with %%#v", err)
	}
}

// walk finds headers under any key of a JSON record, as an object or printed in a string.
func (g *goLog) walk(v value, quoting int) {
	if v.kind == quoted {
		g.scan(v.text, quoting+1)
	}
	if v.kind == object {
		if fields, err := headerFields(v); err == nil {
			_ = g.add(fields, false) // An object with other names is not headers.
		}
	}
	for _, item := range v.items {
		g.walk(item, quoting)
	}
}

// add keeps fields that look like a request's headers. If joined is set, a space may be where a line ended.
func (g *goLog) add(fields []field, joined bool) error {
	if !hasWebhookHeader(fields) {
		return nil
	}
	r, err := newRequest("", "", fields)
	if err != nil {
		return err
	}
	e := entry{Request: r}
	if at := slices.IndexFunc(fields, func(f field) bool {
		return joined && signedName.MatchString(f.name) && strings.Contains(f.value, " ")
	}); at >= 0 {
		e.headerNotes = []string{fmt.Sprintf("%.64q was read as one line, but %%v prints a header that came twice in "+
			"the same way; log the headers with %%#v", fields[at].name)}
	}
	g.found = append(g.found, e)
	return nil
}
