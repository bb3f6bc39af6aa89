package receive_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

// byWords makes an event of each word, as a copy of the request's message. A word that starts with # is its own id.
func byWords(_ *http.Request, m stdwebhook.Message) (events []stdwebhook.Message, err error) {
	for _, word := range bytes.Fields(m.Body) {
		event := m
		if event.Body = word; word[0] == '#' {
			event.ID = string(word[1:])
		}
		events = append(events, event)
	}
	return events, nil
}

func words(id, body string) *http.Request { return request(signer, id, []byte(body)) }

func TestEachEventOfABatchRunsOnce(t *testing.T) {
	var ran []string
	broken := true
	w := watch(receive.Config{Verifier: verifier, Split: byWords, Store: receive.NewMemoryStore(0)},
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			word := string(must(io.ReadAll(r.Body)))
			if ran = append(ran, word); word == "bad" && broken {
				w.WriteHeader(http.StatusBadRequest)
			}
		}))
	w.serve(words("msg_1", "a bad #x a #x"))
	broken = false
	w.serve(words("msg_1", "a bad #x a #x"))
	w.serve(words("msg_1", "a bad #x a #x"))
	w.serve(words("msg_2", "#x #y"))
	w.serve(words("msg_3", " "))
	assert.Equal(t, []string{"a", "bad", "#x", "a", "bad", "#y"}, ran)
	assert.Equal(t, []string{
		"failed handler_failed 500", "handled ok 200", "duplicate finished 200", "handled ok 200", "handled ok 200",
	}, w.endings())
}

// Stores and inboxes keep these keys, so they must never change.
func TestTheKeysOfEvents(t *testing.T) {
	var keys []string
	w := watch(receive.Config{
		Verifier: verifier, Split: byWords, Scope: "s",
		Key: func(_ *http.Request, m stdwebhook.Message) string { return "<" + string(m.Body) + ">" },
	}, receive.HandlerFunc(func(ctx context.Context, m stdwebhook.Message) error {
		assert.Equal(t, secret.Fingerprint(), m.KeyFingerprint)
		keys = append(keys, must(receive.KeyFromContext(ctx)))
		return nil
	}))
	for _, body := range []string{"a", "#x", "a #x b"} {
		w.serve(words("msg_1", body))
	}
	assert.Equal(t, []string{
		"1:s:0::<a>", "1:s:0::x", "part:1:1:s:0::<a #x b>", "1:s:0::x", "part:3:1:s:0::<a #x b>",
	}, keys)
}

func TestOnlyASingleEventWritesItsOwnResponse(t *testing.T) {
	w := watch(receive.Config{Verifier: verifier, Split: byWords},
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusAccepted)
			must(io.WriteString(w, "mine"))
		}))
	assert.Equal(t, "mine", w.serve(words("msg_1", "a")).Body.String())
	assert.Empty(t, w.serve(words("msg_1", "a b")).Body.String())
	assert.Equal(t, []string{"handled ok 202", "handled ok 200"}, w.endings())
}

func TestABatchWithARunningEventIsRetried(t *testing.T) {
	var w *watched
	w = watch(receive.Config{Verifier: verifier, Split: byWords, Store: receive.NewMemoryStore(0)},
		receive.HandlerFunc(func(_ context.Context, m stdwebhook.Message) error {
			if m.ID == "x" {
				assert.Equal(t, "60", w.serve(words("msg_2", "#x #y")).Header().Get("Retry-After"))
			}
			return nil
		}))
	w.serve(words("msg_1", "#x"))
	assert.Equal(t, []string{"duplicate running 503", "handled ok 200"}, w.endings())
}

func TestAPanicDoesNotHoldUpTheRestOfABatch(t *testing.T) {
	var ran []string
	w := watch(receive.Config{Verifier: verifier, Split: byWords, Store: receive.NewMemoryStore(0)},
		receive.HandlerFunc(func(_ context.Context, m stdwebhook.Message) error {
			if ran = append(ran, string(m.Body)); string(m.Body) == "bad" {
				panic("broken")
			}
			return nil
		}))
	for range 2 {
		assert.PanicsWithValue(t, "broken", func() { w.serve(words("msg_1", "bad good")) })
	}
	assert.Equal(t, []string{"bad", "good", "bad"}, ran)
	assert.Equal(t, "failed panic 0", w.endings()[0])
	assert.ErrorContains(t, w.events[0].Err, "batch_test.go")
}

func TestABatchEndsWhenItsSenderHangsUp(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	runs := 0
	w := watch(receive.Config{Verifier: verifier, Split: byWords},
		receive.HandlerFunc(func(context.Context, stdwebhook.Message) error { runs++; hangUp(); return nil }))
	w.serve(words("msg_1", "a b c").WithContext(ctx))
	assert.Equal(t, 1, runs)
	assert.Equal(t, []string{"failed canceled 503"}, w.endings())
}

func TestSplitSeesOnlyVerifiedRequestsAndHasALimit(t *testing.T) {
	w := watch(receive.Config{
		Verifier: verifier,
		Split: func(r *http.Request, m stdwebhook.Message) ([]stdwebhook.Message, error) {
			require.NotEqual(t, "forged", string(m.Body))
			if string(m.Body) == "odd" {
				return nil, errors.New("no such batch")
			}
			return byWords(r, m)
		},
	}, silent)
	w.serve(post("forged"))
	w.serve(words("msg_1", "odd"))
	w.serve(words("msg_1", strings.Repeat("a ", 10_000)))
	w.serve(words("msg_1", strings.Repeat("a ", 10_001)))
	assert.Equal(t, []string{
		"refused missing_header 401", "failed undecodable 500", "handled ok 200", "refused body_too_large 413",
	}, w.endings())
}
