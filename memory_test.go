package stdwebhook_test

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func TestAllocations(t *testing.T) {
	skipUnderRace(t)
	id := strings.Repeat("a", 256)
	ring := ringOf(rawSecret(testKey), rawSecret(testText))
	for _, scheme := range stdwebhook.Schemes() {
		signer := must(stdwebhook.NewSigner(ring, stdwebhook.WithScheme(scheme)))
		v := must(stdwebhook.NewVerifier(ring, stdwebhook.WithScheme(scheme)))
		h := http.Header{}
		var err error
		assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { err = signer.Sign(h, id, testBody) }), 2.0, scheme)
		require.NoError(t, err)
		assert.Zero(t, testing.AllocsPerRun(100, func() { _, err = v.Verify(h, testBody) }), scheme)
		require.NoError(t, err)
	}
}

func TestManyTenantsStaySmall(t *testing.T) {
	skipUnderRace(t)
	const tenants = 100_000
	h := plainHeader(testID, testTimestamp)
	verifiers := make([]*stdwebhook.Verifier, tenants)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for i := range verifiers {
		verifiers[i] = must(stdwebhook.NewVerifier(must(stdwebhook.ParseSecret(strings.Clone(testText))), atTestNow))
	}
	for _, v := range verifiers {
		for range 3 {
			must(v.Verify(h, testBody))
		}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(verifiers)
	each := (after.HeapAlloc - before.HeapAlloc) / tenants
	t.Logf("%d bytes for each used verifier", each)
	assert.LessOrEqual(t, each, uint64(2048))
}
