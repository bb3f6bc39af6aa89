//go:build unix

package outbox

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

func TestOnAttemptSeesEachStoredAttempt(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var r *rig
		var seen []Status
		r = newRig(t, from, Config{OnAttempt: func(_ context.Context, account string, m Message, a Attempt) {
			stored := r.message(m.EndpointID, m.ID)
			assert.Equal(t, acme, account)
			assert.Equal(t, stored.Log[len(stored.Log)-1], a)
			m.due = stored.due
			assert.Equal(t, stored.Message, m)
			seen = append(seen, m.Status)
		}})
		to := newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		to.respond(http.StatusInternalServerError)
		r.sendOne(paid)
		r.ping(id)
		to.respond(http.StatusOK)
		r.after(time.Minute)
		assert.Equal(t, []Status{Pending, Failed, Delivered}, seen)
	})
}

func TestAPanicInOnAttemptStopsNothing(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	calls := 0
	r := newRig(t, newMattn(t), Config{
		Deliveries: noLimit.Deliveries,
		Logger:     slog.New(slog.NewTextHandler(&log, nil)),
		OnAttempt:  func(context.Context, string, Message, Attempt) { calls++; panic("a bug") },
	})
	id, _ := r.add(Settings{URL: newReceiver(t).url})
	r.publishMany(acme, firstBatch+1, paid)
	r.drain()
	r.ping(id)
	assert.Equal(t, firstBatch+2, calls)
	assert.Equal(t, calls, strings.Count(log.String(), `panic="a bug"`))
}

func TestOnFailedIsRepeatedUntilItSucceeds(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var calls []string
		c := Config{Schedule: steps(time.Second), Deliver: deliver.Config{FinalStatuses: []int{401}}}
		c.OnFailed = func(ctx context.Context, account string, m Message) error {
			_, hasDeadline := ctx.Deadline()
			assert.True(t, hasDeadline)
			assert.Equal(t, acme, account)
			assert.Equal(t, Failed, m.Status)
			switch calls = append(calls, m.ID); len(calls) {
			case 1:
				return errors.New("the mail server is down")
			case 2:
				panic("a bug")
			}
			return nil
		}
		r, to := newRig(t, from, c), newReceiver(t)
		c.now = r.now
		other := newRig(t, from, c)
		callsAfter := func(d time.Duration) int {
			r.clock.advance(d)
			require.NoError(t, other.notify(r.ctx))
			return len(calls)
		}
		id, _ := r.add(Settings{URL: to.url})
		to.respond(http.StatusInternalServerError)
		exhausted := r.sendOne(paid)
		assert.Zero(t, callsAfter(0))
		r.after(time.Second)
		assert.Equal(t, []int{1, 1, 2, 3, 3}, []int{
			callsAfter(0), callsAfter(time.Second), callsAfter(time.Minute),
			callsAfter(time.Hour), callsAfter(time.Hour),
		})

		to.respond(http.StatusUnauthorized)
		final, replayed := r.sendOne(paid), r.sendOne(paid)
		r.ping(id)
		require.NoError(t, r.Replay(r.ctx, acme, id, replayed))
		require.NoError(t, r.Disable(r.ctx, acme, id))
		callsAfter(0)
		assert.Equal(t, []string{exhausted, exhausted, exhausted, final}, calls)
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM webhook_notices`))
	})
}

func TestOnDisabledIsForWhatTheOutboxDisabled(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var calls []DisabledReason
		r, to := newRig(t, from, Config{
			DisableAfter: deliver.SwitchOff{Failures: 2, For: time.Second},
			OnFailed:     func(context.Context, string, Message) error { t.Error("OnFailed was called"); return nil },
			OnDisabled: func(_ context.Context, account string, e Endpoint) error {
				assert.Equal(t, acme, account)
				calls = append(calls, e.Disabled)
				return nil
			},
		}), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		notifyAndEnable := func() {
			require.NoError(t, errors.Join(r.notify(r.ctx), r.notify(r.ctx), r.Enable(r.ctx, acme, id)))
		}
		to.respond(http.StatusInternalServerError)
		r.sendOne(paid)
		r.after(time.Minute)
		notifyAndEnable()
		to.respond(http.StatusGone)
		r.publishMany(acme, 10, paid)
		r.drain()
		notifyAndEnable()

		r.sendOne(paid)
		require.NoError(t, errors.Join(r.Enable(r.ctx, acme, id), r.Disable(r.ctx, acme, id)))
		notifyAndEnable()
		assert.Equal(t, []DisabledReason{DisabledFailing, DisabledGone}, calls)
	})
}

func TestAStartedOutboxMakesTheCallsThatAnotherStored(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var called atomic.Bool
		c := Config{OnDisabled: func(context.Context, string, Endpoint) error { called.Store(true); return nil }}
		r, to := newRig(t, from, c), newReceiver(t)
		to.respond(http.StatusGone)
		r.add(Settings{URL: to.url})
		r.sendOne(paid)
		assert.False(t, called.Load())
		c.now = time.Now
		newRig(t, from, c).start()
		waitFor(t, "the hook", called.Load)
	})
}

func TestAccountsTakeTurnsAtTheHooks(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var r *rig
		var calls []string
		refusing, gone := newReceiver(t), newReceiver(t)
		refusing.respond(http.StatusUnauthorized)
		gone.respond(http.StatusGone)
		r = newRig(t, from, Config{
			Deliveries: noLimit.Deliveries, Deliver: deliver.Config{FinalStatuses: []int{401}},
			OnFailed: func(_ context.Context, account string, _ Message) error {
				if calls = append(calls, account); len(calls) == 3 { // The others' calls come due during a slow one.
					r.clock.advance(time.Second)
					r.publishMany("aardvark", 1, paid)
					r.publishMany(rival, 1, paid)
					r.drain()
				}
				return nil
			},
			OnDisabled: func(_ context.Context, account string, _ Endpoint) error {
				calls = append(calls, account)
				return nil
			},
		})
		r.add(Settings{URL: refusing.url})
		r.addTo("aardvark", gone.url)
		r.addTo(rival, gone.url)
		r.publishMany(acme, 200, paid)
		r.drain()
		require.NoError(t, r.notify(r.ctx))
		require.Len(t, calls, 202)
		assert.Equal(t, []string{acme, acme, acme, rival, "aardvark", acme}, calls[:6])
	})
}

func TestAnInstanceMakesOneCallAtATimeEvenAcrossARestart(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var begun, running atomic.Int64
		blocked, release := context.WithCancel(t.Context())
		defer release()
		r, to := newRig(t, from, Config{OnDisabled: func(context.Context, string, Endpoint) error {
			assert.EqualValues(t, 1, running.Add(1))
			begun.Add(1)
			<-blocked.Done()
			running.Add(-1)
			return nil
		}}), newReceiver(t)
		to.respond(http.StatusGone)
		for _, account := range []string{acme, rival} {
			r.addTo(account, to.url)
			r.publishMany(account, 1, paid)
		}
		r.drain()
		r.start()
		waitFor(t, "the first call", func() bool { return begun.Load() == 1 })
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		require.ErrorIs(t, r.Stop(ended), context.Canceled)

		r.start()
		r.addTo("healthy", newReceiver(t).url)
		r.publishMany("healthy", 1, paid)
		waitFor(t, "the new engine to send", func() bool { return r.inStatus(Delivered) == 1 })
		assert.EqualValues(t, 1, begun.Load())
		release()
		waitFor(t, "both calls", func() bool { return r.rowsIn("webhook_notices")[0] == 0 })
		assert.EqualValues(t, 2, begun.Load())
	})
}
