package receive

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/stdwebhook/stdwebhook"
)

// A Store remembers which messages are running and which are finished. Each
// method is atomic, safe for concurrent use, and safe to repeat with the same
// arguments. It names only standard types, so a store need not import this module.
//
// Each method must return when its context ends. A Finish or Release that fails is
// repeated in the background, with a context that holds none of the request's values.
type Store interface {
	// Claim reserves key for token until the lease ends, and returns claimed as true. If key is already
	// finished, it returns done as true instead. If another token holds an unexpired claim, both are false.
	Claim(ctx context.Context, key, token string, lease time.Duration) (claimed, done bool, err error)
	// Finish marks key as finished for the duration keep, even if token's lease has
	// expired. It does nothing if key is finished or another token holds an unexpired claim.
	Finish(ctx context.Context, key, token string, keep time.Duration) error
	// Release ends token's claim, so that key can be claimed again. It does
	// nothing if token holds no claim on key.
	Release(ctx context.Context, key, token string) error
}

// storeTimeout is how long one request waits for the Store, over all its calls.
const storeTimeout = 5 * time.Second

// A claim is one request's hold on a message.
type claim struct {
	key, token string
	// oldKey is the body's hash, where that is no longer the key. Earlier releases finish the message under it, and
	// their replicas may be running it, so it is claimed too. It is never finished, which would double the Store.
	oldKey string
	waited time.Duration // waited is the time spent waiting for the Store so far.
}

func (x *exchange) newClaim() (claim, error) {
	key, err := x.scopedKey()
	if err != nil {
		return claim{}, err
	}
	c := claim{key: key, token: rand.Text()}
	scheme, rc := x.verifier.Scheme(), x.receiver
	if rc.Key == nil && x.hasRequestKey() && (scheme == stdwebhook.Stripe() || scheme == stdwebhook.Paddle()) {
		if byHash := scoped(rc.Scope, x.scope, x.message.DedupeKey()); byHash != key {
			c.oldKey = byHash
		}
	}
	return c, nil
}

// serveOnce calls run unless the message has run or is running. It finishes the message if run reports true, and
// otherwise releases it, even after a panic.
func (x *exchange) serveOnce(w http.ResponseWriter, r *http.Request, c claim, run func() bool) {
	rc := x.receiver
	switch claimed, done, err := rc.acquire(r, &c); {
	case err != nil:
		err = fmt.Errorf("receive: claiming the message: %w", err)
		x.respond(w, r, Event{Kind: StoreFailed, Status: http.StatusServiceUnavailable, Err: err}, storeFailed)
		return
	case done:
		x.respond(w, r, Event{Kind: Duplicate, Status: rc.successStatus()}, alreadyFinished)
		return
	case !claimed:
		// A 2xx here would lose the message if the run in progress failed.
		w.Header().Set("Retry-After", strconv.FormatInt(int64((rc.Lease-1)/time.Second)+1, 10))
		x.respond(w, r, Event{Kind: Running, Status: http.StatusServiceUnavailable}, stillRunning)
		return
	}
	succeeded, start := false, time.Now()
	defer func() {
		overran := time.Since(start) >= rc.Lease
		if err := rc.settleClaim(r, c, succeeded); err != nil {
			x.notify(r, Event{Kind: StoreFailed, Err: err})
		}
		if overran {
			x.notify(r, Event{Kind: Overran})
		}
	}()
	succeeded = run()
}

// acquire claims all of c's keys or none.
func (rc *receiver) acquire(r *http.Request, c *claim) (claimed, done bool, err error) {
	defer func(start time.Time) { c.waited = time.Since(start) }(time.Now())
	ctx, cancel := rc.storeContext(r, storeTimeout)
	defer cancel()
	if c.oldKey != "" {
		ctx = context.WithValue(ctx, oldKeyHint{}, c.oldKey)
	}
	// The key goes first, so that only the copy that wins it competes for the old key.
	claimed, done, err = rc.claimKey(ctx, c.key, c.token)
	if err != nil || !claimed || done || c.oldKey == "" {
		return claimed, done, err
	}
	claimed, done, err = rc.claimKey(ctx, c.oldKey, c.token)
	switch {
	case err == nil && done: // The next retry may have another body, and so another old key.
		_ = rc.backlog.settle(ctx, settlement{key: c.key, token: c.token, keep: rc.Keep})
	case err != nil || !claimed:
		_ = rc.backlog.settle(ctx, settlement{key: c.key, token: c.token})
	}
	return claimed, done, err
}

func (rc *receiver) claimKey(ctx context.Context, key, token string) (claimed, done bool, err error) {
	rc.backlog.catchUp(ctx, key)
	claimed, done, err = rc.Store.Claim(ctx, key, token, rc.Lease)
	if err != nil {
		// The claim may have been made with its reply lost, and would hold up the retry.
		_ = rc.backlog.settle(ctx, settlement{key: key, token: token})
	}
	return claimed, done, err
}

func (rc *receiver) settleClaim(r *http.Request, c claim, succeeded bool) error {
	ctx, cancel := rc.storeContext(r, storeTimeout-c.waited)
	defer cancel()
	s := settlement{key: c.key, token: c.token}
	if succeeded {
		s.keep = rc.Keep
	}
	err := rc.backlog.settle(ctx, s)
	if c.oldKey != "" {
		err = cmp.Or(err, rc.backlog.settle(ctx, settlement{key: c.oldKey, token: c.token}))
	}
	return err
}

// storeContext outlives a cancelled request, so that no claim is left half made
// or unsettled, but does not wait forever.
func (rc *receiver) storeContext(r *http.Request, timeout time.Duration) (context.Context, context.CancelFunc) {
	// A deadline would double the allocations of a request, and a MemoryStore has no use for one.
	if _, neverWaits := rc.Store.(*MemoryStore); neverWaits {
		return context.Background(), func() {}
	}
	return context.WithTimeout(context.WithoutCancel(r.Context()), timeout)
}
