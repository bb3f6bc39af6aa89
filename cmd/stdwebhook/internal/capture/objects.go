package capture

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// logStart matches the start of a line from CloudWatch or from listen.
	logStart = regexp.MustCompile(`^(\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d|\[?(INFO|DEBUG|WARN|WARNING|ERROR)\]?\s|` +
		`(START|END|REPORT) RequestId:|INIT_START |listening on http)`)
	literalStart = regexp.MustCompile(`^(\[|[\w.]+\(\[|[^{]*\{)`)
	listStart    = regexp.MustCompile(`^(\[\s*["'\[({]|[\w.]+\(\[)`)

	errNoRequest = errors.New("this is not a Lambda event, a HAR file or a line from listen --json; " +
		"if it is the body alone, give the headers with --headers")
)

// readObjects reads the forms that are JSON, or objects as Node or Python prints them. The text may be a log, in
// which an object starts at the first brace of a line.
func readObjects(text string, withBody bool) (entries []entry, err error) {
	whole := text[0] == '{' || listStart.MatchString(text[:min(len(text), 64)])
	p, why := parser{rest: text}, errNoRequest
	for p.skipSpace(); p.rest != ""; p.skipSpace() {
		if !listStart.MatchString(p.ahead()) {
			at := strings.IndexByte(p.rest, '{')
			if at < 0 {
				break
			}
			p.rest = p.rest[at:]
		}
		v, err := p.value(0)
		if errors.Is(err, errTooComplex) {
			return nil, err
		}
		if err != nil {
			why = fmt.Errorf("the JSON or printed object cannot be read: %w; if it is the body alone, give the "+
				"headers with --headers", err)
			if whole {
				return nil, why
			}
			if !strings.HasPrefix(p.rest, "{") { // A stray brace must not cost the event that follows it.
				_, p.rest, _ = strings.Cut(p.rest, "\n")
			}
			continue
		}
		found, err := readObject(unwrapLogRecord(v), withBody)
		if err != nil && errors.Is(why, errNoRequest) {
			why = err
		}
		if entries = append(entries, found...); len(entries) > maxRequests {
			return nil, errTooMany
		}
	}
	if len(entries) == 0 {
		return nil, why
	}
	return entries, nil
}

func readObject(v value, withBody bool) ([]entry, error) {
	switch {
	case v.get("log", "entries").kind == list:
		return readHAR(v.get("log", "entries"))
	case v.kind == list && len(v.items) > 0 && (isListen(v.items[0]) || isLambda(v.items[0])): // jq -s makes these.
		return readList(v.items, withBody)
	case isListen(v):
		return []entry{readListen(v)}, nil
	case isLambda(v):
		return []entry{readLambda(v)}, nil
	case v.get("headers").kind >= list && withBody:
		return nil, errors.New(`this object has "headers", but nothing marks it as a Lambda event, so it may be a ` +
			`webhook's body; save the headers and the body apart, and give the headers with --headers`)
	case v.get("headers").kind >= list:
		v = v.get("headers")
	}
	fields, err := headerFields(v)
	if withBody {
		if err == nil && (isCGI(fields) || hasWebhookHeader(fields)) {
			return nil, errOnlyHeaders
		}
		return nil, errNoRequest
	}
	if err != nil {
		return nil, err
	}
	r, err := newRequest("", "", fields)
	if err != nil {
		return nil, err
	}
	return []entry{{Request: r}}, nil
}

func readList(items []value, withBody bool) (entries []entry, err error) {
	for _, item := range items {
		found, err := readObject(item, withBody)
		if err != nil {
			return nil, err
		}
		if entries = append(entries, found...); len(entries) > maxRequests {
			return nil, errTooMany
		}
	}
	return entries, nil
}

// newEntry returns a request whose body is the string in body, or empty if body is absent.
func newEntry(form, method, target string, headers, body value, isBase64 bool) entry {
	fields, err := headerFields(headers)
	if err != nil {
		return entry{err: err}
	}
	var e entry
	if e.Request, e.err = newRequest(method, target, fields); e.err != nil {
		return e
	}
	e.Form = form
	switch {
	case body.kind != quoted && body.kind != absent:
		e.err = errors.New("a tool has already parsed the body, so the bytes that were signed are lost; capture the " +
			"request before anything parses it, or use a Lambda proxy integration")
	case body.damage != nil:
		e.err = damaged(body.damage)
	case isBase64:
		if e.Body, err = base64.StdEncoding.DecodeString(body.text); err != nil {
			e.err = fmt.Errorf("the body is marked as base64, but is not: %w", err)
		}
	default:
		if e.Body = []byte(body.text); strings.Contains(body.text, "\ufffd") {
			e.Notes = append(e.Notes, "the body has U+FFFD, which tools write in place of bytes that are not UTF-8; "+
				"capture it in base64")
		}
	}
	return e
}
