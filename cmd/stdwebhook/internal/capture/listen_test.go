package capture

import "testing"

var listenForm = form{
	bodies: map[string]string{
		`[{"target":"/","headers":{"X-Signature":["v1=a"]},"body_base64":"Yg=="}]`: "b",

		`{"method":"POST","target":"/","headers":{"X-Signature":["v1=a"]},"body_b` +
			"ase64\":\"/w==\"}\n": "\xff",

		`{"method":"POST","target":"/","headers":{"X-Signature":["v1=a"]},"body_base64":""}`: ``,

		"listening on http://127.0.0.1:1\n{\"target\":\"/\",\"headers\":{},\"body_base64\"" +
			":\"\"}\n{\"method\":\"POST\",\"target\":\"/\",\"headers\":{\"X-Signature\":[\"v1=a\"]},\"b" +
			"ody_base64\":\"Yg==\"}\n": `b`,
	},
	refusals: map[string]string{
		`{"method":"POST","target":"/","headers":{"X-Signature":["v1=a"]},"body_b` +
			"ase64\":\"\"}\n{\"method\":\"POST\",\"target\":\"/\",\"headers\":{\"X-Signature\":[\"v1=a" +
			"\"]},\"body_base64\":\"\"}\n": `2 signed requests`,

		`{"method":"POST","target":"/","headers":{"X-Signature":["v1=a"]},"body_b` +
			`ase64":"","error":"the body is over 32 MiB"}`: `could not read`,
	},
}

func TestListen(t *testing.T) { listenForm.test(t) }

func FuzzListen(f *testing.F) { listenForm.fuzz(f) }
