package receive

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/delivery"
)

var errOutsideMiddleware = errors.New("receive: the context holds no verified message; " +
	"pass the context of a request inside Middleware, or use NewContext in a test")

type messageKey struct{}

// A messageContext holds all that is known about a verified request, in one allocation.
type messageContext struct {
	context.Context
	message stdwebhook.Message
	state   delivery.State

	// receiver, request, verifier and scope are unset in a context from NewContext.
	receiver *receiver
	request  *http.Request
	verifier *stdwebhook.Verifier
	scope    string

	// unfinished keeps the Store from finishing the message, even after a 2xx.
	unfinished atomic.Bool

	keyMu sync.Mutex
	key   string // key is empty until it is needed.
}

func (c *messageContext) Value(key any) any {
	switch key.(type) {
	case messageKey:
		return c
	case delivery.ContextKey:
		return &c.state
	}
	return c.Context.Value(key)
}

func messageContextOf(ctx context.Context) *messageContext {
	c, _ := ctx.Value(messageKey{}).(*messageContext)
	return c
}

// FromContext returns the verified message. It reports false outside [Middleware];
// a handler must then refuse the request.
func FromContext(ctx context.Context) (stdwebhook.Message, bool) {
	if c := messageContextOf(ctx); c != nil {
		return c.message, true
	}
	return stdwebhook.Message{}, false
}

// NewContext returns a context that holds m as if it had been verified, for testing a handler. Each context
// stands for one request, so make another to test a retry.
func NewContext(ctx context.Context, m stdwebhook.Message) context.Context {
	return &messageContext{Context: ctx, message: m}
}
