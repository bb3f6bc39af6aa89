package receive_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

func topic(h http.Header, _ []byte) (string, bool) { return h.Get("Topic"), true }

func capture(c receive.Config, r *http.Request) (d receive.Delivery) {
	watch(c, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		d, _ = receive.DeliveryFromContext(r.Context())
	})).serve(r)
	return d
}

func TestADeliveryHoldsNoCredential(t *testing.T) {
	r := request(signer, "msg_1", event)
	for _, name := range []string{
		"Authorization", "proxy-authorization", "Cookie", "X-Token", "X-Hub-Signature", "Svix-Signature", "topic",
	} {
		r.Header[name] = []string{"paid"}
	}
	r.Header.Set("Topic", "paid")
	c := receive.Config{Verifier: verifier, Scope: "s", EventType: topic, SecretHeaders: []string{"x-token"}}
	d := capture(c, r)
	assert.Equal(t, http.Header{"Topic": {"paid", "paid"}}, d.Header)
	assert.Equal(t, []string{"msg_1", "paid", "1:s:0::msg_1", "s"}, []string{d.Message.ID, d.Type, d.Key, d.Scope})
	assert.WithinDuration(t, time.Now(), d.Received, time.Minute)

	var again receive.Delivery
	require.NoError(t, json.Unmarshal(must(json.Marshal(d)), &again))
	assert.Equal(t, d, again)

	d = capture(receive.Config{Authenticate: trusting}, post(`{"type":"ping"}`))
	assert.Equal(t, []string{"ping", ""}, []string{d.Type, d.Key})
	_, found := receive.DeliveryFromContext(t.Context())
	assert.False(t, found)
}

// Queues and archives keep this JSON, so every release must read it.
func TestTheStoredFormOfADelivery(t *testing.T) {
	const stored = `{"version":1,"id":{"base64":"/w=="},"timestamp":"2026-01-02T03:04:05Z","body":"eyAA/30=",
		"key_fingerprint":"00ff","type":"paid","key":{"base64":"YQA="},"header":{"Shop":["é",{"base64":"6Q=="}]},
		"scope":"s","received":"2026-01-02T03:04:05.000000006Z"}`
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := receive.Delivery{
		Message: stdwebhook.Message{ID: "\xff", Timestamp: at, Body: []byte("{ \x00\xff}"), KeyFingerprint: "00ff"},
		Type:    "paid", Key: "a\x00", Header: http.Header{"Shop": {"é", "\xe9"}}, Scope: "s", Received: at.Add(6),
	}
	var got receive.Delivery
	require.NoError(t, json.Unmarshal([]byte(stored), &got))
	assert.Equal(t, want, got)
	assert.JSONEq(t, stored, string(must(json.Marshal(want))))
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"version":2}`), &got), "later release")
	assert.ErrorContains(t, json.Unmarshal(event, &got), "not a Delivery")
}

func TestDispatchKeepsTheFirstKeyAndType(t *testing.T) {
	r := request(signer, "msg_1", event)
	r.Header.Set("Topic", "paid")
	d := capture(receive.Config{Verifier: verifier, Scope: "s", EventType: topic}, r)

	mux, failure, runs := &receive.Mux{}, errors.New("the database is down"), 0
	receive.On(mux, "paid", func(ctx context.Context, _ struct{}) error {
		inside, _ := receive.DeliveryFromContext(ctx)
		assert.Equal(t, d, inside)
		assert.Equal(t, d.Key, must(receive.KeyFromContext(ctx)))
		runs++
		return failure
	})
	require.ErrorIs(t, receive.Dispatch(t.Context(), mux, d), failure)
	failure = nil
	require.NoError(t, receive.Dispatch(t.Context(), mux, d))
	assert.Equal(t, 2, runs)

	d.Key = ""
	redirect := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, event, must(io.ReadAll(r.Body)))
		_, err := receive.KeyFromContext(r.Context())
		assert.ErrorContains(t, err, "no key")
		w.WriteHeader(http.StatusFound)
	})
	assert.ErrorContains(t, receive.Dispatch(t.Context(), redirect, d), "302")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.NoError(t, receive.Dispatch(t.Context(), silent, d))
	assert.ErrorIs(t, receive.Dispatch(ended, silent, d), context.Canceled)
	assert.Error(t, receive.Dispatch(t.Context(), nil, d))
}

func TestAMuxPrefersItsOwnEventType(t *testing.T) {
	var got []string
	fallback := func(ctx context.Context, _ stdwebhook.Message) error {
		d, _ := receive.DeliveryFromContext(ctx)
		got = append(got, d.Type)
		return nil
	}
	own := func(http.Header, []byte) (string, bool) { return "own", true }
	for _, mux := range []*receive.Mux{{Fallback: fallback}, {Fallback: fallback, EventType: own}} {
		r := request(signer, "msg_1", event)
		r.Header.Set("Topic", "paid")
		watch(receive.Config{Verifier: verifier, EventType: topic}, mux).serve(r)
	}
	assert.Equal(t, []string{"paid", "own"}, got)
}

// A request that is only queued meets no Mux, so its Delivery has the type from the Config.
func TestDispatchAsksTheMuxForATypeThatHasNoHandler(t *testing.T) {
	d := capture(receive.Config{
		Authenticate: trusting, EventType: func(http.Header, []byte) (string, bool) { return "sns", true },
	}, post(`"paid"`))
	mux := &receive.Mux{EventType: func(_ http.Header, body []byte) (string, bool) {
		return string(body[1 : len(body)-1]), true
	}}
	var ran []string
	for _, eventType := range []string{"paid", "sns"} {
		receive.On(mux, eventType, func(context.Context, string) error { ran = append(ran, eventType); return nil })
		require.NoError(t, receive.Dispatch(t.Context(), mux, d))
	}
	assert.Equal(t, []string{"paid", "sns"}, ran)
}
