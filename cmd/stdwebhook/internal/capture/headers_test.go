package capture

import "testing"

var headersForm = form{
	refusals: map[string]string{
		`{"x-signature":"v1=a"}`: `headers alone`,
	},
	headers: []string{
		`{"x-signature":"v1=a","content-length":2}`,
		`{"X-Signature":["v1=a"]}`,
		`[["x-signature","v1=a"]]`,
		`[{"name":"x-signature","value":"v1=a"}]`,
		"[\n 'Host',\n 'a',\n 'X-Signature',\n 'v1=a'\n]",
		"Headers {\n host: 'a',\n 'x-signature': 'v1=a'\n}",
		"[Object: null prototype] {\n 'x-signature': [ 'v1=a' ]\n}",
		`Map(1) { 'x-signature' => 'v1=a' }`,
		`headers: { 'x-signature': 'v1=a' }`,
		`Headers({'x-signature': 'v1=a'})`,
		`[(b'x-signature', b'v1=a')]`,
		`EnvironHeaders([('X-Signature', 'v1=a')])`,
		`{"headers":{"x-signature":"v1=a"}}`,
	},
}

func TestHeaders(t *testing.T) { headersForm.test(t) }

func FuzzHeaders(f *testing.F) { headersForm.fuzz(f) }
