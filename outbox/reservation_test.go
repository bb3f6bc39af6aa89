//go:build unix

package outbox

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUnusedReservationHidesNoEarlierAttempt(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url, Rate: Rate{5, time.Hour}})
		r.publishMany(acme, 3, paid)
		r.drain()
		r.publishMany(acme, 10, paid)
		stopped := r.beginTurn(id)
		require.Len(t, stopped.batch, 2)
		r.endTurn(stopped)
		// Postgres returns rows with equal keys by where they lie, and a later one can take space that was freed.
		r.exec(`UPDATE webhook_rate_uses SET upto = upto + 1 WHERE uses > 0`)
		r.exec(`UPDATE webhook_rate_uses SET upto = upto - 1 WHERE uses > 0`)
		r.drain()
		assert.Len(t, to.requests(), 5)
	})
}
