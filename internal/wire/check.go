package wire

import (
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// BadSpec is the error for a field of a SchemeSpec. The problem is the rest of a sentence about it.
func BadSpec(field, problem string) error {
	return fault.Usage.Because("SchemeSpec."+field+" "+problem, "")
}

// IsNotText reports whether r is anything but visible ASCII or a space.
func IsNotText(r rune) bool { return r < ' ' || r > '~' }

// CheckNames makes sure that each of a scheme's canonical header names is valid and has one use.
func CheckNames(id, timestamp string, signatures []string) error {
	if len(signatures) == 0 || len(signatures) > MaxEntries || slices.Contains(signatures, "") {
		return BadSpec("SignatureHeaders", "must hold 1 to 20 names")
	}
	isNotToken := func(r rune) bool { return IsNotText(r) || strings.ContainsRune(` "(),/:;<=>?@[\]{}`, r) }
	// Package net/http sets these headers itself.
	taken := []string{"Host", "Connection", "Content-Length", "Trailer", "Transfer-Encoding"}
	for i, name := range append([]string{id, timestamp}, signatures...) {
		field := []string{"IDHeader", "TimestampHeader", "SignatureHeaders"}[min(i, 2)]
		switch {
		case strings.ContainsFunc(name, isNotToken):
			return BadSpec(field, "has "+fault.Quote(name)+", which is not a header name")
		case name != "" && slices.Contains(taken, name):
			return BadSpec(field, "has "+fault.Quote(name)+", which already has another use")
		}
		taken = append(taken, name)
	}
	return nil
}

// Check makes sure that a header's value reads back as the entries that were written.
func (l *List) Check(label string, format TimeFormat) error {
	timeLabel, digits := l.TimestampLabel, l.Encoding.Alphabet()
	inEntries := label + timeLabel + digits
	if timeLabel != "" {
		inEntries += format.Alphabet()
	}
	afterLabel, extendsLabel := strings.CutPrefix(timeLabel, label)
	switch {
	case strings.ContainsFunc(label, IsNotText) || strings.HasPrefix(label, " "):
		return BadSpec("Label", "must be visible ASCII, with no space in front")
	case strings.ContainsFunc(timeLabel, IsNotText) || strings.HasPrefix(timeLabel, " "):
		return BadSpec("TimestampLabel", "must be visible ASCII, with no space in front")
	case strings.ContainsFunc(l.Separators, IsNotText) || strings.ContainsAny(l.Separators, inEntries):
		return BadSpec("Separators", "must be ASCII that is not in Label, TimestampLabel, a signature or a timestamp")
	case timeLabel == "":
	case l.Separators == "":
		return BadSpec("TimestampLabel", "needs Separators, to part the timestamp from the signature")
	case strings.HasPrefix(label, timeLabel),
		extendsLabel && strings.Trim(afterLabel, strings.TrimSuffix(digits, "=")) == "":
		return BadSpec("TimestampLabel", "could also start a signature's entry; check it and Label")
	}
	return nil
}
