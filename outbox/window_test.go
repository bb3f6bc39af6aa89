//go:build unix

package outbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A turn that must yield loads only one batch, so it has no second chance with a longer window.
func TestASlowDatabaseStillSendsWhenEveryWorkerIsBusy(t *testing.T) {
	t.Parallel()
	clock, to := newClock(), newReceiver(t)
	slow := newPostgres(t).traced(func(string) { clock.advance(2 * startWindow) })
	r := newRig(t, slow, Config{Workers: 1, now: clock.now})
	id, _ := r.add(Settings{URL: to.url})
	r.publish(paid)
	for range 8 {
		r.work(id)
	}
	assert.Len(t, to.requests(), 1)
}
