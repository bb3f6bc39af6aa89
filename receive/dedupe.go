package receive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Store remembers which messages are running and which are finished. Each
// method is atomic, safe for concurrent use, and safe to repeat with the same
// arguments. It names only standard types, so a store need not import this module.
type Store interface {
	// Claim gives key to token for the time of the lease, and reports claimed. If
	// another token holds a live claim it reports neither; if key is finished, done.
	Claim(ctx context.Context, key, token string, lease time.Duration) (claimed, done bool, err error)
	// Finish marks key finished for the time of keep, even if token's lease has
	// run out. It does nothing if key is finished or another token holds a live claim.
	Finish(ctx context.Context, key, token string, keep time.Duration) error
	// Release ends token's claim, so that key can be claimed again. It does
	// nothing if token holds no claim on key.
	Release(ctx context.Context, key, token string) error
}

const (
	maxKeyBytes  = 1024
	storeTimeout = 5 * time.Second
)

// serveOnce runs the handler for a verified message unless it has run or is running.
func (rc *receiver) serveOnce(w http.ResponseWriter, r *http.Request, e Event) {
	e.Status = http.StatusServiceUnavailable
	key, err := rc.storeKey(r, e)
	if err != nil {
		e.Kind, e.Err = Unavailable, err
		rc.answer(w, r, e)
		return
	}
	token := rand.Text()
	ctx, cancel := rc.storeContext(r)
	claimed, done, err := rc.Store.Claim(ctx, key, token, rc.Lease)
	cancel()
	switch {
	case err != nil:
		e.Kind, e.Err = StoreFailed, fmt.Errorf("receive: claiming the message: %w", err)
		// The claim may have been made with its reply lost, and would hold up the retry.
		ctx, cancel := rc.storeContext(r)
		_ = rc.Store.Release(ctx, key, token)
		cancel()
	case done:
		e.Kind, e.Status = Duplicate, http.StatusOK
	case !claimed:
		// A 2xx here would lose the message if the run in progress failed.
		e.Kind = Running
		w.Header().Set("Retry-After", strconv.FormatInt(int64((rc.Lease-1)/time.Second)+1, 10))
	default:
		rc.runClaimed(w, r, e, key, token)
		return
	}
	rc.answer(w, r, e)
}

func (rc *receiver) storeKey(r *http.Request, e Event) (string, error) {
	if rc.Lookup != nil && e.Scope == "" {
		return "", errors.New("receive: Lookup returned an empty scope; with a Store each endpoint needs its own, or one could suppress another's messages")
	}
	if err := rc.checkKeyFor(e.Verifier.Scheme()); err != nil {
		return "", err
	}
	var key string
	if rc.Key == nil {
		key = e.Message.DedupeKey()
	} else if key = rc.Key(r, e.Message); key == "" || len(key) > maxKeyBytes {
		return "", fmt.Errorf("receive: Config.Key returned %d bytes; it must return 1 to %d", len(key), maxKeyBytes)
	}
	// Stores keep this text across releases. The lengths make it unambiguous.
	return strconv.Itoa(len(rc.Scope)) + ":" + rc.Scope + ":" + strconv.Itoa(len(e.Scope)) + ":" + e.Scope + ":" + key, nil
}

// runClaimed runs the handler, and settles the claim even if it panics.
func (rc *receiver) runClaimed(w http.ResponseWriter, r *http.Request, e Event, key, token string) {
	succeeded, start := false, time.Now()
	defer func() {
		overran := time.Since(start) >= rc.Lease
		ctx, cancel := rc.storeContext(r)
		defer cancel()
		e.Kind, e.Status = StoreFailed, 0
		if succeeded {
			if err := rc.Store.Finish(ctx, key, token, rc.Keep); err != nil {
				e.Err = fmt.Errorf("receive: marking the message finished: %w", err)
			}
		} else if err := rc.Store.Release(ctx, key, token); err != nil {
			e.Err = fmt.Errorf("receive: releasing the message: %w", err)
		}
		if e.Err != nil {
			rc.OnEvent(r, e)
		}
		if overran {
			e.Kind, e.Err = Overran, nil
			rc.OnEvent(r, e)
		}
	}()
	recorder := &statusRecorder{ResponseWriter: w}
	rc.next.ServeHTTP(recorder, r)
	// Silence is a 200, unless the handler gave up because the request was cancelled.
	succeeded = recorder.status/100 == 2 || recorder.status == 0 && r.Context().Err() == nil
}

// storeContext outlives a cancelled request, so that no claim is left half made
// or unsettled, but does not wait for ever.
func (rc *receiver) storeContext(r *http.Request) (context.Context, context.CancelFunc) {
	if _, neverWaits := rc.Store.(*MemoryStore); neverWaits {
		return context.Background(), func() {}
	}
	return context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
}
