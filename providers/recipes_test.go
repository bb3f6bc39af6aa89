package providers_test

import (
	"crypto/sha256"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/providers"
	"github.com/stdwebhook/stdwebhook/receive"
)

func pagerDutyHandler() (http.Handler, error) {
	provider, err := providers.ByName("pagerduty")
	if err != nil {
		return nil, err
	}
	verifier, err := provider.NewVerifier(os.Getenv("PAGERDUTY_SECRET")) // as the dashboard shows it
	if err != nil {
		return nil, err
	}
	wrap, err := receive.Middleware(receive.Config{Verifier: verifier, Store: receive.NewMemoryStore(100_000)})
	if err != nil {
		return nil, err
	}
	return wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, _ := receive.FromContext(r.Context()) // verified, and not a duplicate
		if eventType, _ := provider.EventType(r.Header, message.Body); eventType == "incident.triggered" {
			log.Printf("new incident, %d bytes", len(message.Body))
		}
		w.WriteHeader(http.StatusAccepted)
	})), nil
}

// Acme sends "Acme-Signature: t=1790000000,v1=<hex HMAC-SHA256 of the timestamp, a dot and the body>".
func acmeVerifier() (*stdwebhook.Verifier, error) {
	scheme, err := stdwebhook.NewScheme(stdwebhook.SchemeSpec{
		Name:             "acme",
		SignatureHeaders: []string{"Acme-Signature"},
		Label:            "v1=",
		TimestampLabel:   "t=",
		Separators:       ",",
		Signed:           "{timestamp}.{body}",
	})
	if err != nil {
		return nil, err
	}
	keys, err := scheme.ParseKeys(os.Getenv("ACME_SECRET"))
	if err != nil {
		return nil, err
	}
	return stdwebhook.NewVerifier(keys, stdwebhook.WithScheme(scheme))
}

// endpoint is the URL that Twilio was given, without its query, such as "https://example.com/twilio".
func twilioMiddleware(endpoint string) (func(http.Handler) http.Handler, error) {
	twilio, err := providers.ByName("twilio")
	if err != nil {
		return nil, err
	}
	keys, err := twilio.ParseKeys(os.Getenv("TWILIO_AUTH_TOKEN"))
	if err != nil {
		return nil, err
	}
	return receive.Middleware(receive.Config{Lookup: func(r *http.Request) (*stdwebhook.Verifier, string, error) {
		url := endpoint // Only the query comes from the request, never the host or the path.
		if r.URL.RawQuery != "" {
			url += "?" + r.URL.RawQuery
		}
		v, err := stdwebhook.NewVerifier(keys, stdwebhook.WithScheme(twilio.Scheme()), stdwebhook.WithURL(url))
		if err != nil {
			return nil, "", fmt.Errorf("%w: %w", receive.ErrUnknownEndpoint, err)
		}
		return v, "twilio", nil
	}})
}

func post(handler http.Handler, target string, h http.Header, body string) int {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, target, strings.NewReader(body))
	r.Header = h
	handler.ServeHTTP(w, r)
	return w.Code
}

func TestTheReceiverRunsEachEventOnce(t *testing.T) {
	t.Setenv("PAGERDUTY_SECRET", secret)
	handler := must(pagerDutyHandler())
	signed := func(body string) http.Header {
		return http.Header{"X-Pagerduty-Signature": {fmt.Sprintf("v1=%x", mac(sha256.New, secret, body))}}
	}
	const first, retry = `{"event":{"id":"1","event_type":"incident.triggered"}}`, `{"event":{"id":"1"}}`
	assert.Equal(t, http.StatusUnauthorized, post(handler, "/", signed(retry), first))
	assert.Equal(t, http.StatusAccepted, post(handler, "/", signed(first), first))
	assert.Equal(t, http.StatusOK, post(handler, "/", signed(retry), retry))
}

func TestTheDescribedSchemeVerifies(t *testing.T) {
	t.Setenv("ACME_SECRET", secret)
	now := strconv.FormatInt(time.Now().Unix(), 10)
	h := http.Header{"Acme-Signature": {fmt.Sprintf("t=%s,v1=%x", now, mac(sha256.New, secret, now+".{}"))}}
	for body, want := range map[string]error{"{}": nil, "[]": stdwebhook.ErrNoMatch} {
		_, err := must(acmeVerifier()).Verify(h, []byte(body))
		assert.ErrorIs(t, err, want)
	}
}

func TestTheTwilioRecipeTakesOnlyTheQueryFromTheRequest(t *testing.T) {
	t.Setenv("TWILIO_AUTH_TOKEN", secret)
	const endpoint = "https://example.com/twilio"
	handler := must(twilioMiddleware(endpoint))(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
	}))
	hashed := fmt.Sprintf("?bodySHA256=%x", sha256.Sum256([]byte("{}")))
	// An SMS holds the hash, and the signed text of its form has been moved into the query.
	moved := "?x=1Body&" + hashed[1:] + "&z=From+1"
	for _, c := range []struct {
		target, signed, body string
		status               int
	}{
		{"/behind-a-proxy", endpoint + "a1", "a=1", http.StatusAccepted},
		{"/twilio?From=%2B1", endpoint + "?From=%2B1", "", http.StatusAccepted},
		{"/twilio" + hashed, endpoint + hashed, "{}", http.StatusAccepted},
		{"/twilio" + hashed, endpoint + hashed, "[]", http.StatusUnauthorized},
		{"/twilio" + moved, endpoint + moved, "{}", http.StatusUnauthorized},
		{"/twilio?admin=1", endpoint + "a1", "a=1", http.StatusUnauthorized},
		{"/twilio?a#%zz", endpoint + "?a#%zz", "", http.StatusUnauthorized},
		{"https://other.example/twilio", "https://other.example/twilio", "", http.StatusUnauthorized},
	} {
		assert.Equal(t, c.status, post(handler, c.target, twilioHeader(c.signed), c.body), c)
	}
}
