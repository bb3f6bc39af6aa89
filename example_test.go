package stdwebhook_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

func Example() {
	secret := stdwebhook.GenerateSecret()
	body := []byte(`{"type":"invoice.paid"}`)

	// The sender.
	signer, err := stdwebhook.NewSigner(secret)
	if err != nil {
		log.Fatal(err)
	}
	req := httptest.NewRequest(http.MethodPost, "/webhooks", bytes.NewReader(body))
	if err := signer.Sign(req.Header, stdwebhook.NewMessageID(), body); err != nil {
		log.Fatal(err)
	}

	// The receiver.
	verifier, err := stdwebhook.NewVerifier(secret)
	if err != nil {
		log.Fatal(err)
	}
	msg, err := verifier.VerifyRequest(req)
	fmt.Println(string(msg.Body), err)
	// Output: {"type":"invoice.paid"} <nil>
}

func ExampleParseSecret() {
	_, err := stdwebhook.ParseSecret("whsec_MDEy••••••••")
	fmt.Println(err)
	// Output: stdwebhook: invalid secret: it looks masked; reveal the whole secret before you copy it
}

func ExampleWithScheme() {
	secret, err := stdwebhook.ParseRawSecret("whsec_from_the_stripe_dashboard")
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := stdwebhook.NewVerifier(secret, stdwebhook.WithScheme(stdwebhook.Stripe()))
	if err != nil {
		log.Fatal(err)
	}
	_, err = verifier.Verify(http.Header{"Stripe-Signature": {"t=1700000000,v1=00"}}, []byte("{}"))
	fmt.Println(errors.Is(err, stdwebhook.ErrTooOld))
	// Output: true
}

func ExampleWithV2a() {
	private := stdwebhook.GenerateEd25519()
	public, err := private.Public()
	if err != nil {
		log.Fatal(err)
	}
	signer, err := stdwebhook.NewSigner(private, stdwebhook.WithV2a("ep_1"))
	if err != nil {
		log.Fatal(err)
	}
	h, body := http.Header{}, []byte("{}")
	if err := signer.Sign(h, "msg_1", body); err != nil {
		log.Fatal(err)
	}
	for _, endpoint := range []string{"ep_1", "ep_2"} {
		verifier, err := stdwebhook.NewVerifier(public, stdwebhook.WithV2a(endpoint))
		if err != nil {
			log.Fatal(err)
		}
		_, err = verifier.Verify(h, body)
		fmt.Println(endpoint, "accepts:", err == nil)
	}
	// Output:
	// ep_1 accepts: true
	// ep_2 accepts: false
}

func ExampleKeyring_Rotate() {
	ring, err := stdwebhook.NewKeyring(stdwebhook.Key{Secret: stdwebhook.GenerateSecret()})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	if ring, err = ring.Rotate(stdwebhook.GenerateSecret(), now, stdwebhook.RecommendedOverlap); err != nil {
		log.Fatal(err)
	}
	signer, err := stdwebhook.NewSigner(ring)
	if err != nil {
		log.Fatal(err)
	}
	for _, later := range []time.Duration{time.Hour, 25 * time.Hour} {
		h := http.Header{}
		if err := signer.SignAt(h, "msg_1", nil, now.Add(later)); err != nil {
			log.Fatal(err)
		}
		fmt.Println("signatures after", later, "=", len(strings.Fields(h.Get(stdwebhook.HeaderSignature))))
	}
	// Output:
	// signatures after 1h0m0s = 2
	// signatures after 25h0m0s = 1
}

func ExampleVerifier_AnswerChallenge() {
	secret := stdwebhook.GenerateSecret()
	signer, err := stdwebhook.NewSigner(secret)
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := stdwebhook.NewVerifier(secret)
	if err != nil {
		log.Fatal(err)
	}
	challenge := stdwebhook.NewChallenge() // The sender puts this in HeaderChallenge.
	response, err := verifier.AnswerChallenge(challenge)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signer.CheckChallenge(challenge, response)) // It reads this from HeaderChallengeResponse.
	// Output: <nil>
}

// explain prints why a request fails verification.
func explain(verifier *stdwebhook.Verifier, header http.Header, body []byte) {
	if _, err := verifier.Verify(header, body); err != nil {
		for _, finding := range verifier.Diagnose(header, body, time.Now()) {
			fmt.Println(finding.Cause)
			fmt.Println(finding.Advice)
		}
	}
}

func ExampleVerifier_Diagnose_reencodedJSON() {
	secret, header := stdwebhook.GenerateSecret(), http.Header{}
	signer, verifier := must(stdwebhook.NewSigner(secret)), must(stdwebhook.NewVerifier(secret))
	if err := signer.Sign(header, stdwebhook.NewMessageID(), []byte(`{"type":"ping"}`)); err != nil {
		panic(err)
	}
	explain(verifier, header, []byte(`{"type": "ping"}`))
	// Output:
	// body_json
	// it matches the JSON without spaces; something parsed it and wrote it again, so verify the bytes exactly as sent
}
