// Package stdwebhook signs and verifies Standard Webhooks, and the webhooks of
// Svix, Surfais, Stripe, Paddle, Slack, GitHub and Shopify.
//
// A receiver calls [ParseSecret] and [NewVerifier] once, then
// [Verifier.VerifyRequest] for each request. A sender makes a secret with
// [GenerateSecret], calls [NewSigner] once, then [Signer.Sign] for each attempt.
// Most programs need nothing else. When a check fails and the error does not
// say enough, [Verifier.Diagnose] tries the usual mistakes.
//
// To change a secret without losing a message, use a [Keyring]. For another
// provider's headers, use [WithScheme]. For Ed25519 keys, use [WithV2a].
//
// A verified message is authentic and recent, but it may arrive more than once:
// senders retry, and whoever captured it can replay it within the tolerance.
// Filter repeats by [Message.DedupeKey], or let package receive do it.
//
// HMAC signatures are compared in constant time. Parsing a secret's text, which
// happens once and on trusted input, is not constant-time.
package stdwebhook
