package sender

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/outbox"
	"github.com/stdwebhook/stdwebhook/seal"
)

// OAuthTable belongs in the application's migrations. Delete a row along with its endpoint or account.
const OAuthTable = `CREATE TABLE oauth_credentials (
	account TEXT NOT NULL, url TEXT NOT NULL,
	token_url TEXT NOT NULL, client_id TEXT NOT NULL, scope TEXT NOT NULL, sealed_secret TEXT NOT NULL,
	PRIMARY KEY (account, url))`

// Credentials are what a customer enters for the client credentials grant. Scope is separated by spaces.
type Credentials struct{ TokenURL, ClientID, ClientSecret, Scope string }

// OAuth sends each destination a token from its customer's token server.
type OAuth struct {
	DB     *sql.DB
	Sealer *seal.Sealer
	// Client guards the token URLs. Make it from the outbox's Config.Deliver.
	Client *deliver.Client
	// Timeout must be under three quarters of Deliver.Timeout, or a slow token server would count as our failure.
	Timeout time.Duration

	tokens  sync.Map // It holds a cachedToken for each Destination.
	fetches singleflight.Group
}

// A cachedToken remembers its sealed secret, which differs after each Save, so every instance notices a change.
type cachedToken struct {
	oauth2.Token
	sealed string
}

// sealContext keeps a secret from opening for another destination or token server.
func sealContext(to Destination, tokenURL string) string {
	return fmt.Sprintf("oauth %q %q %q", to.Account, to.URL, tokenURL)
}

// Save stores credentials for an Endpoint.URL. An error that matches [deliver.ErrRefused] suits the customer.
func (o *OAuth) Save(ctx context.Context, to Destination, c Credentials) error {
	tokenURL := strings.TrimSpace(c.TokenURL)
	if err := o.Client.CheckURL(ctx, tokenURL); err != nil {
		return err
	}
	sealed, err := o.Sealer.Seal([]byte(strings.TrimSpace(c.ClientSecret)), sealContext(to, tokenURL))
	if err != nil {
		return err
	}
	_, err = o.DB.ExecContext(ctx, `INSERT INTO oauth_credentials VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (account, url) DO UPDATE SET token_url = $3, client_id = $4, scope = $5, sealed_secret = $6`,
		to.Account, strings.TrimSpace(to.URL), tokenURL, strings.TrimSpace(c.ClientID), c.Scope, sealed)
	return err
}

// Prepare is for Config.Prepare. A destination with no credentials gets no token.
func (o *OAuth) Prepare(ctx context.Context, r *outbox.Request) error {
	to := Destination{r.Account, r.Endpoint.URL}
	var c Credentials
	var sealed string
	err := o.DB.QueryRowContext(ctx, `SELECT token_url, client_id, scope, sealed_secret FROM oauth_credentials
		WHERE account = $1 AND url = $2`, to.Account, to.URL).Scan(&c.TokenURL, &c.ClientID, &c.Scope, &sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	secret, err := o.Sealer.Open(sealed, sealContext(to, c.TokenURL))
	if err != nil {
		return err
	}
	c.ClientSecret = string(secret)
	if r.Event.ID == "" { // This is a verification, whose 401 would not reach OnAttempt.
		o.tokens.Delete(to)
	}
	token, err := o.token(ctx, to, c, sealed)
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	return nil
}

// OnAttempt is for Config.OnAttempt. It drops a token that the endpoint refused, so that the retry has a new one.
// There is no retry if Deliver.FinalStatuses holds 401.
func (o *OAuth) OnAttempt(_ context.Context, account string, _ outbox.Message, a outbox.Attempt) {
	if a.Status == http.StatusUnauthorized {
		o.tokens.Delete(Destination{account, a.URL})
	}
}

// token makes concurrent requests share one fetch, even one that fails. An oauth2.TokenSource would not do: it keeps
// the context that it was made with, and its callers would each wait out a server that hangs, one after another.
func (o *OAuth) token(ctx context.Context, to Destination, c Credentials, sealed string) (string, error) {
	token, err, _ := o.fetches.Do(sealed, func() (any, error) {
		found, _ := o.tokens.Load(to)
		if cached, ok := found.(cachedToken); ok && cached.sealed == sealed && cached.Valid() {
			return cached.AccessToken, nil
		}
		fresh, err := o.fetch(context.WithoutCancel(ctx), c) // One caller that gives up must not fail the others.
		if err != nil {
			return "", err
		}
		o.tokens.Store(to, cachedToken{oauth2.Token{AccessToken: fresh.AccessToken, Expiry: fresh.Expiry}, sealed})
		return fresh.AccessToken, nil
	})
	return token.(string), err
}

var visibleASCII = regexp.MustCompile(`^[!-~]+$`)

// fetch decides whose failure it is. It shows the customer no text of x/oauth2's errors, which can quote the URL, the
// response and the sender's addresses.
func (o *OAuth) fetch(ctx context.Context, c Credentials) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, o.Client.HTTPClient()), o.Timeout)
	defer cancel()
	config := clientcredentials.Config{
		TokenURL: c.TokenURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: strings.Fields(c.Scope),
		// With no style, x/oauth2 follows any failure with a second request, and returns only that one's error.
		AuthStyle: oauth2.AuthStyleInHeader,
	}
	token, err := config.Token(ctx)
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case errors.Is(err, deliver.ErrSender):
		return nil, errors.Unwrap(err) // The outer error quotes the URL, which should stay out of the log.
	case errors.Is(err, deliver.ErrRefused):
		return nil, outbox.CustomerError("the token URL is not allowed")
	case refused:
		status := refusal.Response.StatusCode
		return nil, outbox.CustomerError(fmt.Sprintf("the token server gave no token (status %d)", status))
	case err != nil && ctx.Err() != nil:
		return nil, outbox.CustomerError("the token server did not respond in time")
	case err != nil:
		return nil, outbox.CustomerError("the token server could not be reached, or its response was not valid")
	case len(token.AccessToken) > 16<<10 || !visibleASCII.MatchString(token.AccessToken):
		return nil, outbox.CustomerError("the token is not valid in a header")
	}
	return token, nil
}
