package deliver_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// These frame types, flags and settings are from RFC 9113.
const (
	frameHeaders, frameReset, frameSettings, framePing, frameGoAway = 1, 3, 4, 6, 7
	flagAck, flagEndStream, flagEndHeaders                          = 1, 1, 4
	settingInitialWindow                                            = 4
)

func frame(kind, flags byte, stream []byte, payload ...byte) []byte {
	return slices.Concat([]byte{0, 0, byte(len(payload)), kind, flags}, stream, payload) //nolint:gosec // It is short.
}

const status200 = 0x88 // This is ":status: 200" in HPACK.

var (
	goAway = frame(frameGoAway, 0, make([]byte, 4), make([]byte, 8)...)
	// largeBody exceeds the initial flow-control window, so it cannot be written before the settings arrive.
	largeBody = make([]byte, 1<<17)
)

// An http2Server writes raw frames, and comes with a client that trusts it.
type http2Server struct {
	url          string
	client       *deliver.Client
	opened, open atomic.Int32
	// While goAways is positive, each new connection takes one and starts with a GOAWAY frame.
	goAways atomic.Int32
	// ready holds the client's address for each connection whose first frames it has read, or that has ended.
	ready sync.Map
}

// serveHTTP2 starts a server that replies to each HEADERS frame with the frames that respond returns.
func serveHTTP2(t *testing.T, timeout time.Duration, settings []byte, respond func(stream []byte) []byte) *http2Server {
	s := new(http2Server)
	serveConn := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		s.opened.Add(1)
		s.open.Add(1)
		defer s.open.Add(-1)
		defer s.ready.Store(conn.RemoteAddr().String(), true)
		connection, head := make([]byte, 4), make([]byte, 9)
		_, _ = io.CopyN(io.Discard, conn, 24) // Skip the preface.
		_, _ = conn.Write(frame(frameSettings, 0, connection, settings...))
		if s.goAways.Add(-1) >= 0 {
			_, _ = conn.Write(goAway)
		}
		_, _ = conn.Write(frame(framePing, 0, connection, make([]byte, 8)...))
		for {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			payload := make([]byte, binary.BigEndian.Uint32(head)>>8)
			_, _ = io.ReadFull(conn, payload)
			switch {
			case head[3] == frameHeaders:
				_, _ = conn.Write(respond(head[5:]))
			case head[3] == framePing && head[4] == flagAck:
				s.ready.Store(conn.RemoteAddr().String(), true)
			case head[3] == framePing:
				_, _ = conn.Write(frame(framePing, flagAck, connection, payload...))
			}
		}
	}
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": serveConn}
	server.StartTLS()
	t.Cleanup(server.Close)
	s.url = server.URL
	s.client = newClient(t, deliver.Config{Guard: local, Timeout: timeout, TLSConfig: rootsOf(server)})
	return s
}

func (s *http2Server) send(ctx context.Context, body []byte) deliver.Result {
	return s.client.Send(ctx, deliver.Endpoint{URL: s.url, Signer: signer}, "msg_1", body)
}

func (s *http2Server) allClosed() bool {
	s.client.CloseIdleConnections() // A write that ended by itself leaves an idle connection.
	return s.open.Load() == 0
}

func respondOK(stream []byte) []byte {
	return frame(frameHeaders, flagEndStream|flagEndHeaders, stream, status200)
}

func TestAnUnwrittenHTTP2RequestMovesToAnotherConnection(t *testing.T) {
	send := func(goAways int32) (deliver.Result, int32) {
		server := serveHTTP2(t, patience, nil, respondOK)
		server.goAways.Store(goAways)
		result := server.send(onConnection(t, func(got httptrace.GotConnInfo) {
			assert.Eventually(t, func() bool {
				_, ready := server.ready.Load(got.Conn.LocalAddr().String())
				return ready
			}, patience, time.Millisecond)
		}), event)
		return result, server.opened.Load()
	}
	result, _ := send(1)
	assert.NoError(t, result.Err)

	result, opened := send(50)
	assert.Equal(t, deliver.Retry, result.Outcome)
	assert.ErrorContains(t, result.Err, "keeps refusing")
	assert.LessOrEqual(t, opened, int32(4))
}

func TestAnHTTP2EndpointCannotHoldABody(t *testing.T) {
	t.Parallel()
	server := serveHTTP2(t, shortTimeout, []byte{0, settingInitialWindow, 0, 0, 0, 0}, respondOK)
	for range 5 {
		assert.Equal(t, deliver.Delivered, server.send(t.Context(), largeBody).Outcome)
	}
	assert.Eventually(t, server.allClosed, patience, time.Millisecond)
	assertNoTransportGoroutines(t)
}

func TestAnHTTP2EndpointThatHangs(t *testing.T) {
	result := serveHTTP2(t, time.Second, nil, func([]byte) []byte { return nil }).send(t.Context(), largeBody)
	assert.ErrorContains(t, result.Err, "deadline")
	assert.Less(t, result.Duration, patience)
}
