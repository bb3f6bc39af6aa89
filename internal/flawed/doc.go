// Package flawed holds only tests. They show that testdata/standard-v1.json passes a plain verifier
// and fails every copy of it that has one flaw, and that sign.json and verify.json do the same for signers,
// and for Stripe's and GitHub's verifiers, that change the body.
package flawed
