package deliver

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const maxDials = 4

var errTooManyDials = errors.New("the endpoint keeps refusing the request on each new connection")

// A watch bounds what an HTTP/2 endpoint can make one attempt cost. Left alone,
// net/http dials again for as long as the endpoint refuses the stream, and waits
// for ever to write a body that the endpoint has answered but never takes.
type watch struct {
	dials   atomic.Int32
	conn    atomic.Pointer[net.Conn]
	written atomic.Bool
}

type watchKey struct{}

func newWatch(ctx context.Context) (context.Context, *watch) {
	w := new(watch)
	return httptrace.WithClientTrace(context.WithValue(ctx, watchKey{}, w), &httptrace.ClientTrace{
		GotConn:      func(got httptrace.GotConnInfo) { w.written.Store(false); w.conn.Store(&got.Conn) },
		WroteRequest: func(httptrace.WroteRequestInfo) { w.written.Store(true) },
	}), w
}

// watchedDial counts each dial against the attempt that asked for it.
func watchedDial(d *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if w, ok := ctx.Value(watchKey{}).(*watch); ok && w.dials.Add(1) > maxDials {
			return nil, errTooManyDials
		}
		return d.DialContext(ctx, network, address)
	}
}

// closeIfStuck closes the connection unless the request is written within grace.
// An honest endpoint can answer before the last byte, and others share its connection.
func (w *watch) closeIfStuck(grace time.Duration) {
	if w.written.Load() {
		return
	}
	time.AfterFunc(grace, func() {
		if conn := w.conn.Load(); conn != nil && !w.written.Load() {
			_ = (*conn).Close()
		}
	})
}
