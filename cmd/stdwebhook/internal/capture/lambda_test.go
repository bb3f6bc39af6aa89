package capture

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var lambdaForm = form{
	bodies: map[string]string{
		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"\u00e9\ud83d\ude00\/\r\n"}`: "é😀/\r\n",

		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":null}`: ``,

		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"/w==","isBase64Encoded":true}`: "\xff",

		`{"httpMethod":"POST","multiValueHeaders":{"x-signature":["v1=a"]},"body":"b"}`: `b`,

		"2026-09-21T14:13:20.000Z\tid\tINFO\tEVENT: {\"rawPath\":\"/\",\"headers\":{\"x-sig" +
			"nature\":\"v1=a\"},\r\"body\":\"b\"}\n": `b`,

		"START RequestId: 1\n[INFO] {oops\n{\"rawPath\":\"/\",\"headers\":{\"x-signature\":" +
			"\"v1=a\"},\"body\":\"b\"}\nEND RequestId: 1\n": `b`,

		`{"level":"INFO","message":{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"b"}}`: `b`,

		`{"level":30,"message":"got","event":{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"b"}}`: `b`,

		`{"level":"INFO","message":"got {\"rawPath\":\"/\",\"headers\":{\"x-signature\":\"v1=a\"},` +
			`\"body\":\"b\\n\"}"}`: "b\n",

		`event: {"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"b"}`: `b`,

		"{\n httpMethod: 'POST',\n headers: { 'x-signature': 'v1=a' },\n multiValueH" +
			"eaders: { 'x-signature': [Array] },\n body: 'a\\n' +\n `b'\"`\n}": "a\nb'\"",

		`{'rawPath': '/', 'headers': {'x-signature': 'v1=a'}, 'body': '\xe9', 'isBase64Encoded': False}`: `é`,
	},
	refusals: map[string]string{
		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":{"id":1}}`: `already parsed`,

		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"\ud83d"}`: `surrogate`,

		"{\"rawPath\":\"/\",\"headers\":{\"x-signature\":\"v1=a\"},\"body\":\"\xff\"}": `not UTF-8`,

		`{"rawPath":"/","headers":{"x-signature":"` +
			`v1=a"},"body":"{}","isBase64Encoded":true}`: `marked as base64`,

		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"b`: `cut short`,

		`{"rawPath":"/","headers":{"x-signature":"v1=a"},body: 'b'... 12 more characters}`: `console.log`,

		`{"headers":{"x-signature":"v1=a"},"body":"b"}`: `nothing marks it`,

		`{"message":{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":"b"}}`: `not a Lambda event`,
	},
	headers: []string{
		`{"rawPath":"/","headers":{"x-signature":"v1=a"},"body":{}}`,
	},
}

func TestLambda(t *testing.T) { lambdaForm.test(t) }

func FuzzLambda(f *testing.F) { lambdaForm.fuzz(f) }

func TestLambdaKeepsTheURLAndTime(t *testing.T) {
	const event = `{"httpMethod":"POST","path":"/a","headers":{"Host":"example.com"},`
	r := read(t, event+`"queryStringParameters":{"b":"c/"},
"requestContext":{"path":"/test/a","requestTimeEpoch":1790000000123}}`)
	assert.Equal(t, "POST https://example.com/test/a?b=c%2F", r.Method+" "+r.URL)
	assert.EqualValues(t, 1790000000, r.Time.Unix())
	r = read(t, event+`"queryStringParameters":{"b":"c%2F"},"requestContext":{"elb":{}}}`)
	assert.Equal(t, "https://example.com/a?b=c%2F", r.URL)
}
