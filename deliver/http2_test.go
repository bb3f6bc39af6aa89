package deliver_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// Frame types, flags and settings of RFC 9113.
const (
	frameHeaders, frameReset, frameSettings, framePing, frameGoAway = 1, 3, 4, 6, 7
	flagAck, flagEndStream, flagEndHeaders                          = 1, 1, 4
	settingInitialWindow                                            = 4
)

func frame(kind, flags byte, stream []byte, payload ...byte) []byte {
	return slices.Concat([]byte{0, 0, byte(len(payload)), kind, flags}, stream, payload) //nolint:gosec // a few bytes
}

// serveHTTP2 answers each request's headers with raw frames, and counts connections.
func serveHTTP2(t *testing.T, timeout time.Duration, settings []byte, answer func(stream []byte) []byte) (send func() deliver.Result, opened *atomic.Int32, allClosed func() bool) {
	opened, open := new(atomic.Int32), new(atomic.Int32)
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		opened.Add(1)
		open.Add(1)
		defer open.Add(-1)
		connection, head := make([]byte, 4), make([]byte, 9)
		_, _ = io.CopyN(io.Discard, conn, 24) // the preface
		_, _ = conn.Write(frame(frameSettings, 0, connection, settings...))
		for {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			payload := make([]byte, binary.BigEndian.Uint32(head)>>8)
			_, _ = io.ReadFull(conn, payload)
			switch head[3] {
			case frameHeaders:
				_, _ = conn.Write(answer(head[5:]))
			case framePing:
				_, _ = conn.Write(frame(framePing, flagAck, connection, payload...))
			}
		}
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	// The body is larger than any first window, so it cannot be written before the settings arrive.
	client := newClient(t, deliver.Config{
		Guard: local, Timeout: timeout, MaxBody: 1 << 17, TLSConfig: server.Client().Transport.(*http.Transport).TLSClientConfig,
	})
	return func() deliver.Result {
			return client.Send(t.Context(), deliver.Endpoint{URL: server.URL, Signer: signer}, "msg_1", make([]byte, 1<<17))
		}, opened, func() bool {
			client.CloseIdleConnections() // a write that ended by itself leaves an idle one
			return open.Load() == 0
		}
}

func TestAnHTTP2EndpointCannotCauseEndlessDialing(t *testing.T) {
	for name, answer := range map[string]func([]byte) []byte{
		"goes away":      func([]byte) []byte { return frame(frameGoAway, 0, make([]byte, 4), make([]byte, 8)...) },
		"protocol error": func(stream []byte) []byte { return frame(frameReset, 0, stream, 0, 0, 0, 1) },
	} {
		send, opened, allClosed := serveHTTP2(t, patience, nil, answer)
		result := send()
		assert.Equal(t, deliver.Retry, result.Outcome, name)
		assert.ErrorContains(t, result.Err, "keeps refusing", name)
		assert.LessOrEqual(t, opened.Load(), int32(4), name)
		assert.Eventually(t, allClosed, patience, time.Millisecond, name)
	}
}

func TestAnHTTP2EndpointCannotHoldABody(t *testing.T) {
	const status200 = 0x88
	send, _, allClosed := serveHTTP2(t, 2*time.Second, []byte{0, settingInitialWindow, 0, 0, 0, 0}, func(stream []byte) []byte {
		return frame(frameHeaders, flagEndStream|flagEndHeaders, stream, status200)
	})
	for range 5 {
		assert.Equal(t, deliver.Delivered, send().Outcome)
	}
	assert.Eventually(t, allClosed, patience, time.Millisecond)
	assertNoTransportGoroutines(t)
}

func TestAnHTTP2EndpointThatHangs(t *testing.T) {
	send, _, _ := serveHTTP2(t, time.Second, nil, func([]byte) []byte { return nil })
	result := send()
	assert.ErrorContains(t, result.Err, "deadline")
	assert.Less(t, result.Duration, patience)
}
