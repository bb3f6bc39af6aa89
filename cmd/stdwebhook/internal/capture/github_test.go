package capture

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

var githubForm = form{
	bodies: map[string]string{
		"Headers\nRequest URL: https://example.com/a\nRequest method: POST\nX-Signat" +
			"ure: v1=a\nPayload\n{}\n": "{}\n",

		"Request URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=" +
			"a\n\nPayload\n\n{}": `{}`,

		"1a2b push\n2026-09-21 14:13:20\nRequest\nResponse 401\nRedeliver\nHeaders\nReq" +
			"uest URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=a\nP" +
			"ayload\n{}\n\nResponse 401\nHeaders\nX-Signature: b\nBody\nno": `{}`,

		"Request URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=" +
			"a\nPayload\r\n{}\r\nHeaders\r\nA: b": `{}`,
	},
	refusals: map[string]string{
		"Request URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=" +
			"a\n": `headers alone`,

		"Request URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=" +
			"a\n{\"a\":1}": `"Payload" line`,
	},
	headers: []string{
		"Headers\nRequest URL: https://example.com/a\nRequest method: POST\nX-Signat" +
			"ure: v1=a\n",
		"Request URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=" +
			"a\nResponse\nHeaders\nX-Signature: b",
	},
}

func TestGitHub(t *testing.T) { githubForm.test(t) }

func FuzzGitHub(f *testing.F) { githubForm.fuzz(f) }

func TestGitHubKeepsAndNamesAFinalNewline(t *testing.T) {
	const page = "Request URL: https://example.com/a\nRequest method: POST\nX-Signature: v1=a\nPayload\n{}"
	assert.Empty(t, read(t, page).Notes)
	r := read(t, page+"\r\n")
	assert.Equal(t, "{}\r\n", string(r.Body))
	assert.Contains(t, fmt.Sprint(r.Notes), "an editor probably added it")
}
