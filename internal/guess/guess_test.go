package guess

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func zip(t testing.TB, level int, data []byte) []byte {
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, level)
	require.NoError(t, err)
	w.Name = "event.json"
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

// inflated returns the gzip guess, after running through all the others.
func inflated(body []byte) (text string, found bool) {
	for g := range Originals(body, 1<<20, NewBudget(len(body))) {
		if g.Cause == "body_gzip" {
			text, found = string(g.Body), true
		}
	}
	return text, found
}

func TestGunzipReadsEveryLevel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for level := gzip.HuffmanOnly; level <= gzip.BestCompression; level++ {
		var data []byte
		for _, size := range []int{0, 1, 100, 50 << 10} {
			for len(data) < size {
				data = append(data, []byte(string(random.Int32N(1<<random.IntN(16))))...)
				from := max(0, len(data)-random.IntN(1<<random.IntN(16)))
				data = append(data, data[from:min(len(data), from+random.IntN(1<<random.IntN(10)))]...)
			}
			text, found := inflated(slices.Concat(zip(t, level, data), zip(t, level, []byte("end"))))
			assert.True(t, found && text == string(data)+"end", "level %d, size %d", level, size)
		}
	}
}

// FuzzOriginals checks that no body causes a panic or is changed, and that compress/gzip agrees on gzip.
func FuzzOriginals(f *testing.F) {
	const text = `{"a":[1,{},[]],"s":"<é😀/> \ud83d\ude00 \ud800\n"}` + "\r\n"
	for _, seed := range []string{
		text, "ImV3PT0i\n", `"\"a\u00e9\""`, `{\"a\":1}`, `bytearray(b'\xe9\n')`, `{"type":"Buffer","data":[1,20]}`,
		"\xff\xfea\x00\x3d\xd8\x00\xde", "Ã©â‚¬", "\x80\xe9\n", "a=%2a+b&c=%", `payload={"a":"~"}`, `[1e+5,"+\""]`,
	} {
		f.Add([]byte(seed))
	}
	for level := gzip.HuffmanOnly; level <= gzip.BestSpeed; level++ {
		f.Add(zip(f, level, []byte(strings.Repeat(text, 5))))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		before := string(body)
		Damage(body, NewBudget(len(body)))
		got, found := inflated(body)
		assert.Equal(t, before, string(body))
		if r, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			if want, err := io.ReadAll(r); err == nil && len(want) <= 1<<20 && len(body) <= maxGzipInput {
				assert.True(t, found && got == string(want))
			}
		}
	})
}

func TestOriginalsAreDistinct(t *testing.T) {
	const body = `{"a": ["<é/"]}` + "\n"
	seen := map[string]bool{body: true}
	for g := range Originals([]byte(body), 1<<20, NewBudget(len(body))) {
		assert.False(t, seen[string(g.Body)], g.Advice)
		seen[string(g.Body)] = true
	}
	assert.Greater(t, len(seen), 48, "twelve layouts of four escapings")
}

func TestBudget(t *testing.T) {
	b := NewBudget(0)
	buf, ok := b.Grow(nil, fixedMemory/2)
	assert.True(t, ok)
	_, ok = b.Grow(buf, fixedMemory/2)
	assert.True(t, ok, "reuse is free")
	assert.False(t, b.Short())
	_, ok = b.Grow(nil, fixedMemory/2)
	assert.False(t, ok)
	assert.True(t, b.Short())

	assert.False(t, b.Spend(workPerByte*referenceSize))
	assert.True(t, b.Spend(referenceSize), "a refusal costs nothing")
	b.Charge(Check{Size: workPerByte * referenceSize, Entries: 1})
	for g := range Originals([]byte("{\"long enough\":\"to have a price\"}\n"), 1<<20, b) {
		assert.Fail(t, "an empty budget made a guess", g.Advice)
	}
}
