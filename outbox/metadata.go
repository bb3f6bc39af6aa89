package outbox

import (
	"database/sql"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxDescriptionChars = 1024
	maxMetadataEntries  = 50
	// maxMetadataBytes leaves room for the largest trace context and baggage that W3C asks a service to pass on.
	maxMetadataBytes = 16 << 10
)

// isPlainText allows the control characters that a form's text area gives.
func isPlainText(text string) bool {
	return utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

func checkDescription(text string) error {
	if utf8.RuneCountInString(text) > maxDescriptionChars || !isPlainText(text) {
		return invalid("the description must be up to %d characters of UTF-8, with no control character but "+
			"white space", maxDescriptionChars)
	}
	return nil
}

func checkMetadata(metadata map[string]string) error {
	if len(metadata) > maxMetadataEntries {
		return invalid("the metadata has %d keys, and the limit is %d", len(metadata), maxMetadataEntries)
	}
	size := 0
	for key, value := range metadata {
		if err := checkText("a metadata key", key, maxNameBytes); err != nil {
			return err
		}
		if size += len(key) + len(value); size > maxMetadataBytes {
			return invalid("the metadata's keys and values are over %d bytes in all", maxMetadataBytes)
		}
		if !isPlainText(value) {
			return invalid("the metadata value of %q must be UTF-8, with no control character but white space", key)
		}
	}
	return nil
}

// storedMetadata is a column that is empty, or else a JSON object.
type storedMetadata map[string]string

func (m storedMetadata) text() string {
	if len(m) == 0 {
		return ""
	}
	return toJSON(m)
}

func (m *storedMetadata) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil || text.String == "" {
		return err
	}
	return json.Unmarshal([]byte(text.String), m)
}
