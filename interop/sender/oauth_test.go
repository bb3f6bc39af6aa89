package sender

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/outbox"
	"github.com/stdwebhook/stdwebhook/seal"
)

const clientSecret = "the-client-secret"

func withOAuth(db *sql.DB, sealer *seal.Sealer, client *deliver.Client) (*OAuth, outbox.Config) {
	var config outbox.Config
	oauth := &OAuth{DB: db, Sealer: sealer, Client: client, Timeout: 5 * time.Second}
	config.Prepare, config.OnAttempt = oauth.Prepare, oauth.OnAttempt
	return oauth, config
}

// An oauthRig has one customer, acme, whose endpoint accepts only the newest token that is not revoked.
type oauthRig struct {
	app
	oauth            *OAuth
	to               Destination
	id, tokenURL     string
	fetches, revoked atomic.Int64
	lifetime         atomic.Int64
	last             atomic.Value // It holds the Authorization of the last request to the endpoint.
}

func newOAuthRig(t *testing.T) *oauthRig {
	db := openDB(t)
	must(db.ExecContext(t.Context(), OAuthTable))
	oauth, config := withOAuth(db, newSealer(), must(deliver.NewClient(deliver.Config{Guard: local})))
	g := &oauthRig{app: newApp(t, db, config), oauth: oauth}
	g.lifetime.Store(3600)
	g.tokenURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		assert.Equal(t, []string{"shop", clientSecret, "client_credentials", "a b"},
			[]string{id, secret, r.FormValue("grant_type"), r.FormValue("scope")})
		respond(200, fmt.Sprintf(`{"access_token":"t%d","expires_in":%d}`, g.fetches.Add(1), g.lifetime.Load()))(w, r)
	})
	g.to = Destination{"acme", serve(t, func(w http.ResponseWriter, r *http.Request) {
		g.last.Store(r.Header.Get("Authorization"))
		n := g.fetches.Load()
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer t", n) || n == g.revoked.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})}
	g.id = g.endpoint("acme", g.to.URL)
	g.save(g.tokenURL)
	return g
}

// save gives the credentials as they are often pasted.
func (g *oauthRig) save(tokenURL string) {
	c := Credentials{" " + tokenURL + "\n", "shop ", clientSecret + "\n", "a b"}
	require.NoError(g.t, g.oauth.Save(g.t.Context(), g.to, c))
}

func respond(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) //nolint:gosec // The body is JSON that the test chose.
	}
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Until then, the server does not notice that the client has gone.
	<-r.Context().Done()
}

func TestOAuthSharesATokenUntilItIsRefusedOrOutdated(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	g.publish("acme", slices.Repeat([]outbox.Event{paid}, 12)...)
	g.start()
	g.awaitDelivered("acme", 12)
	assert.EqualValues(t, 1, g.fetches.Load())

	g.revoked.Store(1)
	g.publish("acme", paid)
	g.awaitDelivered("acme", 13)
	assert.EqualValues(t, 2, g.fetches.Load())

	g.lifetime.Store(1) // x/oauth2 takes a token for expired ten seconds early.
	g.save(g.tokenURL)
	for _, want := range []string{"Bearer t3", "Bearer t4"} {
		g.ping("acme", g.id)
		assert.Equal(t, want, g.last.Load())
	}
}

func TestOAuthVerifiesWithANewToken(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	g.ping("acme", g.id)
	require.ErrorIs(t, g.VerifyEndpoint(t.Context(), "acme", g.id), outbox.ErrUnverified)
	assert.Equal(t, "Bearer t2", g.last.Load())
}

func TestOAuthIsBoundToTheAccountAndTheURL(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	require.Equal(t, http.StatusOK, g.ping("acme", g.id).Status)
	g.ping("other", g.endpoint("other", g.to.URL))
	assert.Empty(t, g.last.Load())
	g.ping("acme", g.id)
	g.move("acme", g.id, g.to.URL+"/new")
	g.ping("acme", g.id)
	assert.Empty(t, g.last.Load())

	var sealed string
	require.NoError(t, g.db.QueryRowContext(t.Context(), `SELECT sealed_secret FROM oauth_credentials`).Scan(&sealed))
	assert.NotContains(t, sealed, clientSecret)
	must(g.db.ExecContext(t.Context(), `UPDATE oauth_credentials SET url = url || '/new'`))
	_, err := g.Ping(t.Context(), "acme", g.id)
	assert.ErrorIs(t, err, deliver.ErrSender, "a row that was moved does not open")
}

