//go:build unix

package recipes

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

const (
	snsTopic          = "arn:aws:sns:us-east-1:123456789012:orders"
	snsCertificate    = "https://sns.us-east-1.amazonaws.com/SimpleNotificationService-1.pem"
	paypalWebhookID   = "1JE4291016473214C"
	paypalCertificate = "https://api.paypal.com/v1/notifications/certs/CERT-1"
)

// An rsaSender signs as SNS and PayPal do. It is also a transport that serves its certificate from memory.
type rsaSender struct{ key *rsa.PrivateKey }

func (s rsaSender) RoundTrip(r *http.Request) (*http.Response, error) {
	if url := r.URL.String(); url != snsCertificate && url != paypalCertificate {
		return nil, fmt.Errorf("unexpected request for %s", url)
	}
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, s.key.Public(), s.key))
	w := httptest.NewRecorder()
	err := pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: der})
	return w.Result(), err
}

func (s rsaSender) sign(text string) string {
	digest := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(must(rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, digest[:])))
}

func (s rsaSender) sns(url, _ string, body []byte) (*http.Request, error) {
	fields := map[string]string{
		"Message": string(body), "MessageId": "1", "Timestamp": time.Now().UTC().Format(time.RFC3339),
		"TopicArn": snsTopic, "Type": "Notification", "SignatureVersion": "2", "SigningCertURL": snsCertificate,
	}
	var signed strings.Builder
	for _, name := range []string{"Message", "MessageId", "Timestamp", "TopicArn", "Type"} {
		signed.WriteString(name + "\n" + fields[name] + "\n")
	}
	fields["Signature"] = s.sign(signed.String())
	return httptest.NewRequest(http.MethodPost, url, strings.NewReader(string(must(json.Marshal(fields))))), nil
}

func (s rsaSender) paypal(url, _ string, body []byte) (*http.Request, error) {
	r, now := httptest.NewRequest(http.MethodPost, url, strings.NewReader(string(body))), time.Now().UTC()
	signed := fmt.Sprintf("1|%s|%s|%d", now.Format(time.RFC3339), paypalWebhookID, crc32.ChecksumIEEE(body))
	r.Header.Set("Paypal-Transmission-Id", "1")
	r.Header.Set("Paypal-Transmission-Time", now.Format(time.RFC3339))
	r.Header.Set("Paypal-Transmission-Sig", s.sign(signed))
	r.Header.Set("Paypal-Cert-Url", paypalCertificate)
	r.Header.Set("Paypal-Auth-Algo", "SHA256withRSA")
	return r, nil
}
