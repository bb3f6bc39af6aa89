package wire

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// A Field is a placeholder of a template.
type Field uint8

// The fields, after text, which marks a part that is plain text.
const (
	text Field = iota
	ID
	Timestamp
	URL
	Body
)

var placeholders = []string{ID: "{id}", Timestamp: "{timestamp}", URL: "{url}", Body: "{body}"}

type part struct {
	field Field
	text  string
}

// A Template says which bytes are signed. [ParseTemplate] and [Template.Check] together make sure that those
// bytes split into fields in one way only; split.go argues why.
type Template struct {
	before, after []part // before and after are the parts on each side of the body.
	has           [Body + 1]bool
	rules
}

// ParseTemplate reads placeholders and plain text. Its error reads as the rest of a sentence about the template.
func ParseTemplate(template string, format TimeFormat) (*Template, error) {
	t := &Template{rules: rules{format: format}}
	var parts []part
	for rest := template; rest != ""; {
		brace := strings.IndexAny(rest+"{", "{}")
		if brace > 0 {
			parts, rest = append(parts, part{text: rest[:brace]}), rest[brace:]
			continue
		}
		name := rest[:strings.IndexByte(rest, '}')+1]
		index := slices.Index(placeholders, name)
		if index <= 0 {
			return nil, fmt.Errorf("has an unknown placeholder or a stray brace at %s; use %s",
				fault.Quote(rest), strings.Join(placeholders[ID:], ", "))
		}
		field := Field(index) //nolint:gosec // There are five.
		if t.has[field] {
			return nil, fmt.Errorf("has %s twice", name)
		}
		t.has[field] = true
		parts, rest = append(parts, part{field: field}), rest[len(name):]
	}
	body := slices.Index(parts, part{field: Body})
	if body < 0 {
		return nil, errors.New("has no {body}, so anyone could change a message")
	}
	t.before, t.after = parts[:body], parts[body+1:]
	return t, t.chooseRules(parts, body)
}

// Has reports whether the template signs a field.
func (t *Template) Has(f Field) bool { return t.has[f] }

// Signed is a template with its values: the bytes that a signature covers.
type Signed struct {
	Template           *Template
	ID, Timestamp, URL string
	Body               []byte
	Room               []byte // Room is overwritten by Bytes, if it is large enough.
}

// AppendBefore appends what is signed before the body.
func (s *Signed) AppendBefore(dst []byte) []byte { return s.append(dst, s.Template.before) }

// AppendAfter appends what is signed after the body.
func (s *Signed) AppendAfter(dst []byte) []byte { return s.append(dst, s.Template.after) }

// Bytes returns all of the signed bytes in one piece.
func (s *Signed) Bytes() []byte {
	var room [2][128]byte
	before, after := s.AppendBefore(room[0][:0]), s.AppendAfter(room[1][:0])
	dst := slices.Grow(s.Room[:0], len(before)+len(s.Body)+len(after))
	return append(append(append(dst, before...), s.Body...), after...)
}

// SHA256 hashes the signed bytes. For v2a, an endpoint id and a dot go first; otherwise endpointID is empty.
func (s *Signed) SHA256(endpointID string) []byte {
	buf := make([]byte, 0, 128)
	if endpointID != "" {
		buf = append(append(buf, endpointID...), '.')
	}
	digest := sha256.New()
	digest.Write(s.AppendBefore(buf))
	digest.Write(s.Body)
	digest.Write(s.AppendAfter(buf[:0]))
	return digest.Sum(nil)
}

func (s *Signed) append(dst []byte, parts []part) []byte {
	for _, p := range parts {
		switch p.field {
		case ID:
			dst = append(dst, s.ID...)
		case Timestamp:
			dst = append(dst, s.Timestamp...)
		case URL:
			dst = append(dst, s.URL...)
		default:
			dst = append(dst, p.text...)
		}
	}
	return dst
}
