package capture

import "testing"

var phpForm = form{
	refusals: map[string]string{
		"Array\n(\n [A] => b\n)": `headers alone`,
	},
	headers: []string{
		"Array\n(\n    [A] => \n    [argv] => Array\n        (\n        )\n\n    [HTTP_X" +
			"_SIGNATURE] => v1=a\n)",
		`Array ( [Host] => a [X-Signature] => v1=a )`,
		"array(2) {\n  [\"HTTP_X_SIGNATURE\"]=>\n  string(4) \"v1=a\"\n  [\"argv\"]=>\n  ar" +
			"ray(0) {\n  }\n}",
	},
}

func TestPHP(t *testing.T) { phpForm.test(t) }

func FuzzPHP(f *testing.F) { phpForm.fuzz(f) }
