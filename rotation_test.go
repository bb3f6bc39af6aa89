package stdwebhook_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func expiries(ring stdwebhook.Keyring) (times []time.Time) {
	for _, key := range ring.All() {
		times = append(times, key.Expires)
	}
	return times
}

func TestParseKeyring(t *testing.T) {
	a, b := "whsec_"+b64(testKey[:24])[:30]+"v1", testText // a ends like Supabase's label
	for _, layout := range []string{
		"A B", "A,B", "A|B", "A, B,", "A\r\nB\r\n", "\ufeffA\n\nB", "v1,A|v1,B", "v1,A,v1,B", "v1,A B",
		`"A B"`, `"A","B"`, `"v1,A" 'v1,B'`, `"v1,A|v1,B"`,
	} {
		ring, err := stdwebhook.ParseKeyring(strings.NewReplacer("A", a, "B", b).Replace(layout))
		require.NoError(t, err, layout)
		assert.Equal(t, []string{a, b}, revealAll(ring), layout)
	}

	var ten string
	for _, secret := range generate(10, stdwebhook.GenerateSecret) {
		ten += secret.Reveal() + " "
	}
	assert.Len(t, must(stdwebhook.ParseKeyring(ten)).All(), 10)
	for text, cause := range map[string]string{
		" , ":               "no keys",
		a + " changeme":     "secret 2 of the list",
		a + " v1,":          "secret 2 of the list",
		a + " " + a:         "already holds",
		ten + a:             "at most 10",
		ten + a + " broken": "at most 10",
	} {
		err := errOf(stdwebhook.ParseKeyring(text))
		assert.ErrorIs(t, err, stdwebhook.ErrInvalidSecret, text)
		assert.ErrorContains(t, err, cause, text)
	}
}

func TestParseRawKeyring(t *testing.T) {
	for _, text := range []string{"a, b|c\nv1,d", "\ufeffa, b|c\r\nv1,d\r\n", "\na, b|c\n \nv1,d\n\n", "a, b|c\rv1,d"} {
		ring := must(stdwebhook.ParseRawKeyring(text))
		assert.Equal(t, []string{"a, b|c", "v1,d"}, revealAll(ring), "%q", text)
		assert.True(t, ring.All()[1].Secret.IsRaw())
	}
	assert.ErrorContains(t, errOf(stdwebhook.ParseRawKeyring("one\ntwo \n")), "white space")
	assert.ErrorIs(t, errOf(stdwebhook.ParseRawKeyring("\n")), stdwebhook.ErrInvalidSecret)
}

func TestNewKeyringRefuses(t *testing.T) {
	private := stdwebhook.GenerateEd25519()
	for cause, keys := range map[string][]stdwebhook.Key{
		"no keys":       nil,
		"cannot expire": {{Secret: testSecret, Expires: testNow}},
		"unset":         {{Secret: testSecret}, {}},
		"already holds": {{Secret: private}, {Secret: must(private.Public())}},
	} {
		err := errOf(stdwebhook.NewKeyring(keys...))
		assert.ErrorIs(t, err, stdwebhook.ErrInvalidSecret)
		assert.ErrorContains(t, err, cause)
	}
}

func TestKeyringIsImmutable(t *testing.T) {
	keys := []stdwebhook.Key{{Secret: testSecret}}
	ring := must(stdwebhook.NewKeyring(keys...))
	clear(keys)
	clear(ring.All())
	must(ring.Rotate(stdwebhook.GenerateSecret(), testNow, time.Hour))
	assert.Equal(t, []string{testText}, revealAll(ring))
	assert.Equal(t, []time.Time{{}}, expiries(ring))
}

func TestRotate(t *testing.T) {
	s := generate(4, stdwebhook.GenerateSecret)
	hour := func(n time.Duration) time.Time { return testNow.Add(n * time.Hour) }

	ring := must(ringOf(s[0]).Rotate(s[1], hour(0), 2*time.Hour))
	ring = must(ring.Rotate(s[2], hour(1), 24*time.Hour))
	assert.Equal(t, []string{s[2].Reveal(), s[1].Reveal(), s[0].Reveal()}, revealAll(ring))
	assert.Equal(t, []time.Time{{}, hour(25), hour(2)}, expiries(ring), "no key is extended")
	assert.Equal(t, []time.Time{{}, hour(3), hour(3)}, expiries(must(ring.Rotate(s[3], hour(2), time.Hour))),
		"one ends sooner, one is gone")
	assert.Equal(t, []string{s[3].Reveal()}, revealAll(must(ring.Rotate(s[3], hour(1), 0))))

	assert.ErrorContains(t, errOf(ring.Rotate(s[0], hour(99), time.Hour)), "already holds")
	assert.ErrorContains(t, errOf(ring.Rotate(s[3], hour(1), -1)), "negative")
	assert.ErrorContains(t, errOf(ring.Rotate(s[3], time.Time{}, time.Hour)), "unset")
	assert.ErrorIs(t, errOf(ring.Rotate(stdwebhook.Secret{}, hour(1), time.Hour)), stdwebhook.ErrInvalidSecret)

	full := ringOf(generate(10, stdwebhook.GenerateSecret)...)
	assert.ErrorContains(t, errOf(full.Rotate(s[0], testNow, time.Hour)), "at most 10")
	assert.NoError(t, errOf(full.Rotate(s[0], testNow, 0)))
}

