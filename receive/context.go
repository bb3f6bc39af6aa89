package receive

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/delivery"
)

var errOutsideMiddleware = errors.New("receive: the context holds no verified message; " +
	"pass the context of a request inside Middleware, or use NewContext in a test")

type exchangeKey struct{}

// An exchange is a request on its way through the middleware, or one of the events that Config.Split found in it.
// Once it is verified it is also the handler's context, so that all of this takes one allocation.
type exchange struct {
	context.Context
	receiver *receiver
	request  *http.Request
	received time.Time
	verifier *stdwebhook.Verifier // verifier is nil with Config.Authenticate.
	scope    string               // scope is the one that Config.Lookup returned.
	verified bool
	message  stdwebhook.Message

	// whole is the request that an event was split from. place counts from 1, and is 0 for a request's only event.
	whole *exchange
	place int
	// stored is what Dispatch was given, and is otherwise nil.
	stored *Delivery

	state delivery.State
	// unfinished keeps the Store from finishing the message, even after a 2xx.
	unfinished atomic.Bool

	keyMu sync.Mutex
	key   string // key is empty until it is needed.

	// mu guards the rest, because [http.TimeoutHandler] runs a handler in another goroutine.
	mu       sync.Mutex
	ending   ending
	routedAs string // routedAs is the type that a Mux chose its handler by.
}

func (x *exchange) Value(key any) any {
	switch key.(type) {
	case exchangeKey:
		return x
	case delivery.ContextKey:
		return &x.state
	}
	return x.Context.Value(key)
}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// FromContext returns the verified message. It reports false outside [Middleware];
// a handler must then refuse the request.
func FromContext(ctx context.Context) (stdwebhook.Message, bool) {
	if x := exchangeOf(ctx); x != nil {
		return x.message, true
	}
	return stdwebhook.Message{}, false
}

// NewContext returns a context that holds m as if it had been verified, for testing a handler. Each context
// stands for one request, so make another to test a retry.
func NewContext(ctx context.Context, m stdwebhook.Message) context.Context {
	return &exchange{
		Context: ctx, receiver: &receiver{Config: Config{OnEvent: logHandlerEvent}}, request: &http.Request{},
		message: m, key: scoped("", "", m.DedupeKey()),
	}
}
