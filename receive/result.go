package receive

import (
	"cmp"
	"net/http"
	"time"
)

// An Outcome is the broad class of a [Result]. Each constant lists the reasons that go with it.
type Outcome string

const (
	// OutcomeHandled is a 2xx from the handler. Its reason is ok.
	OutcomeHandled Outcome = "handled"
	// OutcomeIgnored is an event for which a [Mux] has no handler. Its reason is unknown_type.
	OutcomeIgnored Outcome = "ignored"
	// OutcomeDuplicate is a message that the Store had seen. Its reasons are finished and running.
	OutcomeDuplicate Outcome = "duplicate"
	// OutcomeHandshake is a sender's check of the endpoint. Its reasons are challenge and provider.
	OutcomeHandshake Outcome = "handshake"
	// OutcomeRefused is a 4xx from the middleware. Its reasons are unknown_endpoint, missing_header,
	// invalid_header, too_old, too_new, no_match, body_too_large and invalid_handshake.
	OutcomeRefused Outcome = "refused"
	// OutcomeFailed is a request that needs a retry. Its reasons are lookup_failed, authenticate_failed,
	// read_failed, key_failed, store_failed, undecodable, handler_failed, canceled, timeout and panic.
	OutcomeFailed Outcome = "failed"
)

// A Result says how one request ended, for Config.OnResult. No field holds text from the request, so each of
// Outcome, Reason, Status, Scheme and Scope suits a metric's label.
//
// A batch has the result of its first event that failed. If none did, it is handled if any of its events was.
type Result struct {
	// Outcome is what to branch and alert on.
	Outcome Outcome
	// Reason is one of the words that the Outcome's constant lists. A later release may add reasons.
	Reason string
	// Status is the response's status. It is zero if a panic came before any.
	Status int
	// Duration is the time in the middleware, which includes reading the body, the Store and the handler.
	Duration time.Duration
	// Scheme is the name of the verifier's scheme, or empty if there was no verifier.
	Scheme string
	// Scope is Config.Scope and the scope from Config.Lookup, with a slash between them if both are set. The
	// second is left out unless the request verified, since Lookup may have copied it from an attacker's URL.
	Scope string
}

// An ending is a Result's Outcome and Reason.
type ending struct {
	outcome Outcome
	reason  string
}

var (
	handled            = ending{OutcomeHandled, "ok"}
	unknownType        = ending{OutcomeIgnored, "unknown_type"}
	alreadyFinished    = ending{OutcomeDuplicate, "finished"}
	stillRunning       = ending{OutcomeDuplicate, "running"}
	standardChallenge  = ending{OutcomeHandshake, "challenge"}
	providerHandshake  = ending{OutcomeHandshake, "provider"}
	unknownEndpoint    = ending{OutcomeRefused, "unknown_endpoint"}
	missingHeader      = ending{OutcomeRefused, "missing_header"}
	invalidHeader      = ending{OutcomeRefused, "invalid_header"}
	tooOld             = ending{OutcomeRefused, "too_old"}
	tooNew             = ending{OutcomeRefused, "too_new"}
	noMatch            = ending{OutcomeRefused, "no_match"}
	bodyTooLarge       = ending{OutcomeRefused, "body_too_large"}
	invalidHandshake   = ending{OutcomeRefused, "invalid_handshake"}
	lookupFailed       = ending{OutcomeFailed, "lookup_failed"}
	authenticateFailed = ending{OutcomeFailed, "authenticate_failed"}
	readFailed         = ending{OutcomeFailed, "read_failed"}
	keyFailed          = ending{OutcomeFailed, "key_failed"}
	storeFailed        = ending{OutcomeFailed, "store_failed"}
	undecodable        = ending{OutcomeFailed, "undecodable"}
	handlerFailed      = ending{OutcomeFailed, "handler_failed"}
	canceled           = ending{OutcomeFailed, "canceled"}
	timedOut           = ending{OutcomeFailed, "timeout"}
	panicked           = ending{OutcomeFailed, "panic"}
)

// with returns the ending of a request that got status, given what was noted on the way, which may be nothing.
func (e ending) with(status int) ending {
	if e = cmp.Or(e, handled); (e == handled || e == unknownType) && status/100 != 2 {
		return handlerFailed
	}
	return e
}

func (x *exchange) note(end ending) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.ending = end
}

func (x *exchange) noted() ending {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.ending
}

// serveAndReport calls OnResult once, and lets a panic go on with its stack intact.
func (x *exchange) serveAndReport(w http.ResponseWriter, r *http.Request) {
	recorder, returned := &statusRecorder{ResponseWriter: w}, false
	defer func() {
		end, status, scope := panicked, recorder.status, x.receiver.Scope
		if returned {
			status = cmp.Or(status, http.StatusOK)
			end = x.noted().with(status)
		}
		if x.verified {
			scope = joinScopes(scope, x.scope)
		}
		x.receiver.OnResult(r, Result{
			Outcome: end.outcome, Reason: end.reason, Status: status, Duration: time.Since(x.received),
			Scheme: x.verifier.Scheme().Name(), Scope: scope,
		})
	}()
	x.serve(recorder, r)
	returned = true
}

// joinScopes returns Config.Scope and Lookup's scope as people read them. Keys use scoped, which is unambiguous.
func joinScopes(outer, inner string) string {
	if outer != "" && inner != "" {
		return outer + "/" + inner
	}
	return outer + inner
}
