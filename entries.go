package stdwebhook

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	maxEntries        = 20
	maxSignatureBytes = 8 << 10
)

// readSignatures collects the entries of every line, and the timestamp where it is one of them.
func (s *schemeRow) readSignatures(lines []string, e *envelope) error {
	size, timestampsAgree := 0, true
	for _, line := range lines {
		line = trim(line)
		if size += len(line); size > maxSignatureBytes {
			return fail(ErrInvalidHeader, "the signature header is over 8 KiB; the sender must send fewer signatures")
		}
		for line != "" {
			var field string
			field, line = s.cutField(line)
			switch {
			case s.standard:
				e.addJoined(field)
			case s.timestampLabel != "" && strings.HasPrefix(field, s.timestampLabel):
				timestampsAgree = agree(&e.timestamp, field[len(s.timestampLabel):]) && timestampsAgree
			default:
				e.add(field)
			}
		}
	}
	switch {
	case s.timestampLabel != "" && e.timestamp == "":
		return missing("the " + s.timestampLabel + " entry of " + s.headers.signature)
	case !timestampsAgree:
		return errTwoTimestamps
	case e.count > maxEntries:
		return fail(ErrInvalidHeader, fmt.Sprintf("the signature header has %d entries; the limit is %d", e.count, maxEntries))
	}
	return nil
}

func (s *schemeRow) cutField(line string) (field, rest string) {
	if i := strings.IndexByte(line, s.separator); i >= 0 && s.separator != 0 {
		return trim(line[:i]), line[i+1:]
	}
	return trim(line), ""
}

// addJoined adds the "label,signature" entries of a field. A gateway that folds
// repeated lines joins entries with a comma, and Supabase ends an entry with one.
// Any other comma stays in its entry, which then decodes as no signature.
func (e *envelope) addJoined(field string) {
	start := 0
	for at := 0; ; {
		comma := strings.IndexByte(field[at:], ',')
		if comma < 0 {
			break
		}
		if at += comma + 1; startsWithLabel(field[at:]) {
			e.add(strings.TrimSuffix(trim(field[start:at-1]), ","))
			start = at
		}
	}
	e.add(strings.TrimSuffix(trim(field[start:]), ","))
}

// startsWithLabel recognises any version, known or not: "v", a digit, and soon a comma.
func startsWithLabel(text string) bool {
	const longest = 8 // far shorter than a signature, which may also start with v1
	text = trim(text[:min(len(text), longest)])
	return len(text) > 2 && text[0] == 'v' && '0' <= text[1] && text[1] <= '9' && strings.Contains(text, ",")
}

var strictBase64 = base64.StdEncoding.Strict()

// decodeEntry reports whether entry is label and then the canonical encoding of
// exactly len(dst) bytes, and if so fills dst with them.
func (s *schemeRow) decodeEntry(dst []byte, label, entry string) bool {
	text, labelled := strings.CutPrefix(entry, label)
	if !labelled {
		return false
	}
	if s.hex {
		if len(text) != hex.EncodedLen(len(dst)) || strings.ContainsAny(text, "ABCDEF") {
			return false
		}
		_, err := hex.Decode(dst, []byte(text))
		return err == nil
	}
	if len(text) != strictBase64.EncodedLen(len(dst)) {
		return false
	}
	var room [66]byte // what the 88 characters of an Ed25519 signature could decode to
	n, err := strictBase64.Decode(room[:], []byte(text))
	copy(dst, room[:])
	return err == nil && n == len(dst)
}

// appendEntry adds an entry to the value of a signature header.
func (s *schemeRow) appendEntry(dst []byte, label string, signature []byte) []byte {
	if len(dst) > 0 {
		dst = append(dst, s.separator)
	}
	dst = append(dst, label...)
	if s.hex {
		return hex.AppendEncode(dst, signature)
	}
	return base64.StdEncoding.AppendEncode(dst, signature)
}
