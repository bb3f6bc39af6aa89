//go:build unix

package outbox

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
)

// twoInstances returns two rigs on a clock that runs as the database's does, and jumps where a call would wait.
func twoInstances(t *testing.T, from source) (sender, app *rig) {
	var slept atomic.Int64
	c := neverTimesOut()
	c.Overlap, c.PollInterval, c.Saves = NoOverlap, 10*time.Millisecond, noLimit.Deliveries
	c.now = func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }
	c.sleep = func(d time.Duration) { slept.Add(int64(d)) }
	return newRig(t, from, c), newRig(t, from, c)
}

// A revocation is a call after which no request may start under the old settings.
type revocation struct {
	name string
	call func(r *rig, id, url string) error
	// stopsQueue and stopsTests are set if queued messages, or test requests, are then not sent at all.
	stopsQueue, stopsTests bool
}

var revocations = []revocation{
	{name: "ReplaceSecret", call: func(r *rig, id, _ string) error { return second(r.ReplaceSecret(r.ctx, acme, id)) }},
	{name: "RotateSecret", call: func(r *rig, id, _ string) error { return second(r.RotateSecret(r.ctx, acme, id)) }},
	{name: "a new URL", call: func(r *rig, id, url string) error {
		return second(r.UpdateEndpoint(r.ctx, acme, id, Settings{URL: url + "/new", Headers: oldToken}))
	}},
	{name: "no headers", call: func(r *rig, id, url string) error {
		return second(r.UpdateEndpoint(r.ctx, acme, id, Settings{URL: url, Headers: http.Header{}}))
	}},
	{"Disable", func(r *rig, id, _ string) error { return r.Disable(r.ctx, acme, id) }, true, false},
	{"DeleteEndpoint", func(r *rig, id, _ string) error { return r.DeleteEndpoint(r.ctx, acme, id) }, true, true},
	{"EraseAccount", func(r *rig, _, _ string) error { return r.EraseAccount(r.ctx, acme) }, true, true},
}

var oldToken = http.Header{authorization: {"Bearer old"}}

// A revoked is an endpoint that is about to change, and its receiver.
type revoked struct {
	*receiver
	id     string
	secret stdwebhook.Secret
	moved  atomic.Int64
}

// onEachRevocation runs test with a new endpoint for each call. The test makes the call through change.
func onEachRevocation(t *testing.T, test func(t *testing.T, sender *rig, to *revoked, v revocation, change func())) {
	onEach(t, func(t *testing.T, from source) {
		sender, app := twoInstances(t, from)
		for _, v := range revocations {
			to := &revoked{receiver: newReceiver(t)}
			to.handle(func(_ http.ResponseWriter, req *http.Request) {
				if req.URL.Path == "/new" {
					to.moved.Add(1)
				}
			})
			to.id, to.secret = app.add(Settings{URL: to.url, Headers: oldToken, EventTypes: []string{v.name}})
			test(t, sender, to, v, func() { require.NoError(t, v.call(app, to.id, to.url), v.name) })
		}
	})
}

// assertRequests checks that n requests arrived unless none should, and that each had the new settings.
func (to *revoked) assertRequests(t *testing.T, v revocation, n int, none bool) {
	t.Helper()
	if none {
		n = 0
	}
	assert.Len(t, to.requests(), n, v.name)
	for _, q := range to.requests() {
		changed := !q.signedBy(t, to.secret) || q.header.Get(authorization) == "" || to.moved.Load() == int64(n)
		assert.True(t, changed || v.stopsQueue, v.name)
	}
}

func TestALoadedBatchIsNotSentAfterAChange(t *testing.T) {
	onEachRevocation(t, func(t *testing.T, r *rig, to *revoked, v revocation, change func()) {
		r.publishMany(acme, 3, eventOfType(v.name))
		loaded := r.idleEngine().newTurn(to.id)
		loaded.window = time.Minute // Only the call's wait can use this up.
		r.checkpoint(loaded)
		require.Len(t, loaded.batch, 3)
		change()
		r.sendBatch(loaded)
		assert.Empty(t, to.requests(), v.name)
		r.endTurn(loaded)
		r.drain()
		to.assertRequests(t, v, 3, v.stopsQueue)
	})
}

