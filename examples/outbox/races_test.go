//go:build unix

package main

import (
	"database/sql"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// interruptible returns a rig whose next look at the clock first runs what interrupt
// was given. That needs Postgres, as SQLite's one connection is then in use.
func interruptible(t *testing.T) (r *rig, interrupt func(func())) {
	t.Parallel()
	var pending func()
	r = newRig(t, newPostgres(t), Config{now: func() time.Time {
		if run := pending; run != nil {
			pending = nil
			run()
		}
		return time.Now()
	}})
	return r, func(run func()) { pending = run }
}

func TestAnUpdateKeepsTheNewestAuthorization(t *testing.T) {
	r, interrupt := interruptible(t)
	to := newReceiver(t)
	id, _ := r.add(Settings{URL: to.url, Headers: http.Header{authorization: {"Bearer old"}}})
	interrupt(func() {
		require.NoError(t, r.withEndpoint(r.ctx, acme, id, func(tx *sql.Tx, e endpointRow) error {
			require.NoError(t, r.sealAuthorization(&e, "Bearer new"))
			return e.save(r.ctx, tx)
		}))
	})
	require.NoError(t, second(r.UpdateEndpoint(r.ctx, acme, id, Settings{URL: to.url})))
	r.publish(paid)
	r.drain()
	assert.Equal(t, "Bearer new", to.last().header.Get(authorization))
}

func TestReplayOfAMessageThatIsJustDeleted(t *testing.T) {
	r, interrupt := interruptible(t)
	id, _ := r.add(Settings{URL: newReceiver(t).url})
	message := r.publish(paid)
	r.drain()
	interrupt(func() {
		r.exec(`DELETE FROM webhook_attempts`)
		r.exec(`DELETE FROM webhook_deliveries`)
	})
	assert.ErrorIs(t, r.Replay(r.ctx, acme, id, message), ErrNotFound)
}
