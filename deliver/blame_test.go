package deliver_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// A manualDeadline is a context whose deadline passes when the test closes its channel.
type manualDeadline struct {
	context.Context
	passed chan struct{}
}

func (d manualDeadline) Done() <-chan struct{} { return d.passed }

func (d manualDeadline) Err() error {
	select {
	case <-d.passed:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// refusingAddress returns a loopback address that refuses connections. It is the client's end of a connection that
// stays open, because the port of a closed server could go to another test's server.
func refusingAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func TestWhoseFailureItIs(t *testing.T) {
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	t.Cleanup(endpoint.Close)
	replies := func(texts ...string) func(*net.TCPConn) {
		return func(conn *net.TCPConn) {
			for _, text := range texts {
				_, _ = conn.Read(make([]byte, 16<<10))
				_, _ = io.WriteString(conn, text)
			}
		}
	}
	resets := func(texts ...string) func(*net.TCPConn) {
		return func(conn *net.TCPConn) { replies(texts...)(conn); _ = conn.SetLinger(0); _ = conn.Close() }
	}
	const opened, refused = "HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.1 407 PRIVATE\r\nContent-Length: 0\r\n\r\n"
	tunnels := func(conn *net.TCPConn) {
		replies(opened)(conn)
		far := must(net.Dial("tcp", endpoint.Listener.Addr().String()))
		go func() { _, _ = io.Copy(far, conn); _ = far.Close() }()
		_, _ = io.Copy(conn, far)
	}
	const plain = "http://hooks.example"
	for name, c := range map[string]struct {
		scheme, url string
		proxy       func(*net.TCPConn)
		// timesOut ends the attempt once the client has written again, and so is known to wait for the proxy.
		timesOut bool
		ours     bool
	}{
		"down":                 {"http", endpoint.URL, nil, false, true},
		"down, plain URL":      {"http", plain, nil, false, true},
		"down, SOCKS":          {"socks5", endpoint.URL, nil, false, true},
		"no TLS":               {"https", endpoint.URL, replies(opened), false, true},
		"silent in TLS":        {"https", endpoint.URL, replies(), true, true},
		"hangs up":             {"http", endpoint.URL, resets(""), false, true},
		"407 to CONNECT":       {"http", endpoint.URL, replies(refused), false, true},
		"SOCKS credentials":    {"socks5", endpoint.URL, replies("\x05\x02", "\x01\x01"), false, true},
		"SOCKS hangs up":       {"socks5", endpoint.URL, resets(""), false, true},
		"SOCKS unreachable":    {"socks5", endpoint.URL, replies("\x05\x00", "\x05\x04\x00\x01"), false, false},
		"SOCKS waits":          {"socks5", endpoint.URL, replies("\x05\x00"), true, false},
		"502 to CONNECT":       {"http", endpoint.URL, replies("HTTP/1.1 502 PRIVATE\r\n\r\n"), false, false},
		"tunnel waits":         {"http", endpoint.URL, replies(), true, false},
		"endpoint resets":      {"http", endpoint.URL, resets(opened, ""), false, false},
		"407 inside, not TLS":  {"http", endpoint.URL, replies(opened, refused), false, false},
		"endpoint's 407":       {"http", endpoint.URL, tunnels, false, false},
		"407 to a plain POST":  {"http", plain, replies(refused), false, false},
		"plain POST is cut":    {"http", plain, resets(""), false, false},
		"plain POST times out": {"http", plain, replies(), true, false},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, address := manualDeadline{context.Background(), make(chan struct{})}, refusingAddress(t)
			if c.proxy != nil {
				address, _ = serveRaw(t, func(conn *net.TCPConn) {
					if c.proxy(conn); c.timesOut {
						_, _ = conn.Read(make([]byte, 1))
						close(ctx.passed)
					}
				})
			}
			client := newClient(t, deliver.Config{
				Guard: local, TLSConfig: rootsOf(endpoint), Timeout: patience,
				InsecureProxy: &url.URL{Scheme: c.scheme, Host: address, User: url.UserPassword("PRIVATE", "PRIVATE")},
			})
			result := client.Send(ctx, deliver.Endpoint{URL: c.url, Signer: signer}, "msg_1", event)
			require.Equal(t, deliver.Retry, result.Outcome)
			assert.NotRegexp(t, `PRIVATE|127\.0`, result.Err.Error())
			if health := (deliver.Health{}).After(result, time.Now()); c.ours {
				assert.ErrorIs(t, result.Err, deliver.ErrSender)
				assert.Zero(t, health)
			} else {
				assert.NotErrorIs(t, result.Err, deliver.ErrSender)
				assert.Equal(t, 1, health.Failures)
			}
		})
	}
}

func TestAProxyNeedsNoOutsideDNS(t *testing.T) {
	var dns stubDNS
	client := newClient(t, deliver.Config{
		Guard: deliver.Guard{Resolver: dns.answerWith()}, InsecureProxy: must(url.Parse("http://proxy.example:3128")),
	})
	to := deliver.Endpoint{URL: "https://hooks.example/", Signer: signer}
	assert.NoError(t, client.CheckEndpoint(t.Context(), to))
	err := client.Send(t.Context(), to, "msg_1", event).Err
	assert.ErrorIs(t, err, deliver.ErrSender, "the proxy's own name does not resolve")
	assert.NotContains(t, err.Error(), "proxy.example")
	to.URL = "https://db.internal/"
	assert.ErrorIs(t, client.CheckEndpoint(t.Context(), to), deliver.ErrLocalName)
}
