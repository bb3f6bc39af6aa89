package deliver_test

import (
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
	const short, plain = 300 * time.Millisecond, "http://hooks.example"
	for name, c := range map[string]struct {
		scheme, url string
		proxy       func(*net.TCPConn)
		timeout     time.Duration
		ours        bool
	}{
		"down":                 {"http", endpoint.URL, nil, patience, true},
		"down, plain URL":      {"http", plain, nil, patience, true},
		"down, SOCKS":          {"socks5", endpoint.URL, nil, patience, true},
		"no TLS":               {"https", endpoint.URL, replies(opened), patience, true},
		"silent in TLS":        {"https", endpoint.URL, replies(), short, true},
		"hangs up":             {"http", endpoint.URL, resets(""), patience, true},
		"407 to CONNECT":       {"http", endpoint.URL, replies(refused), patience, true},
		"SOCKS credentials":    {"socks5", endpoint.URL, replies("\x05\x02", "\x01\x01"), patience, true},
		"SOCKS hangs up":       {"socks5", endpoint.URL, resets(""), patience, true},
		"SOCKS unreachable":    {"socks5", endpoint.URL, replies("\x05\x00", "\x05\x04\x00\x01"), patience, false},
		"SOCKS waits":          {"socks5", endpoint.URL, replies("\x05\x00"), short, false},
		"502 to CONNECT":       {"http", endpoint.URL, replies("HTTP/1.1 502 PRIVATE\r\n\r\n"), patience, false},
		"tunnel waits":         {"http", endpoint.URL, replies(), short, false},
		"endpoint resets":      {"http", endpoint.URL, resets(opened, ""), patience, false},
		"407 inside, not TLS":  {"http", endpoint.URL, replies(opened, refused), patience, false},
		"endpoint's 407":       {"http", endpoint.URL, tunnels, patience, false},
		"407 to a plain POST":  {"http", plain, replies(refused), patience, false},
		"plain POST is cut":    {"http", plain, resets(""), patience, false},
		"plain POST times out": {"http", plain, replies(), short, false},
	} {
		t.Run(name, func(t *testing.T) {
			down := httptest.NewServer(nil)
			address := down.Listener.Addr().String()
			if down.Close(); c.proxy != nil {
				address, _ = serveRaw(t, c.proxy)
			}
			client := newClient(t, deliver.Config{
				Guard: local, TLSConfig: rootsOf(endpoint), Timeout: c.timeout,
				InsecureProxy: &url.URL{Scheme: c.scheme, Host: address, User: url.UserPassword("PRIVATE", "PRIVATE")},
			})
			result := client.Send(t.Context(), deliver.Endpoint{URL: c.url, Signer: signer}, "msg_1", event)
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
