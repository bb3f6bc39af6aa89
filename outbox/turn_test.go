//go:build unix

package outbox

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

func TestRetriesFollowTheSchedule(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r := newRig(t, from, Config{Deliver: deliver.Config{FinalStatuses: []int{http.StatusForbidden}}})
		to := newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		to.respond(http.StatusUnauthorized)
		message := r.publish(paid)
		r.drain()
		for i, wait := range deliver.DefaultSchedule().Waits {
			assert.Zero(t, r.after(wait-time.Second))
			r.work(id)
			require.Len(t, to.requests(), i+1)
			r.after(time.Second)
			require.Len(t, to.requests(), i+2)
		}
		assert.Equal(t, Failed, r.message(id, message).Status)
		assert.Zero(t, r.after(48*time.Hour))

		to.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		message = r.publish(paid)
		r.drain()
		assert.Equal(t, r.now().Add(90*time.Second), r.message(id, message).NextAttempt)
		to.respond(http.StatusForbidden)
		sent := len(to.requests())
		r.publish(paid)
		r.after(89 * time.Second)
		assert.Len(t, to.requests(), sent, "Retry-After holds for new messages too")
		r.after(time.Second)
		assert.Equal(t, Failed, r.message(id, message).Status)
	})
}

func TestGoneDisablesTheEndpoint(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliveries: Rate{3, time.Minute}, PerEndpoint: 1}), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		to.respond(http.StatusInternalServerError)
		r.publishMany(acme, 10, paid)
		r.drain()
		require.Len(t, to.requests(), 3)
		to.respond(http.StatusGone)
		r.after(time.Minute)
		late := r.publish(paid)
		assert.Equal(t, DisabledGone, r.endpoint(id).Disabled)
		assert.Len(t, to.requests(), 4)
		assert.Equal(t, 11, r.inStatus(Failed))
		assert.Equal(t, endpointDisabled, r.message(id, late).LastError)

		to.respond(http.StatusOK)
		require.NoError(t, r.Enable(r.ctx, acme, id))
		assert.Zero(t, r.endpoint(id).Health)
		require.NoError(t, third(r.Recover(r.ctx, acme, id, time.Time{})))
		for range 4 {
			r.after(time.Minute)
		}
		assert.Equal(t, 11, r.inStatus(Delivered))
	})
}

func TestLongFailureDisablesTheEndpoint(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		c := Config{DisableAfter: deliver.SwitchOff{Failures: 3}}
		c.Deliver.FinalStatuses = []int{http.StatusNotFound}
		r, to := newRig(t, from, c), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		send := func(n, status int, after time.Duration) Endpoint {
			to.respond(status)
			r.publishMany(acme, n, paid)
			r.after(after)
			return r.endpoint(id)
		}
		e := send(5, http.StatusNotFound, 0)
		assert.Equal(t, deliver.Health{Failures: 5, FailingSince: r.now()}, e.Health)
		assert.Empty(t, e.Disabled, "many failures, in no time")
		assert.Zero(t, send(1, http.StatusOK, 0).Health)
		send(1, http.StatusNotFound, 0)
		assert.Empty(t, send(1, http.StatusNotFound, 72*time.Hour).Disabled, "long enough, but few failures")
		assert.Equal(t, DisabledFailing, send(1, http.StatusNotFound, 0).Disabled)
	})
}

func TestChangesDuringAnAttempt(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		during := func(eventType string, status int, change func(id string) error) (string, Detail) {
			id, _ := r.add(Settings{URL: to.url, EventTypes: []string{eventType}})
			to.handle(func(w http.ResponseWriter, _ *http.Request) {
				to.respond(http.StatusOK)
				assert.NoError(t, change(id))
				w.WriteHeader(status)
			})
			message := r.publish(Event{Type: eventType, Body: paid.Body})
			r.drain()
			return id, r.message(id, message)
		}

		id, m := during("moved", http.StatusGone, func(id string) error {
			s := Settings{URL: to.url + "/new", EventTypes: []string{"moved"}}
			return second(r.UpdateEndpoint(r.ctx, acme, id, s))
		})
		assert.Empty(t, r.endpoint(id).Disabled, "the old URL's 410 does not speak for the new one")
		assert.Equal(t, Delivered, m.Status, "the new URL gets the message")
		assert.Equal(t, 1, m.Attempts)
		_, m = during("disabled", http.StatusOK, func(id string) error { return r.Disable(r.ctx, acme, id) })
		assert.Equal(t, Delivered, m.Status)
		id, m = during("deleted", http.StatusBadGateway, func(id string) error {
			return r.DeleteEndpoint(r.ctx, acme, id)
		})
		assert.Equal(t, Failed, m.Status)
		assert.Len(t, m.Log, 1)
		assert.ErrorIs(t, second(r.Endpoint(r.ctx, acme, id)), ErrNotFound)
	})
}