func TestATokenServersFailureIsTheCustomers(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	redirect := http.RedirectHandler(g.tokenURL, http.StatusTemporaryRedirect)
	const invalid = "the token server could not be reached, or its response was not valid"
	const badToken = "the token is not valid in a header"
	for _, c := range []struct {
		server http.HandlerFunc
		want   string
	}{
		{respond(401, `{"error":"`+clientSecret+`"}`), "the token server gave no token (status 401)"},
		{respond(500, clientSecret), "the token server gave no token (status 500)"},
		{redirect.ServeHTTP, "the token server gave no token (status 307)"},
		{respond(200, "<html>"), invalid},
		{respond(200, "{}"), invalid},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, invalid},
		{respond(200, `{"access_token":"a\r\nX-B: c"}`), badToken},
		{respond(200, `{"access_token":"a\n"}`), badToken},
		{respond(200, `{"access_token":"`+strings.Repeat("a", 20_000)+`"}`), badToken},
	} {
		g.save(serve(t, c.server))
		a := g.ping("acme", g.id)
		assert.Equal(t, outbox.CodeCredentials, a.Code)
		assert.Equal(t, c.want, a.Error)
	}

	g.save(g.tokenURL)
	strict := deliver.Guard{InsecureAllowLocal: true, Deny: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	g.oauth.Client = must(deliver.NewClient(deliver.Config{Guard: strict}))
	assert.Equal(t, "the token URL is not allowed", g.ping("acme", g.id).Error)
	assert.ErrorIs(t, g.oauth.Save(t.Context(), g.to, Credentials{TokenURL: g.tokenURL}), deliver.ErrRefused)
	assert.Zero(t, g.fetches.Load())
	assert.Nil(t, g.last.Load())
}

// If the requests waited for the token server in turn, the later ones would pass Deliver.Timeout.
func TestATokenServerThatHangsIsTheCustomersForEveryRequest(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	g.oauth.Timeout = time.Second
	g.save(serve(t, hang))
	var pings sync.WaitGroup
	for range 15 {
		pings.Go(func() {
			if d, err := g.Ping(t.Context(), "acme", g.id); assert.NoError(t, err) {
				assert.Equal(t, "the token server did not respond in time", d.Log[0].Error)
			}
		})
	}
	pings.Wait()
}

func TestAFetchOutlivesTheCallerThatStartedIt(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	token, err := g.oauth.token(ctx, g.to, Credentials{g.tokenURL, "shop", clientSecret, "a b"}, "sealed")
	require.NoError(t, err)
	assert.Equal(t, "t1", token)
}

func TestOAuthsOwnFailuresAreTheSenders(t *testing.T) {
	t.Parallel()
	g := newOAuthRig(t)
	check := func(cause string) {
		_, err := g.Ping(t.Context(), "acme", g.id)
		require.ErrorIs(t, err, deliver.ErrSender)
		err = g.oauth.Prepare(t.Context(), &outbox.Request{
			Account: "acme", Endpoint: must(g.Endpoint(t.Context(), "acme", g.id)),
		})
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "/private")
	}
	g.save(strings.Replace(g.tokenURL, "http:", "https:", 1) + "/private")
	proxy := must(url.Parse(serve(t, respond(http.StatusProxyAuthRequired, ""))))
	g.oauth.Client = must(deliver.NewClient(deliver.Config{Guard: local, InsecureProxy: proxy}))
	check("proxy")
	g.oauth.Sealer = newSealer()
	check("another master secret")
	must(g.db.ExecContext(t.Context(), `DROP TABLE oauth_credentials`))
	check("no such table")
}
