package providers

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/delivery"
	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// Some senders sign a body's fields instead of its bytes, and the handler must then read the values that were
// checked. Package encoding/json matches a name in any case, and takes the last match or merges them, while other
// parsers take the exact name, or the first. They all agree if each checked field appears once, in its own spelling.

var errNotObject = fault.NoMatch.Because("the body does not have a JSON object where the provider sends one", "")

// strictObject parses one JSON object. It refuses a field among signed whose name repeats, or has another spelling
// that encoding/json would match. Name the parents of signed fields too. Its errors match ErrNoMatch.
func strictObject(data []byte, signed ...string) (object, error) {
	fields := object{}
	err := eachMember(data, func(m member) error {
		for _, name := range signed {
			if strings.EqualFold(m.name, name) && (m.name != name || fields[name] != nil) {
				return fault.NoMatch.Because("the field "+fault.Quote(name)+" repeats, or is in another case", "")
			}
		}
		fields[m.name] = m.value
		return nil
	})
	if err != nil {
		return nil, err
	}
	return fields, nil
}

// strictText returns a field that is a string, or "" for one that is absent or null. It refuses any other value,
// which would otherwise pass for an empty one.
func (o object) strictText(name string) (text string, err error) {
	if value := o[name]; value != nil && json.Unmarshal(value, &text) != nil {
		return "", fault.NoMatch.Because("the field "+fault.Quote(name)+" is not a string", "")
	}
	return text, nil
}

// strictDigits is strictText for a field that may also be a number, which it returns as it was written.
func (o object) strictDigits(name string) (string, error) {
	if value := o[name]; len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9') {
		return string(value), nil
	}
	return o.strictText(name)
}

// A member is one name and value of a JSON object.
type member struct {
	name  string
	value json.RawMessage
	// start and end bound its bytes. They start where the member before it, or the opening brace, ended, and so
	// hold the comma before it.
	start, end int
}

// eachMember visits the members of the one JSON object that data must hold, in order, until visit fails.
func eachMember(data []byte, visit func(member) error) error {
	if !json.Valid(data) {
		return errNotObject
	}
	d := json.NewDecoder(bytes.NewReader(data))
	if open, err := d.Token(); err != nil || open != json.Delim('{') {
		return errNotObject
	}
	for start := int(d.InputOffset()); d.More(); start = int(d.InputOffset()) {
		m := member{start: start}
		name, err := d.Token()
		if err != nil || d.Decode(&m.value) != nil {
			return errNotObject
		}
		m.name, _ = name.(string) // In valid JSON it always is one.
		m.end = int(d.InputOffset())
		if err := visit(m); err != nil {
			return err
		}
	}
	return nil
}

// withoutMember returns a JSON object less its first member of that name. Its other bytes stay as they are.
func withoutMember(data []byte, name string) []byte {
	rest, isFirst := data, true
	_ = eachMember(data, func(m member) error {
		if m.name != name {
			isFirst = false
			return nil
		}
		after := data[m.end:]
		if isFirst { // The comma that goes with it is the one after it.
			after = bytes.TrimPrefix(bytes.TrimSpace(after), []byte(","))
		}
		rest = slices.Concat(data[:m.start], after)
		return io.EOF
	})
	return rest
}

// strictItems returns the items of the array in a body's named field. It refuses a body with none, in which nothing
// could be checked.
func strictItems(body []byte, name string) ([]json.RawMessage, error) {
	fields, err := strictObject(body, name)
	if err != nil {
		return nil, err
	}
	d := json.NewDecoder(bytes.NewReader(fields[name]))
	if open, err := d.Token(); err != nil || open != json.Delim('[') || !d.More() {
		return nil, fault.NoMatch.Because("the body has no items in "+fault.Quote(name), "")
	}
	var items []json.RawMessage
	for d.More() {
		if len(items) == delivery.MaxEvents {
			return nil, delivery.ErrTooManyEvents
		}
		var item json.RawMessage
		if d.Decode(&item) != nil {
			return nil, errNotObject
		}
		items = append(items, item)
	}
	return items, nil
}

// A fieldVerifier checks an HMAC-SHA256 that is sent in the body, over text that is made of the body's fields.
type fieldVerifier struct{ verifier *stdwebhook.Verifier }

const fieldSignature = "Signature"

func newFieldVerifier(secrets string, key stdwebhook.KeyFormat, encoding stdwebhook.Encoding) (fieldVerifier, error) {
	scheme, err := stdwebhook.NewScheme(stdwebhook.SchemeSpec{
		SignatureHeaders: []string{fieldSignature}, Signed: "{body}", Key: key, Encoding: encoding,
	})
	if err != nil {
		return fieldVerifier{}, err
	}
	parse := scheme.ParseKeys
	if scheme.NeedsRawKey() {
		parse = parseUnquoted
	}
	keys, err := parse(secrets)
	if err != nil {
		return fieldVerifier{}, err
	}
	verifier, err := stdwebhook.NewVerifier(keys, stdwebhook.WithScheme(scheme))
	return fieldVerifier{verifier}, err
}

// match returns the fingerprint of the key that signed the text, or "" if none did.
func (f fieldVerifier) match(text, signature string) string {
	m, err := f.verifier.Verify(http.Header{fieldSignature: {signature}}, []byte(text))
	if err != nil {
		return ""
	}
	return m.KeyFingerprint
}
