package stdwebhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
)

const maxChallengeBytes = 8 << 10

var errNoChallenges = fmt.Errorf(
	"stdwebhook: only the standard and svix schemes verify endpoints, under v1 or v2a: %w", errors.ErrUnsupported)

// NewChallenge returns a value for [HeaderChallenge]: 32 random bytes in base64.
// Use each one once.
func NewChallenge() string { return base64.StdEncoding.EncodeToString(random32()) }

// AnswerChallenge returns the value of [HeaderChallengeResponse] for a received
// [HeaderChallenge], made with the newest key. Send it with a 2xx status whether
// or not the request verifies: it comes from a derived key, so it is never a
// message's signature.
//
// An empty challenge gives [ErrMissingHeader], and one over 8 KiB
// [ErrInvalidHeader]. Other providers' schemes, and Ed25519 keys without
// [WithV2a], give [errors.ErrUnsupported].
func (v *Verifier) AnswerChallenge(challenge string) (string, error) {
	if v.unset() {
		return "", errUnsetVerifier
	}
	if err := checkChallenge(challenge); err != nil {
		return "", err
	}
	return v.config.answer(v.keys.Load().keys[0].Secret.open(), challenge)
}

// CheckChallenge returns nil if response is exactly one entry that answers
// challenge under a live key. An empty response gives [ErrMissingHeader] and a
// wrong one [ErrNoMatch]; other errors are those of [Verifier.AnswerChallenge].
func (s *Signer) CheckChallenge(challenge, response string) error {
	if s.unset() {
		return errUnsetSigner
	}
	if err := checkChallenge(challenge); err != nil {
		return err
	}
	response = trim(response)
	now, refusal := time.Now(), errNoChallenges
	for _, key := range s.keys.Load().keys {
		want, err := s.config.answer(key.Secret.open(), challenge)
		switch {
		case err != nil || !key.liveAt(now):
		case hmac.Equal([]byte(want), []byte(response)):
			return nil
		case response == "":
			refusal = fail(ErrMissingHeader, "the endpoint sent no "+HeaderChallengeResponse+"; it must answer the challenge")
		default:
			refusal = fail(ErrNoMatch, "the endpoint's answer is not one entry made with a live key; check its secret and endpoint id")
		}
	}
	return refusal
}

func checkChallenge(challenge string) error {
	switch {
	case trim(challenge) == "":
		return fail(ErrMissingHeader, "the challenge is empty; the sender makes one with NewChallenge")
	case len(challenge) > maxChallengeBytes:
		return fail(ErrInvalidHeader, "the challenge is over 8 KiB; the sender makes one with NewChallenge")
	}
	return nil
}

// answer returns label,base64(HMAC(HMAC(key, "wev-v1"), challenge)).
func (c *config) answer(m *material, challenge string) (string, error) {
	if !c.scheme.standard || m.ed25519 && c.endpointID == "" {
		return "", errNoChallenges
	}
	label, key := labelV1, m.key
	if m.ed25519 {
		label, key = labelV2a, []byte(string(m.key)+"."+c.endpointID)
	}
	for _, input := range [...]string{"wev-v1", challenge} {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(input))
		key = mac.Sum(nil)
	}
	return string(c.scheme.appendEntry(nil, label, key)), nil
}
