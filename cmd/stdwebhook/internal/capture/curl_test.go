package capture

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var curlForm = form{
	bodies: map[string]string{
		`curl u -H 'x-signature: v1=a' -d 'it'\''s'`: `it's`,

		`curl u -H 'x-signature: v1=a' -d 'a'"'"'b'`: `a'b`,

		`curl u -H 'x-signature: v1=a' --data-raw $'\n\041\u0021\xff\'\\\q\ud83d\ude00'`: "\n!!\xff'\\\\q😀",

		`curl u -H 'x-signature: v1=a' -d "{\"a\":\"\$b\n\"}"`: `{"a":"$b\n"}`,

		`curl u -H 'x-signature: v1=a' -da -d b --data=c`: `a&b&c`,

		`curl u -H 'x-signature: v1=a' --json a --json b`: `ab`,

		`curl u -H 'x-signature: v1=a' --data-raw @a`: `@a`,

		"curl u -H 'x-signature: v1=a' -d '$(a) `b`'": "$(a) `b`",

		"curl u -H 'x-signature: v1=a' -d 'a\r\nb'": "a\r\nb",

		`curl u -H 'x-signature: v1=a' --data-urlencode 'a=b c/'`: `a=b+c%2F`,

		"$ curl -sSLXPOST u \\ \r\n -H'x-signature: v1=a' \\\n--compressed -d ''\n": ``,

		"curl a ;\ncurl u -H 'x-signature: v1=a' -d b": `b`,

		"curl ^\"u^\" ^\r\n  -H ^\"x-signature: v1=a^\" ^\r\n  --data-raw ^\"^{^\n\n ^\\^\"a^\\" +
			"^\":^\\^\"5^%^a ^& ^\\^\\n^\\^\"^}^\"\r\n": "{\n \"a\":\"5%a & \\n\"}",

		"curl ^\"u^\" ^\r\n  -H ^\"x-signature: v1=a^\" ^\r\n  --data-raw ^\"{\\\"a\\\":\\\"\\$\\\"" +
			`}^"`: `{"a":"$"}`,

		`curl "u" -H "x-signature: v1=a" --data "{""a"":""5"%"""}"`: `{"a":"5%"}`,

		"curl \"u\" -H \"x-signature: v1=a\" ^\n--data \"{\\\"a\\\":\\\"^b\\\"}\"": `{"a":"^b"}`,

		"curl \"u\" -H \"x-signature: v1=a\" ^\n-d \"^{^\\^\"a^\\^\":1^}\"": `{"a":1}`,
	},
	refusals: map[string]string{
		`curl u -H 'x-signature: v1=a' -d @a`: `names a file`,

		`curl u -H 'x-signature: v1=a' -H @a`: `names a file`,

		`curl u -H 'x-signature: v1=a' -T a`: `names a file`,

		`curl u -H 'x-signature: v1=a' --data-urlencode a@b`: `names a file`,

		`curl u -H 'x-signature: v1=a' -d "$(cat a)"`: `needs a shell`,

		"curl u -H 'x-signature: v1=a' -d `a`": `needs a shell`,

		`curl u -H 'x-signature: v1=a' -d $A`: `needs a shell`,

		`curl u -H 'x-signature: v1=a' | sh`: `needs a shell`,

		`curl u -H 'x-signature: v1=a' ; ls`: `follows the curl`,

		`curl u -H 'x-signature: v1=a' -d 'a`: `never closed`,

		`curl u -H 'x-signature: v1=a' -F a=b`: `form fields`,

		`curl u -H 'x-signature: v1=a' --new a`: `not known`,

		`curl u -H 'x-signature: v1=a' -H $'a: b\r\nc: d'`: `line break`,
	},
	headers: []string{
		`curl u -H 'x-signature: v1=a' -d @a`,
	},
}

func TestCurl(t *testing.T) { curlForm.test(t) }

func FuzzCurl(f *testing.F) { curlForm.fuzz(f) }

func TestCurlKeepsTheTarget(t *testing.T) {
	r := read(t, `curl 'https://example.com/a?b\[0\]=c' -d e`)
	assert.Equal(t, "POST https://example.com/a?b[0]=c", r.Method+" "+r.URL)
}

func FuzzCurlQuoting(f *testing.F) {
	f.Add("{\"a\": \"it's $b \\ ^\"}\r\n\xff")
	f.Fuzz(func(t *testing.T, body string) {
		for _, word := range []string{
			"'" + strings.ReplaceAll(body, "'", `'\''`) + "'",
			"$'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`).Replace(body) + "'",
		} {
			assert.Equal(t, body, string(read(t, "curl u \\\n --data-raw "+word).Body))
		}
	})
}