func TestAStaleTurnUndoesNothing(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		message := r.publish(paid)
		asleep := r.beginTurn(id)
		r.work(id)
		assert.Empty(t, to.requests(), "a second job sends nothing while the endpoint is held")
		r.clock.advance(r.config.RescueAfter)
		r.sendBatch(asleep)
		assert.Empty(t, to.requests(), "nor does a turn whose hold has run out")

		// This turn is taken for dead while it waits for a failure.
		stale := r.beginTurn(id)
		to.respond(http.StatusGone)
		r.sendBatch(stale)
		to.respond(http.StatusOK)
		r.after(r.config.RescueAfter)
		r.endTurn(stale)
		r.endTurn(asleep)
		assert.Equal(t, Delivered, r.message(id, message).Status)
		assert.Len(t, r.message(id, message).Log, 2)
		assert.Empty(t, r.endpoint(id).Disabled)
	})
}

func TestACrashOnTheLastAttemptLosesNothing(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r := newRig(t, from, Config{Schedule: deliver.Schedule{Waits: []time.Duration{time.Second}}})
		to := newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		to.respond(http.StatusBadGateway)
		message := r.publish(paid)
		r.drain()
		r.clock.advance(time.Second)
		r.sendBatch(r.beginTurn(id))
		require.Len(t, to.requests(), 2)

		to.respond(http.StatusOK)
		assert.Zero(t, r.drain())
		r.after(r.config.RescueAfter)
		assert.Equal(t, Delivered, r.message(id, message).Status)
		assert.Equal(t, 2, r.message(id, message).Attempts)
	})
}

func TestAnOverloadedEndpointIsSlowedDown(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r := newRig(t, from, Config{PerEndpoint: 1, Schedule: deliver.Schedule{Waits: []time.Duration{time.Hour}}})
		for _, status := range []int{429, 502, 504, 500, 503} {
			to, event := newReceiver(t), Event{Type: fmt.Sprint("status.", status), Body: paid.Body}
			id, _ := r.add(Settings{URL: to.url, EventTypes: []string{event.Type}})
			to.respond(status)
			ids := r.publishMany(acme, 20, event)
			r.drain()
			if status == 500 || status == 503 {
				assert.Len(t, to.requests(), 20, "status %d", status)
				continue
			}
			for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
				r.after(seconds*time.Second - time.Millisecond)
				require.Len(t, to.requests(), i+1, "status %d", status)
				r.after(time.Millisecond)
				require.Len(t, to.requests(), i+2, "status %d", status)
			}
			assert.Zero(t, r.message(id, ids[19]).Attempts)
			to.respond(http.StatusOK)
			r.after(time.Minute)
			assert.Equal(t, ids, to.ids(), "one success ends the slowdown")
		}
	})
}

func TestABatchIsBoundedInBytes(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{PerEndpoint: 2}), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		for size, readAhead := range map[int]int{maxSharedBody: maxBatchBytes / maxSharedBody, maxSharedBody + 1: 0} {
			r.publishMany(acme, 20, Event{Type: paid.Type, Body: []byte(`"` + strings.Repeat("a", size-2) + `"`)})
			r.exec(`UPDATE webhook_endpoints SET batch_size = 0`) // A slow machine may have made it smaller.
			first := r.beginTurn(id)
			assert.Len(t, first.batch, 20)
			assert.Equal(t, readAhead*size, r.memory.used)
			r.endTurn(first)
			r.drain()
			assert.Zero(t, r.inStatus(Pending)+r.memory.used)
			assert.Len(t, to.last().body, size)
		}
	})
}

func TestASlowDatabaseStillSends(t *testing.T) {
	t.Parallel()
	clock, to := newClock(), newReceiver(t)
	r := newRig(t, newPostgres(t).traced(func(string) { clock.advance(2 * startWindow) }), Config{now: clock.now})
	id, _ := r.add(Settings{URL: to.url})
	r.publish(paid)
	r.work(id)
	assert.Len(t, to.requests(), 1)
}

func TestASlowEndpointDoesNotHoldUpTheOthers(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		slow, fast := newReceiver(t), newReceiver(t)
		c := Config{Workers: 2, PerEndpoint: 2, MaxConnections: 1, Deliver: deliver.Config{Timeout: time.Hour}}
		r := newRig(t, from, c)
		release := slow.hang(t)
		r.add(Settings{URL: slow.url})
		r.publishMany(acme, 20, paid)
		r.start()
		waitFor(t, "the slow endpoint's requests", func() bool { return len(slow.requests()) >= 2 })
		r.add(Settings{URL: fast.url})
		r.publishMany(acme, 10, paid)
		waitFor(t, "the fast endpoint", func() bool { return r.inStatus(Delivered) == 10 })
		assert.Len(t, slow.requests(), 2)
		release()
		waitFor(t, "the slow endpoint", func() bool { return r.inStatus(Delivered) == 40 })
		assert.Len(t, slow.requests(), 30)
	})
}

