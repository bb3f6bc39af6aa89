package providers_test

import (
	"crypto/sha256"
	"fmt"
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

func pagerDutyHandler(events http.Handler) (http.Handler, error) {
	config, err := providers.Config("pagerduty", os.Getenv("PAGERDUTY_SECRET")) // as the dashboard shows it
	if err != nil {
		return nil, err
	}
	config.Store = receive.NewMemoryStore(100_000)
	verify, err := receive.Middleware(config)
	if err != nil {
		return nil, err
	}
	return verify(events), nil // events can be a receive.Mux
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

func post(handler http.Handler, target string, h http.Header, body string) int {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, target, strings.NewReader(body))
	r.Header = h
	handler.ServeHTTP(w, r)
	return w.Code
}

func TestTheReceiverRunsEachEventOnce(t *testing.T) {
	t.Setenv("PAGERDUTY_SECRET", secret)
	handler := must(pagerDutyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
	})))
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
