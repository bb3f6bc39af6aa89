package receive_test

import (
	"context"
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

type paid struct{ Amount int }

func billing(amounts *[]int) *receive.Mux {
	mux := new(receive.Mux)
	receive.On(mux, "paid", func(_ context.Context, e paid) error {
		if e.Amount < 0 {
			return errors.New("private detail")
		}
		*amounts = append(*amounts, e.Amount)
		return nil
	})
	return mux
}

func TestMuxHandlesEachEventAfresh(t *testing.T) {
	var amounts []int
	h := watch(receive.Config{Verifier: verifier}, billing(&amounts))
	for _, body := range []string{`{"type":"paid","amount":5}`, `{"type":"paid","TYPE":"other"}`} {
		assert.Equal(t, http.StatusOK, h.serve(request(signer, "msg_1", []byte(body))).Code)
	}
	assert.Equal(t, []int{5, 0}, amounts)
	assert.Empty(t, h.events)
}

func TestMuxReports(t *testing.T) {
	for _, c := range []struct {
		body, ending, cause string
		kind                receive.EventKind
	}{
		{`{"type":"paid","amount":-1}`, "failed handler_failed 500", "private detail", receive.HandlerFailed},
		{`{"type":"Paid\n"}`, "ignored unknown_type 200", `"Paid\n"`, receive.UnknownType},
		{`{"type":"paid","amount":"5"}`, "failed undecodable 500", "receive_test.paid", receive.Undecodable},
		{`{"Type":"paid"}`, "failed undecodable 500", "Mux.EventType", receive.Undecodable},
		{`{"type":1}`, "failed undecodable 500", "not a string", receive.Undecodable},
		{`{"type":null}`, "failed undecodable 500", "not a string", receive.Undecodable},
		{`{"type":""}`, "failed undecodable 500", "empty", receive.Undecodable},
		{`[{"type":"paid"}]`, "failed undecodable 500", "not a JSON object", receive.Undecodable},
		{`{"type":"paid"} x`, "failed undecodable 500", "not a JSON object", receive.Undecodable},
	} {
		var amounts []int
		config := receive.Config{Lookup: lookupOf(verifier, "acme"), Store: receive.NewMemoryStore(0)}
		h := watch(config, billing(&amounts))
		w := h.serve(request(signer, "msg_1", []byte(c.body)))
		assert.Equal(t, []string{c.ending}, h.endings(), c.body)
		assert.Equal(t, http.StatusText(w.Code)+"\n", w.Body.String())
		assert.Empty(t, amounts)
		require.Len(t, h.events, 1)
		e := h.lastEvent()
		assert.ErrorContains(t, e.Err, c.cause)
		assert.Equal(t, receive.Event{
			Kind: c.kind, Status: w.Code, Err: e.Err, Scope: "acme", Verifier: verifier, Message: e.Message,
		}, e)
		assert.Equal(t, "msg_1", e.Message.ID)

		h.serve(request(signer, "msg_1", []byte(`{"type":"paid"}`)))
		assert.Equal(t, w.Code != http.StatusOK, len(amounts) == 1, "only a failed message runs again")
	}
}

func TestMuxFallbackAndEventType(t *testing.T) {
	var amounts []int
	mux, others := billing(&amounts), 0
	mux.EventType = func(h http.Header, _ []byte) (string, bool) { return h.Get("Kind"), h.Get("Kind") != "" }
	mux.Fallback = func(context.Context, stdwebhook.Message) error { others++; return nil }
	h := watch(receive.Config{Verifier: verifier}, mux)
	for _, kind := range []string{"paid", "other", ""} {
		r := request(signer, "msg_1", []byte(`{"type":"paid","amount":7}`))
		r.Header.Set("Kind", kind)
		h.serve(r)
	}
	assert.Equal(t, []string{"handled ok 200", "handled ok 200", "failed undecodable 500"}, h.endings())
	assert.Equal(t, []int{7}, amounts)
	assert.Equal(t, 1, others)
	assert.Len(t, h.events, 1)
}

func TestHandlersNeedAVerifiedMessage(t *testing.T) {
	var amounts []int
	f := receive.HandlerFunc(func(context.Context, stdwebhook.Message) error {
		amounts = append(amounts, 1)
		return nil
	})
	body := []byte(`{"type":"paid"}`)
	for ran, handler := range []http.Handler{billing(&amounts), f} {
		r, w := request(signer, "msg_1", body), httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		assert.Equal(t, http.StatusInternalServerError, w.Code)
		assert.Len(t, amounts, ran)

		w = httptest.NewRecorder()
		handler.ServeHTTP(w, r.WithContext(receive.NewContext(t.Context(), stdwebhook.Message{Body: body})))
		assert.Equal(t, http.StatusOK, w.Code)
		assert.Len(t, amounts, ran+1)
	}
	w, r := httptest.NewRecorder(), request(signer, "msg_1", nil)
	billing(nil).ServeHTTP(w, r.WithContext(receive.NewContext(t.Context(), stdwebhook.Message{})))
	assert.Equal(t, http.StatusInternalServerError, w.Code, "a failure needs no middleware to report to")
}

func TestWithoutOnEventOnlyTheHandlersEventsAreLogged(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // The default slog logger writes here.
	logOf := func(handler http.Handler, r *http.Request) string {
		logged.Reset()
		handler.ServeHTTP(httptest.NewRecorder(), r)
		return logged.String()
	}
	config := receive.Config{Verifier: verifier, Scope: "shop", Store: receive.NewMemoryStore(0)}
	handler := must(receive.Middleware(config))(billing(new([]int)))
	post := func(body string) string { return logOf(handler, request(signer, "msg_1", []byte(body))) }

	assert.Regexp(t, `ERROR .*scope=shop .*private detail`, post(`{"type":"paid","amount":-1}`))
	assert.Regexp(t, `ERROR .*kind=undecodable`, post(`{"type":"paid","amount":"5"}`))
	assert.Regexp(t, `INFO .*kind=unknown_type`, post(`{"type":"other"}`))
	assert.Empty(t, post(`{"type":"other"}`), "a duplicate")
	assert.Empty(t, logOf(handler, httptest.NewRequest(http.MethodPost, "/", nil)), "a refusal")
	assert.Contains(t, logOf(billing(nil), request(signer, "msg_1", event)), "inside Middleware")
	assert.Empty(t, logOf(watch(receive.Config{Verifier: verifier}, billing(nil)), request(signer, "msg_1", event)))
}

func TestOnPanicsOnAMistake(t *testing.T) {
	mux, f := billing(nil), func(context.Context, paid) error { return nil }
	assert.PanicsWithValue(t, `receive: multiple registrations for event type "paid"`,
		func() { receive.On(mux, "paid", f) })
	assert.Panics(t, func() { receive.On(mux, "", f) })
	assert.Panics(t, func() { receive.On[paid](mux, "other", nil) })
}

func TestAChangedTypeHeaderDoesNotSuppressTheRealEvent(t *testing.T) {
	for _, withFallback := range []bool{false, true} {
		var ran []string
		mux := &receive.Mux{EventType: func(h http.Header, _ []byte) (string, bool) { return h.Get("Topic"), true }}
		receive.On(mux, "paid", func(context.Context, struct{}) error { ran = append(ran, "paid"); return nil })
		want := []string{"paid"}
		if withFallback {
			mux.Fallback = func(context.Context, stdwebhook.Message) error { ran = append(ran, "other"); return nil }
			want = []string{"other", "other", "paid"}
		}
		w := watch(receive.Config{Verifier: verifier, Store: receive.NewMemoryStore(0)}, mux)
		for _, topic := range []string{"changed", "changed", "changed again", "paid", "paid", "late"} {
			r := request(signer, "msg_1", event)
			r.Header.Set("Topic", topic)
			assert.Equal(t, http.StatusOK, w.serve(r).Code)
		}
		assert.Equal(t, want, ran)
	}
}

func TestASignedTypeWithNoHandlerIsFinished(t *testing.T) {
	w := watch(receive.Config{Verifier: verifier, Store: receive.NewMemoryStore(0)}, &receive.Mux{})
	w.serve(request(signer, "msg_1", event))
	w.serve(request(signer, "msg_1", event))
	assert.Equal(t, []string{"ignored unknown_type 200", "duplicate finished 200"}, w.endings())
}