func TestABurstYieldsTheOnlyWorker(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Workers: 1, Deliveries: noLimit.Deliveries}), newReceiver(t)
		r.addTo("busy", to.url)
		r.addTo(acme, to.url)
		r.publishMany("busy", firstBatch+50, paid)
		r.clock.advance(time.Second)
		last := r.publish(paid)
		r.after(time.Second) // Under River, a job from before the burst's turn could run after it, and give it another.
		assert.Zero(t, r.inStatus(Pending))
		assert.Contains(t, to.ids()[:firstBatch+1], last)
	})
}

func TestAHurriedStopCostsNoAttempt(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliver: deliver.Config{Timeout: time.Hour}}), newReceiver(t)
		to.hang(t)
		id, _ := r.add(Settings{URL: to.url})
		message := r.publish(paid)
		r.start()
		waitFor(t, "the request", func() bool { return len(to.requests()) == 1 })
		ctx, cancel := context.WithCancel(r.ctx)
		cancel()
		old := r.engine
		require.ErrorIs(t, r.Stop(ctx), context.Canceled)
		waitFor(t, "the engine, which can outlive a hurried Stop", func() bool { return old.lasting.Err() != nil })
		assert.Zero(t, r.count(`SELECT COUNT(*) FROM river_job WHERE state = 'running'`))
		assert.Zero(t, r.endpoint(id).Health)

		to.respond(http.StatusOK)
		r.start() // The clock stands still, so this needs the hold to have been given up.
		waitFor(t, "the delivery", func() bool { return r.message(id, message).Status == Delivered })
		assert.Equal(t, 1, r.message(id, message).Attempts)
		assert.Len(t, r.message(id, message).Log, 1)
	})
}

func TestStartAfterStop(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliver: deliver.Config{Timeout: time.Hour}}), newReceiver(t)
		r.add(Settings{URL: to.url})
		require.NoError(t, r.stop())
		for n := 1; n <= 3; n++ {
			release := to.hang(t)
			r.publish(paid)
			ctx, cancel := context.WithCancel(r.ctx)
			require.NoError(t, r.Start(ctx))
			cancel()
			r.start()
			waitFor(t, "the request", func() bool { return len(to.requests()) == n })
			g := r.engine
			go func() {
				<-g.accepting.Done()
				release()
			}()
			require.NoError(t, r.stop())
			assert.Equal(t, n, r.inStatus(Delivered), "Stop waits for the attempt and records it")
		}
	})
}

func TestTwoInstancesShareTheWorkAndTheRate(t *testing.T) {
	t.Parallel()
	from, to, clock := newPostgres(t), newReceiver(t), newClock()
	c := Config{Deliveries: Rate{60, time.Minute}, Workers: 1, PerEndpoint: 6, now: clock.now}
	c.Deliver.Timeout = time.Hour
	var rigs []*rig
	for _, name := range []string{"a", "b"} {
		c.Deliver.UserAgent = name
		rigs = append(rigs, newRig(t, from, c))
	}
	r, busy := rigs[0], newReceiver(t)
	release := busy.hang(t)
	for range 2 { // Two endpoints are more than one instance has workers for.
		r.add(Settings{URL: busy.url, EventTypes: []string{"busy"}})
	}
	r.publishMany(acme, 10, Event{Type: "busy", Body: paid.Body})
	for _, r := range rigs {
		r.start()
	}
	waitFor(t, "both instances", func() bool { return len(busy.requests()) >= 12 })
	agents := map[string]int{}
	for _, q := range busy.requests() {
		agents[q.header.Get("User-Agent")]++
	}
	assert.Equal(t, map[string]int{"a": 6, "b": 6}, agents)
	release()

	r.add(Settings{URL: to.url, EventTypes: []string{paid.Type}})
	ids := slices.Concat(rigs[0].publishMany(acme, 75, paid), rigs[1].publishMany(acme, 75, paid))
	for _, sent := range []int{60, 120} {
		waitFor(t, "the rate to run out", func() bool {
			return r.count(`SELECT COUNT(*) FROM webhook_endpoints WHERE holder = '' AND paused_until > $1`,
				micros(r.now())) == 1
		})
		require.Len(t, to.requests(), sent)
		clock.advance(c.Deliveries.Per)
	}
	waitFor(t, "the rest", func() bool { return r.inStatus(Delivered) == 170 })
	assert.ElementsMatch(t, ids, to.ids())
}
