package deliver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// A stage says what a new connection is waiting for, which decides whose fault its failure is.
const (
	stageEndpoint int32 = iota
	// stageProxy waits for the proxy's name, connection or TLS handshake.
	stageProxy
	// stageTunnel waits for the proxy's response to CONNECT.
	stageTunnel
	// stageHandshake waits for the endpoint's TLS handshake.
	stageHandshake
)

var errProxyCredentials = errors.New("the proxy responded 407 to CONNECT")

func beforeConnect(ctx context.Context, _ *url.URL, _ string) (http.Header, error) {
	watchOf(ctx).stage.Store(stageTunnel)
	return nil, nil
}

// afterConnect replaces net/http's error, which is the proxy's own text and may describe the sender's network.
func afterConnect(ctx context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	watchOf(ctx).stage.Store(stageEndpoint)
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusProxyAuthRequired:
		return errProxyCredentials
	}
	return &net.OpError{Op: "dial", Err: fmt.Errorf("the endpoint could not be reached (status %d)", resp.StatusCode)}
}

// blame turns the error of an attempt that got no response into its Result.Err.
func (w *watch) blame(ctx context.Context, err error) error {
	ended := ctx.Err() != nil
	if ended {
		err = &contextError{ctx.Err(), context.Cause(ctx)}
	}
	stage := w.stage.Load()
	if w.connected.Load() {
		stage = stageEndpoint
	}
	// A proxy is silent while it waits for the endpoint, so a tunnel that times out is not the proxy's fault.
	timedOut := errors.Is(err, context.DeadlineExceeded)
	switch {
	case ended && (stage != stageProxy || !timedOut):
		return err
	case errors.Is(err, errProxyCredentials):
		return &senderError{"proxy refused its credentials", err}
	case stage == stageProxy, !timedOut && (stage == stageTunnel || isSOCKSFailure(err)):
		return &senderError{"connection to its proxy failed", err}
	case stage == stageHandshake && !strings.HasPrefix(err.Error(), "tls: "):
		err = fmt.Errorf("tls: the handshake failed: %w", err) // Callers know a TLS failure by this prefix.
	}
	return &networkError{err}
}

// isSOCKSFailure reports whether a SOCKS proxy failed before it replied about the endpoint. Only the text tells
// net/http's error for such a reply from the others.
func isSOCKSFailure(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "socks connect" && !strings.HasPrefix(op.Err.Error(), "unknown error ")
}
