package providers

import (
	"crypto"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

const (
	paypalTestID   = "8PT597110X687430L"
	paypalTestPath = "/v1/notifications/certs/CERT-0a1b2c3d-4e5f6a7b-8c9d0e1f"
	paypalTestCert = "https://api.paypal.com" + paypalTestPath
	paypalTestBody = `{"id":"WH-1","event_type":"PAYMENT.SALE.COMPLETED"}`
	// paypalTestCRC is what Python's zlib.crc32 gives for paypalTestBody.
	paypalTestCRC = "1429317798"
)

// paypalRequest returns a signed request, after which it sets the given headers.
func paypalRequest(t testing.TB, webhookID string, pairs ...string) *http.Request {
	r := certPost(paypalTestBody)
	pairs = append([]string{
		"PAYPAL-TRANSMISSION-ID", "t-1", "PAYPAL-TRANSMISSION-TIME", "2026-09-21T14:13:20Z",
		"PAYPAL-AUTH-ALGO", "SHA256withRSA", "PAYPAL-CERT-URL", paypalTestCert, "PAYPAL-TRANSMISSION-SIG",
		certSign(t, certKey(), crypto.SHA256, "t-1|2026-09-21T14:13:20Z|"+webhookID+"|"+paypalTestCRC),
	}, pairs...)
	for i := 0; i+1 < len(pairs); i += 2 {
		r.Header.Set(pairs[i], pairs[i+1])
	}
	return r
}

func newPayPalRig(t testing.TB) *certRig {
	rig := newCertRig(t, "paypal", "OTHER1, "+paypalTestID+"\r\n")
	rig.pages[paypalTestCert] = validCertPEM(t, certKey()) + validCertPEM(t, certAnotherKey())
	return rig
}

func paypalWithBody(t testing.TB, body string) *http.Request {
	r := certPost(body)
	r.Header = paypalRequest(t, paypalTestID).Header
	return r
}

func TestPayPalDelivery(t *testing.T) {
	rig := newPayPalRig(t)
	require.Equal(t, http.StatusAccepted, rig.send(paypalRequest(t, paypalTestID)), rig.err)
	d := rig.deliveries[0]
	assert.Equal(t, stdwebhook.Message{Timestamp: certEpoch, Body: []byte(paypalTestBody)}, d.Message)
	assert.Equal(t, "PAYMENT.SALE.COMPLETED", d.Type)
	assert.Equal(t, "0::0::unsigned:d35a18cbef15e2224d09cb87fcd87bd51b11c594c318242dd93672e3632264ee", d.Key,
		"keys are a stored format")
	assert.Empty(t, d.Header.Get("Paypal-Transmission-Sig"))

	rig.now = certEpoch.Add(73 * time.Hour)
	assert.Equal(t, http.StatusAccepted, rig.send(paypalRequest(t, paypalTestID)), "the last retry")
	rig.now = certEpoch.Add(97 * time.Hour)
	assert.Equal(t, http.StatusUnauthorized, rig.send(paypalRequest(t, paypalTestID)))
	assert.ErrorIs(t, rig.err, stdwebhook.ErrTooOld)
	assert.Len(t, rig.fetched, 1)
}

func TestPayPalCopyWithTheSameChecksumHasAnotherKey(t *testing.T) {
	twin := []byte(paypalTestBody)
	for i, b := range []byte{0x41, 0x06, 0x71, 0xdb, 0x01} { // Adding its polynomial leaves a CRC unchanged.
		twin[30+i] ^= b
	}
	rig := newPayPalRig(t)
	require.Equal(t, http.StatusAccepted, rig.send(paypalWithBody(t, string(twin))), "PayPal's own weakness")
	require.Equal(t, http.StatusAccepted, rig.send(paypalWithBody(t, paypalTestBody)))
	assert.NotEqual(t, rig.deliveries[0].Key, rig.deliveries[1].Key)
}

func TestPayPalRefusesAChangedMessage(t *testing.T) {
	rig := newPayPalRig(t)
	for _, r := range []*http.Request{
		paypalRequest(t, "ANOTHERMERCHANT"), paypalRequest(t, "WEBHOOK_ID"), paypalWithBody(t, paypalTestBody+" "),
		paypalRequest(t, paypalTestID, "Paypal-Transmission-Id", "t-2"),
		paypalRequest(t, paypalTestID, "Paypal-Transmission-Time", "2026-09-21T14:13:21Z"),
	} {
		assert.Equal(t, http.StatusUnauthorized, rig.send(r))
		assert.ErrorIs(t, rig.err, stdwebhook.ErrNoMatch)
		assert.ErrorContains(t, rig.err, "webhook id")
	}
}

func TestPayPalRefusesBeforeAnyFetch(t *testing.T) {
	rig := newPayPalRig(t)
	for name, values := range map[string][]string{
		"Paypal-Auth-Algo":         {"SHA1withRSA", "none"},
		"Paypal-Transmission-Id":   {"t|1"},
		"Paypal-Transmission-Time": {"1790000000", "2026-09-21T14:13:20Z|A"},
		"Paypal-Transmission-Sig":  {"!", "c2ln", strings.Repeat("A", 4000)},
		"Paypal-Cert-Url": {
			"http://api.paypal.com" + paypalTestPath, "https://www.paypal.com" + paypalTestPath,
			"https://api.paypal.com.example.com" + paypalTestPath, "https://api.paypal.com:8" + paypalTestPath,
			"https://api.paypal.com@example.com" + paypalTestPath, "https://example.com/" + paypalTestCert,
			paypalTestCert + "?a", paypalTestCert + "#a", paypalTestCert + "/../a", paypalTestCert + "%2f",
			"https://api.paypal.com/v1/oauth2/token",
		},
	} {
		for _, value := range append(values, "") {
			assert.Equal(t, http.StatusUnauthorized, rig.send(paypalRequest(t, paypalTestID, name, value)), value)
			assert.ErrorContains(t, rig.err, name)
		}
		twice := paypalRequest(t, paypalTestID)
		twice.Header.Add(name, "other")
		assert.Equal(t, http.StatusUnauthorized, rig.send(twice), name)
	}
	assert.Empty(t, rig.fetched)
}

func TestPayPalKeepsTheSandboxApart(t *testing.T) {
	for _, sandbox := range []bool{false, true} {
		for _, host := range []string{"api", "api-m", "api.sandbox", "api-m.sandbox"} {
			rig := newCertRig(t, "paypal", paypalTestID, func(o *options) { o.sandbox = sandbox })
			url := "https://" + host + ".paypal.com" + paypalTestPath
			rig.pages[url] = validCertPEM(t, certKey())
			status := rig.send(paypalRequest(t, paypalTestID, "Paypal-Cert-Url", url))
			if sandbox == strings.HasSuffix(host, "sandbox") {
				assert.Equal(t, http.StatusAccepted, status, host)
			} else {
				assert.ErrorContains(t, rig.err, "WithSandbox")
				assert.Empty(t, rig.fetched)
			}
		}
	}
}

func TestPayPalRefusesWhatIsNotAWebhookID(t *testing.T) {
	o := newPayPalRig(t).options
	for _, id := range []string{"", "'" + paypalTestID + "'", "A|1", "WH-1", strings.Repeat("A", 80), "WEBHOOK_ID"} {
		_, err := paypalConfig(id, &o)
		assert.ErrorIs(t, err, stdwebhook.ErrInvalidSecret, id)
	}
	o.sandbox = true
	_, err := paypalConfig("WEBHOOK_ID", &o)
	assert.NoError(t, err)
}

func FuzzPayPalHeaders(f *testing.F) {
	genuine := paypalRequest(f, paypalTestID).Header
	f.Add("t-1", "2026-09-21T14:13:20Z", paypalTestCert)
	e := &paypalEndpoint{options: &options{}, webhookIDs: []string{paypalTestID}}
	f.Fuzz(func(t *testing.T, id, at, url string) {
		h := genuine.Clone()
		h.Set(paypalIDHeader, id)
		h.Set(paypalTimeHeader, at)
		h.Set(paypalURLHeader, url)
		proof, err := e.parse(h, nil)
		if err != nil {
			return
		}
		require.NotContains(t, id+at, "|")
		r, err := http.NewRequest(http.MethodGet, proof.certificateURL, nil) // It is never sent.
		require.NoError(t, err)
		require.Contains(t, []string{"api.paypal.com", "api-m.paypal.com"}, r.URL.Host)
		require.Equal(t, "https://"+r.URL.Host+r.URL.Path, proof.certificateURL)
	})
}
