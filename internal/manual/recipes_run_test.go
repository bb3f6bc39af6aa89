package manual_test

import (
	"bytes"
	"context"
	"crypto/fips140"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/receive"
	"github.com/stdwebhook/stdwebhook/seal"
)

const recipeBody = `{"id":"evt_1"}`

// statusOf returns h's response to a request that is signed for recipeBody and carries body.
func statusOf(t *testing.T, h http.Handler, signer *stdwebhook.Signer, body io.Reader) int {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", body)
	require.NoError(t, signer.Sign(r.Header, "msg_1", []byte(recipeBody)))
	h.ServeHTTP(w, r)
	return w.Code
}

func exchange(t *testing.T, signer *stdwebhook.Signer, verifier *stdwebhook.Verifier) error {
	h := http.Header{}
	require.NoError(t, signer.Sign(h, "msg_1", []byte(recipeBody)))
	return errOf(verifier.Verify(h, []byte(recipeBody)))
}

func TestRecipesForReceivers(t *testing.T) {
	accept := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	secret := stdwebhook.GenerateSecret()
	ring := must(stdwebhook.NewKeyring(stdwebhook.Key{Secret: secret}))
	signer := must(stdwebhook.NewSigner(ring))
	h := must(hardenedServer(ring, receive.NewMemoryStore(0), accept)).Handler
	assert.Equal(t, http.StatusUnauthorized, statusOf(t, h, signer, strings.NewReader("changed")))
	assert.Equal(t, http.StatusAccepted, statusOf(t, h, signer, strings.NewReader(recipeBody)))
	assert.Equal(t, http.StatusOK, statusOf(t, h, signer, strings.NewReader(recipeBody)), "a duplicate")
}

func TestRecipeWithoutTheMiddleware(t *testing.T) {
	secret := stdwebhook.GenerateSecret()
	signer, verifier := must(stdwebhook.NewSigner(secret)), must(stdwebhook.NewVerifier(secret))
	var failure error
	h := webhookHandler(verifier, func(stdwebhook.Message) error { return failure })
	for body, want := range map[io.Reader]int{
		strings.NewReader(recipeBody):          http.StatusOK,
		strings.NewReader("changed"):           http.StatusUnauthorized,
		bytes.NewReader(make([]byte, 4<<20+1)): http.StatusRequestEntityTooLarge,
		iotest.ErrReader(io.ErrClosedPipe):     http.StatusServiceUnavailable,
		io.MultiReader():                       http.StatusServiceUnavailable,
	} {
		assert.Equal(t, want, statusOf(t, h, signer, body))
	}
	failure = errors.New("the database is down")
	assert.Equal(t, http.StatusInternalServerError, statusOf(t, h, signer, strings.NewReader(recipeBody)))
	assert.Equal(t, "msg_1", must(signAndVerify(secret.Reveal(), "msg_1", nil)).ID)
}

func TestRecipesForRotation(t *testing.T) {
	secret, text := newEndpointSecret()
	t.Setenv("STDWEBHOOK_SECRET", text)
	ring := must(stdwebhook.NewKeyring(stdwebhook.Key{Secret: secret}))
	signer, verifier := must(stdwebhook.NewSigner(ring)), must(loadVerifier())
	next := must(rotateSecret(signer, ring, func(saved stdwebhook.Keyring) error { ring = saved; return nil }))
	assert.Len(t, ring.All(), 2)
	assert.NoError(t, exchange(t, signer, verifier))
	require.NoError(t, reloadSecrets(verifier, next))
	assert.NoError(t, exchange(t, signer, verifier))
	assert.ErrorIs(t, exchange(t, must(stdwebhook.NewSigner(secret)), verifier), stdwebhook.ErrNoMatch)
}

func TestRecipesForEd25519(t *testing.T) {
	signer, public, err := ed25519Signer(stdwebhook.GenerateEd25519(), "ep_1")
	require.NoError(t, err)
	assert.NoError(t, exchange(t, signer, must(ed25519Verifier(public, "ep_1"))))
	assert.ErrorIs(t, exchange(t, signer, must(ed25519Verifier(public, "ep_2"))), stdwebhook.ErrNoMatch)

	for _, key := range [][]byte{bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte("a1"), 32)} {
		unmarked, marked := must(stdwebhook.SecretFromBytes(key)), must(markAsShared(key))
		assert.ErrorIs(t, errOf(stdwebhook.NewVerifier(unmarked, stdwebhook.WithV1a())), stdwebhook.ErrInvalidSecret)
		assert.NoError(t, errOf(stdwebhook.NewVerifier(marked, stdwebhook.WithV1a())))
		assert.True(t, marked.Equal(unmarked))
	}
}

func TestRecipesForStoringKeys(t *testing.T) {
	for _, secret := range []stdwebhook.Secret{
		stdwebhook.GenerateSecret(), must(stdwebhook.SecretFromBytes([]byte("\xff is not UTF-8 text"))),
	} {
		assert.True(t, secret.Equal(must(storedKey{[]byte(secret.Reveal()), secret.IsRaw()}.restore())))
	}
	sealer, err := seal.New(bytes.Repeat([]byte{1}, 32))
	if err != nil && fips140.Enforced() {
		t.Skip("package seal does not work in FIPS 140-only mode")
	}
	column, secretText, err := sealNewKeys(sealer, "ep_1")
	require.NoError(t, err)
	verifier := must(stdwebhook.NewVerifier(must(stdwebhook.ParseSecret(secretText))))
	assert.NoError(t, exchange(t, must(openSigner(sealer, column, "ep_1")), verifier))
	assert.ErrorIs(t, errOf(openSigner(sealer, column, "ep_2")), seal.ErrCorrupt)
}

func TestRecipesForSenders(t *testing.T) {
	secret := stdwebhook.GenerateSecret()
	verifier, statuses := must(stdwebhook.NewVerifier(secret)), make(chan int, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := verifier.VerifyRequest(r); errors.Is(err, stdwebhook.ErrChallenge) {
			respondToChallenge(w, r, verifier)
		} else if assert.NoError(t, err) {
			w.WriteHeader(<-statuses)
		}
	}))
	defer server.Close()
	client := must(deliver.NewClient(deliver.Config{Guard: deliver.Guard{InsecureAllowLocal: true}}))
	e := &endpoint{Endpoint: deliver.Endpoint{URL: server.URL, Signer: must(stdwebhook.NewSigner(secret))}}

	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
	assert.True(t, checkNewEndpoint(w, r, client, e.Endpoint))
	assert.False(t, checkNewEndpoint(w, r, must(newGuardedClient()), e.Endpoint))
	assert.Equal(t, http.StatusUnprocessableEntity, w.Code)

	assert.NoError(t, client.Challenge(t.Context(), e.Endpoint).Err)
	stranger := deliver.Endpoint{URL: server.URL, Signer: must(stdwebhook.NewSigner(stdwebhook.GenerateSecret()))}
	assert.ErrorIs(t, client.Challenge(t.Context(), stranger).Err, stdwebhook.ErrNoMatch)

	j := &job{ID: stdwebhook.NewMessageID(), Body: []byte(recipeBody)}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, again := attempt(cancelled, client, e, j)
	assert.True(t, again)
	assert.Zero(t, j.Attempts)
	for _, status := range []int{http.StatusBadGateway, http.StatusOK, http.StatusGone} {
		statuses <- status
		wait, again := attempt(t.Context(), client, e, j)
		assert.Equal(t, status == http.StatusBadGateway, again)
		assert.Equal(t, again, wait >= 5*time.Second)
		assert.Equal(t, status == http.StatusGone, e.Disabled)
	}
}
