package recipes

import (
	"context"
	"database/sql"
	"net/http"
	"strings"
	"testing"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/interop/stores/redistest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASecretPerTenant(t *testing.T) {
	tenants := map[string]Tenant{
		"acme": {"1", stdwebhook.GenerateSecret()}, "globex": {"2", stdwebhook.GenerateSecret()},
	}
	acme, _ := newPair(t, tenants["acme"].Secret)
	globex, _ := newPair(t, tenants["globex"].Secret)
	mux, app := http.NewServeMux(), &application{}
	require.NoError(t, MountTenants(mux, func(_ context.Context, name string) (Tenant, error) {
		if tenant, ok := tenants[strings.ToLower(name)]; ok {
			return tenant, nil
		} else if name == "outage" {
			return Tenant{}, sql.ErrConnDone
		}
		return Tenant{}, sql.ErrNoRows
	}, app))
	url := serve(t, mux)
	send := func(signer *stdwebhook.Signer, tenant string) int {
		return post(t, url+"/webhooks/"+tenant, sign(t, signer, "msg_1", payload), payload).status
	}

	assert.Equal(t, http.StatusUnauthorized, send(acme, "globex"))
	assert.Equal(t, http.StatusUnauthorized, send(acme, "nobody"))
	assert.Equal(t, http.StatusServiceUnavailable, send(acme, "outage"))
	assert.Empty(t, app.seen())
	assert.Equal(t, http.StatusNoContent, send(acme, "acme"))
	assert.Equal(t, http.StatusOK, send(acme, "ACME"), "another spelling is the same tenant")
	assert.Equal(t, http.StatusNoContent, send(globex, "globex"), "one tenant's id does not suppress another's")
}

func TestGitHubKey(t *testing.T) {
	const text = "a secret chosen by the repository's owner"
	secret, err := stdwebhook.ParseRawSecret(text)
	require.NoError(t, err)
	signer, err := stdwebhook.NewSigner(secret, stdwebhook.WithScheme(stdwebhook.GitHub()))
	require.NoError(t, err)
	verify, err := GitHubMiddleware(text)
	require.NoError(t, err)
	app := &application{}
	url := serve(t, verify(app))
	eventType := "push"
	send := func(delivery, signed, body string) int {
		h := sign(t, signer, "", signed)
		h.Set("X-GitHub-Event", eventType)
		h.Set("X-GitHub-Delivery", delivery)
		return post(t, url, h, body).status
	}

	assert.Equal(t, http.StatusUnauthorized, send("1", payload, "forged"))
	assert.Empty(t, app.seen())
	assert.Equal(t, http.StatusNoContent, send("1", payload, payload))
	assert.Equal(t, http.StatusOK, send("1", payload, payload))
	assert.Equal(t, http.StatusNoContent, send("2", payload, payload), "distinct events can share a body")
	assert.Equal(t, http.StatusNoContent, send("2", "{}", "{}"), "a borrowed delivery id suppresses no other body")
	eventType = "delete"
	assert.Equal(t, http.StatusNoContent, send("1", payload, payload), "a copy of another type suppresses nothing")
}

func TestReplicasShareRedis(t *testing.T) {
	addr := redistest.New(t).Addr
	signer, verifier := newPair(t, stdwebhook.GenerateSecret())
	app := &application{}
	replica := func() string {
		verify, client, err := RedisMiddleware(verifier, addr)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, client.Close()) })
		return serve(t, verify(app))
	}
	first, second := replica(), replica()

	h := sign(t, signer, "msg_1", payload)
	app.onNext(func() error { return assert.AnError })
	assert.Equal(t, http.StatusUnauthorized, post(t, first, h, "forged").status)
	assert.Equal(t, http.StatusInternalServerError, post(t, first, h, payload).status)
	assert.Equal(t, http.StatusNoContent, post(t, second, h, payload).status)
	assert.Equal(t, http.StatusOK, post(t, first, h, payload).status)
	assert.Len(t, app.seen(), 2)
}