func TestExpiryGoesByTheLocalClock(t *testing.T) {
	next := stdwebhook.GenerateSecret()
	ring := must(ringOf(testSecret).Rotate(next, testNow, time.Minute))
	end := testNow.Add(time.Minute)

	old, v := signed(t, testSecret, testBody), verifier(t, ring)
	assert.Equal(t, testSecret.Fingerprint(), must(v.VerifyAt(old, testBody, end.Add(-1))).KeyFingerprint)
	assert.ErrorIs(t, errOf(v.VerifyAt(old, testBody, end)), stdwebhook.ErrNoMatch)

	both := signed(t, ring, testBody)
	assert.Equal(t, signed(t, next, testBody).Get("webhook-signature")+" "+old.Get("webhook-signature"),
		both.Get("webhook-signature"))
	assert.Equal(t, next.Fingerprint(), must(v.Verify(both, testBody)).KeyFingerprint)

	require.NoError(t, must(stdwebhook.NewSigner(ring)).SignAt(both, testID, testBody, end))
	assert.Len(t, strings.Fields(both.Get("webhook-signature")), 1)
}

func TestUnsetTimeDoesNotReviveAKey(t *testing.T) {
	github, old := stdwebhook.WithScheme(stdwebhook.GitHub()), rawSecret("old")
	v := verifier(t, must(ringOf(old).Rotate(rawSecret("new"), testNow, time.Hour)), github)
	h := signed(t, old, testBody, github)
	assert.NoError(t, errOf(v.Verify(h, testBody)))
	assert.ErrorIs(t, errOf(v.VerifyAt(h, testBody, time.Time{})), stdwebhook.ErrNoMatch)
}

func TestSetKeysKeepsTheOldOnError(t *testing.T) {
	signer, v := must(stdwebhook.NewSigner(testSecret)), verifier(t, testSecret)
	for _, bad := range []stdwebhook.Keys{nil, stdwebhook.Keyring{}, stdwebhook.GenerateEd25519()} {
		assert.ErrorIs(t, signer.SetKeys(bad), stdwebhook.ErrInvalidSecret)
		assert.ErrorIs(t, v.SetKeys(bad), stdwebhook.ErrInvalidSecret)
	}
	h := http.Header{}
	require.NoError(t, signer.SignAt(h, testID, testBody, testNow))
	assert.Equal(t, testSecret.Fingerprint(), must(v.Verify(h, testBody)).KeyFingerprint)
}

func TestRotationWhileInUse(t *testing.T) {
	signer, v := must(stdwebhook.NewSigner(testSecret)), verifier(t, testSecret)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 500 {
				h := http.Header{}
				assert.NoError(t, signer.SignAt(h, testID, testBody, testNow))
				assert.NoError(t, errOf(v.Verify(h, testBody)))
			}
		})
	}
	for range 500 {
		ring := must(ringOf(testSecret).Rotate(stdwebhook.GenerateSecret(), testNow, time.Hour))
		assert.NoError(t, signer.SetKeys(ring))
		assert.NoError(t, v.SetKeys(ring))
	}
	group.Wait()
}

func TestRotationInADescribedScheme(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		spec := specFor(algorithm, "{body}")
		next := rawSecret(testText)
		switch algorithm {
		case stdwebhook.Ed25519:
			next = stdwebhook.GenerateEd25519()
		case stdwebhook.ECDSAP256:
			next = must(stdwebhook.SecretFromPublicKey(otherECDSA.Public()))
		}
		ring, end := must(ringOf(spec.secret()).Rotate(next, testNow, time.Hour)), testNow.Add(time.Hour)
		v, old := spec.verifier(t), spec.header("", "", testBody)
		require.NoError(t, v.SetKeys(ring))
		assert.Equal(t, spec.secret().Fingerprint(), must(v.Verify(old, testBody)).KeyFingerprint)
		assert.ErrorIs(t, errOf(v.VerifyAt(old, testBody, end)), stdwebhook.ErrNoMatch)
		assert.Equal(t, stdwebhook.CauseExpiredKey, v.Diagnose(old, testBody, end)[0].Cause)
		if algorithm == stdwebhook.ECDSAP256 {
			continue
		}
		h := http.Header{}
		require.NoError(t, spec.signer(t, ring).SignAt(h, "", testBody, testNow))
		newest, rest, _ := strings.Cut(h.Get("X-Sig"), ",")
		assert.Equal(t, old.Get("X-Sig"), rest)
		assert.Equal(t, next.Fingerprint(), must(v.Verify(h, testBody)).KeyFingerprint)
		require.NoError(t, spec.signer(t, ring).SignAt(h, "", testBody, end))
		assert.Equal(t, newest, h.Get("X-Sig"))

		spec.Separators = ""
		require.NoError(t, spec.signer(t, ring).SignAt(h, "", testBody, testNow))
		assert.Equal(t, newest, h.Get("X-Sig"), "a header that holds one signature gets the newest")
	}
}
