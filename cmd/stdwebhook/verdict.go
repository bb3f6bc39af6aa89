package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

// A verdict is what verify and listen say about one request.
type verdict struct {
	Valid          bool      `json:"valid"`
	ID             string    `json:"id,omitempty"`
	Timestamp      int64     `json:"timestamp,omitempty"`
	KeyFingerprint string    `json:"key_fingerprint,omitempty"`
	Error          string    `json:"error,omitempty"`
	Findings       []finding `json:"findings,omitempty"`
	Notes          []string  `json:"notes,omitempty"`
}

type finding struct {
	Cause  stdwebhook.Cause `json:"cause"`
	Advice string           `json:"advice"`
}

func judge(v *stdwebhook.Verifier, h http.Header, body []byte, at time.Time) verdict {
	msg, err := v.VerifyAt(h, body, at)
	if err == nil {
		return verdict{Valid: true, ID: msg.ID, Timestamp: max(msg.Timestamp.Unix(), 0), KeyFingerprint: msg.KeyFingerprint}
	}
	result := verdict{Error: inFlagTerms(err.Error())}
	for _, f := range v.Diagnose(h, body, at) {
		result.Findings = append(result.Findings, finding{f.Cause, inFlagTerms(f.Advice)})
	}
	return result
}

func (v verdict) print(t *terminal) {
	if v.Valid {
		line := "verified: key " + v.KeyFingerprint
		if v.ID != "" {
			line += ", id " + v.ID
		}
		if v.Timestamp != 0 {
			line += ", signed " + time.Unix(v.Timestamp, 0).UTC().Format(time.RFC3339)
		}
		t.print(line)
		return
	}
	headline := v.Error
	if len(v.Findings) > 0 {
		headline, _, _ = strings.Cut(v.Error, ": ") // the findings give the detail
	}
	t.print("refused: " + headline)
	for _, f := range v.Findings {
		t.print(fmt.Sprintf("  %s: %s", f.Cause, f.Advice))
	}
	for _, note := range v.Notes {
		t.print("  note: " + note)
	}
}
