package receive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
)

const maxKeyBytes = 1024

// KeyFromContext returns the key that identifies the verified message across retries, for filtering duplicates
// in your own database. It is the key that a [Store] gets, whether or not there is one: Config.Scope, the scope
// from Config.Lookup, and Config.Key or else [stdwebhook.Scheme.DedupeKey]. It can hold any bytes, and its format
// stays the same across releases. Without a Store the first call computes it, so leave the message's body and
// the request's headers unchanged until then.
//
// With Config.Authenticate, the message's ID stands in for the scheme's key. Config.Split says what the key of a
// batch's event is, and after [Dispatch] it is the Delivery's.
//
// It is an error outside [Middleware], if Lookup returned an empty scope, and if the scheme has no safe key, as
// GitHub's has none, and Config.Key is unset.
//
// In a context from [NewContext] the key is [stdwebhook.Message.DedupeKey] with no scope. Two test messages are
// then duplicates if they have the same ID, or no ID and the same body.
func KeyFromContext(ctx context.Context) (string, error) {
	x := exchangeOf(ctx)
	if x == nil {
		return "", errOutsideMiddleware
	}
	return x.scopedKey()
}

func (x *exchange) scopedKey() (key string, err error) {
	x.keyMu.Lock()
	defer x.keyMu.Unlock()
	if x.key == "" {
		x.key, err = x.computeKey()
	}
	return x.key, err
}

// hasOwnID reports whether Config.Split gave the event an id that is not just a copy of the request's.
func (x *exchange) hasOwnID() bool {
	return x.whole != nil && x.message.ID != "" && x.message.ID != x.whole.message.ID
}

// hasRequestKey reports whether the event's key is the request's, unchanged.
func (x *exchange) hasRequestKey() bool { return x.place == 0 && !x.hasOwnID() }

var errNoKey = errors.New("receive: the message has no key, because it had no ID and Config.Key was unset")

// computeKey returns a stored format. A key made of a place starts with a letter, and so cannot be one from scoped.
func (x *exchange) computeKey() (string, error) {
	rc := x.receiver
	var key, source string
	switch {
	case rc.Lookup != nil && x.scope == "":
		return "", errors.New("receive: Lookup returned an empty scope; " +
			"to filter duplicates each endpoint needs its own, or one could suppress another's messages")
	case x.hasOwnID():
		key, source = x.message.ID, "Config.Split returned an ID of"
	case x.whole != nil:
		key, err := x.whole.scopedKey()
		if err != nil || x.place == 0 {
			return key, err
		}
		return "part:" + strconv.Itoa(x.place) + ":" + key, nil
	case rc.Key != nil:
		key, source = rc.Key(x.request, x.message), "Config.Key returned"
	case x.verifier != nil:
		if err := rc.checkKeyFor(x.verifier.Scheme()); err != nil {
			return "", err
		}
		key = x.verifier.Scheme().DedupeKey(x.message)
	case x.message.ID == "" || rc.Authenticate == nil:
		return "", errNoKey
	default:
		key, source = x.message.ID, "Config.Authenticate returned an ID of"
	}
	if key == "" || len(key) > maxKeyBytes {
		return "", fmt.Errorf("receive: %s %d bytes; it must return 1 to %d", source, len(key), maxKeyBytes)
	}
	return scoped(rc.Scope, x.scope, key), nil
}

// keyForType returns a key that also holds the event's type. It starts with another letter than any other key.
func keyForType(key, eventType string) string {
	return fmt.Sprintf("type:%x:%s", sha256.Sum256([]byte(eventType)), key)
}

// scoped returns the text that stores keep across releases. The lengths make it unambiguous.
func scoped(outer, inner, key string) string {
	return strconv.Itoa(len(outer)) + ":" + outer + ":" + strconv.Itoa(len(inner)) + ":" + inner + ":" + key
}