func TestALaneThatWaitedStartsNoRequestAfterAChange(t *testing.T) {
	onEachRevocation(t, func(t *testing.T, r *rig, to *revoked, v revocation, change func()) {
		full := &outgoing{memory: r.memory.limit}
		r.memory.used = full.memory
		r.publish(eventOfType(v.name))
		r.byHand.take([]string{to.id})
		waitFor(t, "the lane", func() bool { _, waiting := r.memory.usage(); return waiting == 1 })
		change()
		r.memory.release(full)
		r.byHand.serving.Wait()
		r.drain()
		to.assertRequests(t, v, 1, v.stopsQueue)
	})
}

func TestTestRequestsStartUnderTheNewSettings(t *testing.T) {
	onEachRevocation(t, func(t *testing.T, r *rig, to *revoked, v revocation, change func()) {
		for range cap(r.slots) { // Both calls read the endpoint, and then wait for a slot.
			r.slots <- struct{}{}
		}
		errs := make(chan error, 2)
		go func() { errs <- second(r.Ping(r.ctx, acme, to.id)) }()
		go func() { errs <- r.VerifyEndpoint(r.ctx, acme, to.id) }()
		waitFor(t, "both calls", func() bool {
			return r.count(`SELECT COUNT(*) FROM webhook_rate_uses WHERE bucket IN ($1, $2)`,
				bucketOf(quotaPings, to.id), bucketOf(quotaVerifications, to.id)) == 2
		})
		change()
		for range cap(r.slots) {
			<-r.slots
		}
		for range 2 {
			if err := <-errs; v.stopsTests {
				assert.ErrorIs(t, err, ErrNotFound, v.name)
			}
		}
		to.assertRequests(t, v, 2, v.stopsTests)
	})
}

func TestAChangeWaitsForATestRequestThatMayStart(t *testing.T) {
	onEachRevocation(t, func(t *testing.T, r *rig, to *revoked, v revocation, change func()) {
		e, err := r.db.loadEndpoint(r.ctx, acme, to.id)
		require.NoError(t, err)
		l := loan{endpoint: &e}
		require.NoError(t, r.confirm(r.ctx, &l))
		change()
		assert.False(t, r.isFresh(l), v.name)
	})
}

func TestTheWindowShrinksWhenTheDatabaseRecovers(t *testing.T) {
	clock := newClock()
	o := &Outbox{config: Config{now: clock.now, RescueAfter: 30 * time.Second}}
	o.config.Deliver.Timeout = 10 * time.Second
	window := startWindow
	after := func(spent time.Duration) time.Duration {
		window = o.nextWindow(window, loan{until: clock.now().Add(window - spent)})
		return window
	}
	assert.Equal(t, startWindow, after(startWindow-time.Millisecond))
	for range 10 {
		after(time.Minute)
	}
	assert.Equal(t, 10*time.Second, window)
	assert.Equal(t, 6*time.Second, after(3*time.Second))
	assert.Equal(t, startWindow, after(time.Millisecond), "or every change would go on waiting for seconds")
}

func TestWaitingForTheDatabaseTakesNoTimeFromTheEndpoint(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, newMattn(t), Config{MaxConnections: 1}), newReceiver(t)
	id, _ := r.add(Settings{URL: to.url})
	e, err := r.db.loadEndpoint(r.ctx, acme, id)
	require.NoError(t, err)
	r.slots <- struct{}{}
	var freed time.Time
	time.AfterFunc(50*time.Millisecond, func() { freed = time.Now(); <-r.slots })
	require.NoError(t, r.attemptNow(r.ctx, &e, new(outgoing),
		func(ctx context.Context, _ deliver.Endpoint, _ *deliver.Client) deliver.Result {
			deadline, limited := ctx.Deadline()
			assert.False(t, limited && deadline.Before(freed.Add(r.config.Deliver.Timeout)))
			return deliver.Result{Outcome: deliver.Delivered}
		}))
}
