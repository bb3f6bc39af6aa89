//go:build unix

package outbox

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

func eventOfSize(size int) Event {
	return Event{Type: paid.Type, Body: []byte(`"` + strings.Repeat("a", size-2) + `"`)}
}

// usage returns the bytes in use, and how many bodies wait for some.
func (p *memory) usage() (used, waiting int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used, len(p.waiting)
}

func TestASlowRequestHoldsOnlyItsOwnLane(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		c := neverTimesOut()
		c.PerEndpoint, c.Deliveries = 2, noLimit.Deliveries
		r, to := newRig(t, from, c), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		slow := r.publishMany(acme, firstBatch+11, paid)[0]
		hanging, release := context.WithCancel(t.Context())
		defer release()
		to.handle(func(_ http.ResponseWriter, req *http.Request) {
			if req.Header.Get(stdwebhook.HeaderID) == slow {
				<-hanging.Done()
			}
		})
		r.start()
		waitFor(t, "the rest of the backlog", func() bool { return r.inStatus(Delivered) == firstBatch+10 })
		late := r.publish(paid)
		waitFor(t, "a later message", func() bool { return r.message(id, late).Status == Delivered })
		release()
		waitFor(t, "the slow one", func() bool { return r.inStatus(Pending) == 0 })
		assert.Len(t, to.requests(), firstBatch+12)
	})
}

func TestASlowEndpointDelaysNoOtherInItsJob(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, slow, fast := newRig(t, from, neverTimesOut()), newReceiver(t), newReceiver(t)
		release := slow.hang(t)
		for _, to := range []*receiver{slow, fast, slow, fast} {
			r.add(Settings{URL: to.url})
		}
		r.publishMany(acme, 6, paid)
		job := r.dueNow()
		require.Len(t, job, 4)
		r.byHand.take(job)
		waitFor(t, "the fast endpoints' turns to end", func() bool { return r.byHand.busyWorkers() == 2 })
		assert.Equal(t, 12, r.inStatus(Delivered))
		release()
		r.byHand.serving.Wait()
		assert.Equal(t, 24, r.inStatus(Delivered))
	})
}

func TestLargeBodiesThatHangLeaveRoomForSmallOnes(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		const large, lanes, fit = maxSharedBody + 1, 16, 9 // Nine leave less than eight times the size.
		c := neverTimesOut()
		c.Deliver.MaxBody, c.MaxBodyMemory = large, minMemoryInBodies*large
		r, slow, fast := newRig(t, from, c), newReceiver(t), newReceiver(t)
		release := slow.hang(t)
		for range lanes / r.config.PerEndpoint {
			r.add(Settings{URL: slow.url})
		}
		r.publishMany(acme, 5, eventOfSize(large))
		r.start()
		waitFor(t, "every lane to hang or wait", func() bool {
			_, waiting := r.memory.usage()
			return len(slow.requests())+waiting >= lanes
		})
		r.addTo(rival, fast.url)
		r.publishMany(rival, 20, eventOfSize(large/4))
		waitFor(t, "the small bodies", func() bool { return r.inStatus(Delivered) == 20 })
		assert.Len(t, slow.requests(), fit)

		release()
		waitFor(t, "the large bodies", func() bool { return r.inStatus(Delivered) == 40 })
		require.NoError(t, r.stop())
		assert.Len(t, slow.requests(), 20)
		assert.Len(t, slow.last().body, large)
		used, waiting := r.memory.usage()
		assert.Zero(t, used+waiting)
	})
}

func TestLargeBodiesThatWaitGiveUpTheirWorkers(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		const large, fit = maxSharedBody + 1, 9
		c := neverTimesOut()
		c.Deliver.MaxBody, c.MaxBodyMemory, c.Workers = large, minMemoryInBodies*large, fit+1
		r, slow, fast := newRig(t, from, c), newReceiver(t), newReceiver(t)
		release := slow.hang(t)
		for range c.Workers + 2 {
			r.add(Settings{URL: slow.url})
		}
		r.publish(eventOfSize(large))
		r.start()
		waitFor(t, "the large bodies to hang", func() bool { return len(slow.requests()) == fit })
		r.addTo(rival, fast.url)
		r.publishMany(rival, 1, paid)
		r.clock.advance(time.Second) // The end of the line is then behind the small body.
		waitFor(t, "the small body", func() bool { return r.inStatus(Delivered) == 1 })

		release()
		waitFor(t, "the large bodies", func() bool { return r.inStatus(Pending) == 0 })
		require.NoError(t, r.stop())
		assert.Len(t, slow.requests(), c.Workers+2)
		used, waiting := r.memory.usage()
		assert.Zero(t, used+waiting)
	})
}

func TestMemoryKeepsItsLimitAndItsOrder(t *testing.T) {
	p := &memory{limit: 1600, maxBody: 100}
	var all []*outgoing
	for _, size := range []int{100, 30, 5} {
		for range 40 {
			all = append(all, &outgoing{size: size})
			p.take(all[len(all)-1])
		}
		assert.Equal(t, size, all[len(all)-40].memory, "larger bodies leave room")
		assert.Zero(t, all[len(all)-1].memory)
		assert.LessOrEqual(t, p.used, p.limit)
	}
	assert.False(t, p.tryTake(&outgoing{size: 1}), "reading ahead stops at half")
	p.release(all[:10]...) // The last of these was waiting.
	assert.Equal(t, []int{0, 100, 100, 0}, []int{all[9].memory, all[10].memory, all[11].memory, all[12].memory})
	p.release(all...)
	assert.Zero(t, p.used+len(p.waiting))
}
