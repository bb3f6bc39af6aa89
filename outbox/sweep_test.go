//go:build unix

package outbox

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (r *rig) rowsIn(tables ...string) (counts []int) {
	for _, table := range tables {
		counts = append(counts, r.count(`SELECT COUNT(*) FROM `+table))
	}
	return counts
}

func TestTheSweepKeepsOnlyWhatIsRecentOrPending(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, up, down := newRig(t, from, Config{Retention: time.Hour}), newReceiver(t), newReceiver(t)
		sweepAfter := func(d time.Duration) []int {
			r.clock.advance(d)
			require.NoError(t, r.sweep(r.ctx))
			return r.rowsIn("webhook_events", "webhook_deliveries", "webhook_attempts", "webhook_rate_uses")
		}
		r.add(Settings{URL: up.url})
		r.addTo("other", up.url)
		r.publish(paid)
		id, _ := r.add(Settings{URL: down.url})
		down.respond(http.StatusInternalServerError)
		shared := Event{ID: "evt_1", Type: paid.Type, Body: paid.Body}
		r.publish(shared)
		r.publishMany("other", 1, shared)
		r.drain()
		assert.Equal(t, []int{3, 4, 4, 3}, sweepAfter(time.Hour-time.Second))
		assert.Equal(t, []int{1, 1, 0, 0}, sweepAfter(time.Second))

		down.respond(http.StatusOK)
		r.drain()
		assert.Equal(t, Delivered, r.message(id, shared.ID).Status)
		assert.Equal(t, paid.Body, down.last().body)
		assert.Equal(t, []int{1, 1, 1, 0}, sweepAfter(time.Hour-time.Second), "retention counts from the end")
		assert.Equal(t, []int{0, 0, 0, 0}, sweepAfter(time.Second))
	})
}

func TestTheSweepFinishesMoreThanABatch(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r := newRig(t, from, Config{})
		r.fill("ep_1", 2*sweepBatch+100, Delivered)
		r.exec(`UPDATE webhook_deliveries SET state = 'pending', ended_at = 0 WHERE created_at % 100 = 0`)
		r.clock.advance(r.config.Retention)
		require.NoError(t, r.sweep(r.ctx))
		assert.Equal(t, []int{11, 11, 0}, r.rowsIn("webhook_events", "webhook_deliveries", "webhook_rate_uses"))
	})
}

func TestTheSweepEndsAMessageToADeletedEndpoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, newPostgres(t), Config{})
	id, _ := r.add(Settings{URL: newReceiver(t).url})
	tx, err := r.db.pool.BeginTx(r.ctx, nil)
	require.NoError(t, err)
	message, err := r.Publish(r.ctx, tx, acme, paid)
	require.NoError(t, err)
	require.NoError(t, r.DeleteEndpoint(r.ctx, acme, id))
	require.NoError(t, tx.Commit())
	require.NoError(t, r.sweep(r.ctx))
	assert.Equal(t, CodeEndpointDeleted, r.message(id, message).LastCode)
	assert.Equal(t, []int{0}, r.rowsIn("webhook_wakeups"))
}

func TestRiversTablesDoNotGrow(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		r.add(Settings{URL: to.url})
		// The sweep that Start begins must not delete the jobs below. It comes to the rates after the jobs.
		r.exec(`INSERT INTO webhook_rate_uses (bucket, uses, upto, expires_at) VALUES ('old', 1, 1, 1)`)
		r.start()
		waitFor(t, "the first sweep", func() bool {
			return r.count(`SELECT COUNT(*) FROM webhook_rate_uses WHERE bucket = 'old'`) == 0
		})
		for n := 1; n <= 3; n++ {
			r.publish(paid)
			waitFor(t, "the delivery", func() bool { return r.inStatus(Delivered) == n })
		}
		require.NoError(t, r.stop())
		require.NotZero(t, r.count(`SELECT COUNT(*) FROM river_job WHERE state = 'completed'`))
		r.exec(`UPDATE river_job SET state = 'running', finalized_at = NULL WHERE id = (SELECT MIN(id) FROM river_job)`)
		r.exec(`DELETE FROM river_job WHERE state = 'available'`)
		require.NoError(t, r.sweep(r.ctx))
		assert.Equal(t, []int{1, 0, 0, 1}, r.rowsIn("river_job", "river_notification", "river_leader", "river_queue"))

		r.exec(`UPDATE river_job SET attempted_at = '2020-01-01 00:00:00.000'`)
		require.NoError(t, r.sweep(r.ctx))
		assert.Equal(t, []int{0}, r.rowsIn("river_job"), "the job of a process that died")
	})
}
