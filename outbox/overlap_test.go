//go:build unix

package outbox

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func noRateOrTimeout() Config {
	c := neverTimesOut()
	c.Deliveries = noLimit.Deliveries
	return c
}

// briskTurn returns a turn that has sent and stored its first batch, and has loaded one of twice the size. Its loan
// outlasts the test, since the end of a window is timed by the real clock.
func (r *rig) briskTurn(s Settings, messages int) (t *turn, ids []string) {
	id, _ := r.add(s)
	ids = r.publishMany(acme, messages, paid)
	t = r.beginTurn(id)
	r.sendBatch(t)
	r.checkpoint(t)
	require.Len(r.t, t.batch, 2*firstBatch)
	t.until = t.until.Add(time.Hour)
	return t, ids
}

func TestABriskEndpointIsSentToDuringACheckpoint(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliveries: noLimit.Deliveries}), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 7*firstBatch)
		require.True(t, sending.mayOverlap())
		lock := lockTables(t, from, "webhook_endpoints")
		c := sending.sendDuringCheckpoint()
		waitFor(t, "the second batch", func() bool { return len(to.requests()) == 3*firstBatch })
		require.NoError(t, lock.Rollback())
		sending.run(c)
		assert.ElementsMatch(t, ids, to.ids())
		assert.Equal(t, len(ids), r.inStatus(Delivered))
		used, _ := r.memory.usage()
		assert.Zero(t, used)
	})
}

func TestABriskTurnMakesItsCheckpointBeforeAnyResponse(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, noRateOrTimeout()), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 4*firstBatch)
		release := to.hang(t)
		loaded := &checkpoint{plan: sending.plan, done: make(chan error, 1)}
		loaded.done <- nil
		var running sync.WaitGroup
		running.Go(func() { sending.run(loaded) })
		waitFor(t, "a reservation for the third batch", func() bool {
			return r.count(`SELECT COUNT(*) FROM webhook_rate_uses WHERE bucket LIKE 'deliveries:%'`) == 3
		})
		release()
		running.Wait()
		assert.ElementsMatch(t, ids, to.ids())
	})
}

func TestAnOverlappingBatchEndsWithItsWindow(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, noRateOrTimeout()), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 4*firstBatch)
		release := to.hang(t)
		sending.until = sending.config.now().Add(time.Millisecond)
		returned := make(chan *checkpoint, 1)
		go func() { returned <- sending.sendDuringCheckpoint() }()
		waitFor(t, "the window to end", func() bool { return len(returned) == 1 })
		submitted := <-returned
		assert.False(t, sending.brisk)
		release()
		sending.run(submitted)
		assert.ElementsMatch(t, ids, to.ids())
	})
}

func TestABlockedOnAttemptLeavesNoBatchUnstored(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var calls atomic.Int64
		blocked, release := context.WithCancel(t.Context())
		defer release()
		c := Config{Deliveries: noLimit.Deliveries}
		c.OnAttempt = func(context.Context, string, Message, Attempt) {
			if calls.Add(1) > firstBatch {
				<-blocked.Done()
			}
		}
		r, to := newRig(t, from, c), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 9*firstBatch)
		var running sync.WaitGroup
		running.Go(func() { sending.run(sending.sendDuringCheckpoint()) })
		waitFor(t, "the call", func() bool { return calls.Load() > firstBatch })
		waitFor(t, "all but the running requests to be stored", func() bool {
			return len(to.requests())-r.inStatus(Delivered) <= r.config.PerEndpoint
		})
		release()
		running.Wait()
		assert.EqualValues(t, len(ids), calls.Load())
	})
}

func TestOverlappingBatchesKeepToTheRate(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		const allowed = 4*firstBatch + 7
		r, to := newRig(t, from, Config{Deliveries: Rate{allowed, time.Minute}}), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 6*firstBatch)
		sending.run(sending.sendDuringCheckpoint())
		r.drain()
		assert.ElementsMatch(t, ids[:allowed], to.ids())
		r.after(time.Minute + time.Second)
		assert.ElementsMatch(t, ids, to.ids())
	})
}

func TestABatchThatOutlastsItsWindowGoesBeforeTheOneLoadedAfterIt(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliveries: noLimit.Deliveries}), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 4*firstBatch)
		sending.until = sending.config.now()
		c := sending.sendDuringCheckpoint()
		err := <-c.done
		require.True(t, err == nil || sending.persist(c, err))
		require.NotEmpty(t, c.plan.batch)
		sending.accept(c)
		assert.Empty(t, sending.batch)
		r.checkpoint(sending)
		assert.Equal(t, ids[firstBatch], sending.batch[0].ID)
		assert.Len(t, to.requests(), firstBatch)
	})
}

func TestA429DuringACheckpointEndsBothBatches(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliveries: noLimit.Deliveries}), newReceiver(t)
		sending, _ := r.briskTurn(Settings{URL: to.url}, 6*firstBatch)
		to.respond(http.StatusTooManyRequests)
		sending.run(sending.sendDuringCheckpoint())
		assert.LessOrEqual(t, len(to.requests()), firstBatch+r.config.PerEndpoint)
		assert.Equal(t, WaitSlowed, r.backlog(sending.endpoint.ID).Reason)
	})
}

func TestABatchSentDuringACheckpointIsLoggedAfterADeletion(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliveries: noLimit.Deliveries}), newReceiver(t)
		sending, _ := r.briskTurn(Settings{URL: to.url}, 4*firstBatch)
		require.NoError(t, r.DeleteEndpoint(r.ctx, acme, sending.endpoint.ID))
		c := sending.sendDuringCheckpoint()
		r.sendBatch(sending)
		sending.run(c)
		assert.Len(t, to.requests(), 3*firstBatch)
		assert.Equal(t, []int{3 * firstBatch}, r.rowsIn("webhook_attempts"))
	})
}

func TestAnOrderedOrSlowEndpointWaitsForEachCheckpoint(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{Deliveries: noLimit.Deliveries}), newReceiver(t)
		ordered, _ := r.briskTurn(Settings{URL: to.url, Ordered: true}, 4*firstBatch)
		assert.False(t, ordered.mayOverlap())

		slow, _ := r.briskTurn(Settings{URL: to.url}, 6*firstBatch)
		slow.until = slow.config.now().Add(slow.window / 4)
		r.sendBatch(slow)
		r.checkpoint(slow)
		require.True(t, slow.more)
		assert.False(t, slow.mayOverlap())
	})
}

func TestARenewalFreesTheBodiesThatWereNotSent(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, noRateOrTimeout()), newReceiver(t)
		sending, ids := r.briskTurn(Settings{URL: to.url}, 4*firstBatch)
		release := to.hang(t)
		sending.launch()
		waitFor(t, "every lane to hang", func() bool { return len(to.requests()) == firstBatch+r.config.PerEndpoint })
		rescueAfter := sending.config.RescueAfter
		sending.config.RescueAfter = 0 // The hold is due for renewal at once.
		urgent := sending.send()
		sending.config.RescueAfter = rescueAfter
		renewal := sending.report(urgent)
		sending.submit(renewal)
		release()
		sending.run(renewal)
		assert.ElementsMatch(t, ids, to.ids())
		used, _ := r.memory.usage()
		assert.Zero(t, used)
	})
}
