package providers

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

// decodeLoosely reads JSON as a handler would, with the case folding of encoding/json.
func decodeLoosely[T any](t *testing.T, data []byte, into *T) {
	require.NoError(t, json.Unmarshal(data, into), "%s", data)
}

func TestStrictObject(t *testing.T) {
	fields, err := strictObject([]byte(` {"ask" : "a\n", "x":1, "x":2, "n":-5, "none":null} `), "ask")
	require.NoError(t, err)
	for name, want := range map[string]string{"ask": "a\n", "n": "-5", "none": "", "absent": ""} {
		text, err := fields.strictDigits(name)
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
	_, err = fields.strictText("n")
	assert.ErrorIs(t, err, stdwebhook.ErrNoMatch)

	for _, data := range []string{
		``, `null`, `[]`, `"{}"`, `{} {}`, `{"ask":1,}`, `{"ask":1,"ask":1}`, `{"ask":null,"ask":1}`, `{"Ask":1}`,
		`{"ask":1,"\u0061sk":2}`, `{"ask":1,"aſk":2}`, `{"ask":1,"as\u212a":2}`,
	} {
		_, err := strictObject([]byte(data), "ask")
		assert.ErrorIs(t, err, stdwebhook.ErrNoMatch, data)
	}
}

func FuzzStrictObject(f *testing.F) {
	for _, seed := range []string{`{"ask":1}`, `{ "ask" : {} , "b":2}`, `{"b":[] ,"ask":"x"}`, `{"ask":1,"ASK":2}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fields, err := strictObject(data, "ask")
		if err != nil {
			return
		}
		var loose struct{ Ask json.RawMessage }
		decodeLoosely(t, data, &loose)
		require.Equal(t, fields["ask"], loose.Ask)

		delete(fields, "ask")
		require.Equal(t, fields, objectOf(withoutMember(data, "ask")))
	})
}
