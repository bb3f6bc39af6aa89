package capture

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var harForm = form{
	bodies: map[string]string{
		`{"log":{"entries":[{"request":{"headers":[],"postData":{"params":[{}]}}}` +
			`,{"request":{"headers":[{"name":":path","value":"/"},{"name":"x-signatur` +
			`e","value":"v1=a"}],"postData":{"text":"b"}}}]}}`: `b`,

		`{"log":{"entries":[{"request":{"headers":[{"name":":path","value":"/"},{` +
			`"name":"x-signature","value":"v1=a"}],"postData":{"text":"/w==","encodin` +
			`g":"base64"}}}]}}`: "\xff",
	},
	refusals: map[string]string{
		`{"log":{"entries":[{"request":{"headers":[{"name":":path","value":"/"},{` +
			`"name":"x-signature","value":"v1=a"}],"postData":{"text":"b"}}},{"reques` +
			`t":{"headers":[{"name":":path","value":"/"},{"name":"x-signature","value` +
			`":"v1=a"}],"postData":{"text":"b"}}}]}}`: `2 signed requests`,

		`{"log":{"entries":[{"request":{"headers":[],"postData":{"params":[{}]}}}` +
			`,{"request":{"headers":[],"postData":{"params":[{}]}}}]}}`: `none of the 2`,

		`{"log":{"entries":[]}}`: `no requests`,

		`{"log":{"entries":[{"request":{"headers":[{"name":":path","value":"/"},{` +
			`"name":"x-signature","value":"v1=a"}],"postData":{"params":[{"name":"a"}` +
			`]}}}]}}`: `parsed params`,

		`{"log":{"entries":[{"request":{"headers":[{"name":":path","value":"/"},{` +
			`"name":"x-signature","value":"v1=a"}],"bodySize":9}}]}}`: `leaves out`,
	},
}

func TestHAR(t *testing.T) { harForm.test(t) }

func FuzzHAR(f *testing.F) { harForm.fuzz(f) }

func TestHARKeepsTheTime(t *testing.T) {
	r := read(t, `{"log":{"entries":[{"startedDateTime":"2026-09-21T16:13:20.5+02:00","request":{}}]}}`)
	assert.EqualValues(t, 1790000000, r.Time.Unix())
}
