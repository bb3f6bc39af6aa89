//go:build unix

package outbox

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyALastingFailureOfTheSenderEndsAnOldBacklog(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		const backlog = 40
		app := newRig(t, from, Config{})
		app.add(Settings{URL: newReceiver(t).url})
		app.publishMany(acme, backlog, paid)
		r := newRig(t, from, Config{
			Sealer: sealerOf(t, "another master secret, which sealed nothing here"), PerEndpoint: 1,
			now: app.clock.now, PollInterval: time.Millisecond,
		})
		r.clock = app.clock
		r.after(r.config.Retention)
		assert.Equal(t, backlog-1, r.inStatus(Pending), "only the message that met the failure has ended")
		for range lastingTrouble - 1 {
			assert.Positive(t, r.inStatus(Pending))
			r.after(maxPause)
		}
		assert.Equal(t, backlog, r.inStatus(Failed))
	})
}
