package providers

import (
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/receive"
)

const (
	// paypalMaxAge lets in 3 days of retries, in case they keep the first attempt's time.
	paypalMaxAge = 4 * 24 * time.Hour
	// paypalSimulatorID is the webhook id that the simulator signs with, for anybody who asks it to.
	paypalSimulatorID = "WEBHOOK_ID"

	paypalIDHeader        = "Paypal-Transmission-Id"
	paypalTimeHeader      = "Paypal-Transmission-Time"
	paypalSignatureHeader = "Paypal-Transmission-Sig"
	paypalURLHeader       = "Paypal-Cert-Url"
	paypalAlgorithmHeader = "Paypal-Auth-Algo"
)

var (
	paypalWebhookID = regexp.MustCompile(`^(?:[0-9A-Za-z]{1,50}|` + paypalSimulatorID + `)$`)
	// paypalCertificateURL captures the label that marks the sandbox. PayPal's API has both host names.
	paypalCertificateURL = regexp.MustCompile(
		`^https://api(?:-m)?(\.sandbox)?\.paypal\.com/v1/notifications/certs/CERT-[0-9A-Za-z-]{1,64}$`)
)

type paypalEndpoint struct {
	options      *options
	webhookIDs   []string
	certificates certificateCache
}

// paypalConfig takes the endpoint's webhook id, or several. Every merchant's messages are signed with the same
// certificate, so the id is all that ties a message to this endpoint.
func paypalConfig(webhookIDs string, o *options) (receive.Config, error) {
	const fix = "copy the Webhook ID from the app's page in PayPal's dashboard, not a client id or secret"
	ids, err := allowedNames(webhookIDs, paypalWebhookID, "webhook id", fix)
	if err != nil {
		return receive.Config{}, err
	}
	if !o.sandbox && slices.Contains(ids, paypalSimulatorID) {
		return receive.Config{}, fault.InvalidSecret.Because(
			"anybody can have PayPal's simulator sign for "+paypalSimulatorID+", so it is only for the sandbox", fix)
	}
	e := &paypalEndpoint{options: o, webhookIDs: ids, certificates: certificateCache{fetcher: newFetcher(o)}}
	return receive.Config{
		Authenticate:  e.authenticate,
		MaxBody:       4 << 20,
		SecretHeaders: []string{paypalSignatureHeader},
		// Only a CRC-32 covers the event's id, so a changed copy must not be able to take the real event's key.
		Key: func(_ *http.Request, m stdwebhook.Message) string {
			return unsignedKey(m.Body, jsonPath("id").find(m.Body))
		},
		EventType: func(_ http.Header, body []byte) (string, bool) {
			eventType := jsonPath("event_type").find(body)
			return eventType, eventType != ""
		},
	}, nil
}

// authenticate leaves the message's ID empty. The one signed id names a transmission and not an event, and a changed
// copy could share it.
func (e *paypalEndpoint) authenticate(r *http.Request, body []byte) (stdwebhook.Message, error) {
	proof, err := e.parse(r.Header, body)
	if err != nil {
		return stdwebhook.Message{}, err
	}
	if err := checkRetryAge(e.options, proof.signedAt, paypalMaxAge); err != nil {
		return stdwebhook.Message{}, err
	}
	if err := e.certificates.verify(r, proof); errors.Is(err, errRSAMismatch) {
		return stdwebhook.Message{}, fault.NoMatch.Because(errRSAMismatch.Problem,
			"check that the webhook id is this endpoint's, and that nothing changes the body")
	} else if err != nil {
		return stdwebhook.Message{}, err
	}
	return stdwebhook.Message{Timestamp: proof.signedAt, Body: body}, nil
}

// parse returns only errors that match ErrMissingHeader or ErrInvalidHeader.
func (e *paypalEndpoint) parse(h http.Header, body []byte) (rsaProof, error) {
	values := map[string]string{}
	for _, name := range []string{
		paypalSignatureHeader, paypalIDHeader, paypalTimeHeader, paypalURLHeader, paypalAlgorithmHeader,
	} {
		if values[name] = soleValue(h, []string{name}); values[name] == "" {
			return rsaProof{}, fault.MissingHeader.Because(name+" is absent, or has lines that disagree", "")
		}
	}
	invalid := func(problem string) (rsaProof, error) { return rsaProof{}, fault.InvalidHeader.Because(problem, "") }
	signature, decoded := decodeRSASignature(values[paypalSignatureHeader])
	signedAt, timeErr := time.Parse(time.RFC3339, values[paypalTimeHeader])
	url := paypalCertificateURL.FindStringSubmatch(values[paypalURLHeader])
	switch {
	case values[paypalAlgorithmHeader] != "SHA256withRSA":
		return invalid(paypalAlgorithmHeader + " is not SHA256withRSA")
	case !decoded:
		return invalid(paypalSignatureHeader + " is not an RSA signature in base64")
	case timeErr != nil:
		return invalid(paypalTimeHeader + " is not an RFC 3339 time")
	case strings.Contains(values[paypalIDHeader], "|"):
		return invalid(paypalIDHeader + " has a |, which makes the signed text ambiguous")
	case url == nil:
		return invalid(paypalURLHeader + " is not that of one of PayPal's certificates")
	case url[1] != "" && !e.options.sandbox:
		return invalid("the certificate is the sandbox's, and this endpoint was set up without WithSandbox")
	case url[1] == "" && e.options.sandbox:
		return invalid("the certificate is a live one, and this endpoint was set up with WithSandbox")
	}
	proof := rsaProof{certificateURL: url[0], signedAt: signedAt, signature: signature, hash: crypto.SHA256}
	checksum := crc32.ChecksumIEEE(body)
	for _, id := range e.webhookIDs {
		digest := sha256.Sum256(
			fmt.Appendf(nil, "%s|%s|%s|%d", values[paypalIDHeader], values[paypalTimeHeader], id, checksum))
		proof.digests = append(proof.digests, digest[:])
	}
	return proof, nil
}
