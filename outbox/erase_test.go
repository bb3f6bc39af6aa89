//go:build unix

package outbox

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

func TestEraseAccount(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{
			Deliver:  deliver.Config{FinalStatuses: []int{401}},
			OnFailed: func(context.Context, string, Message) error { return nil },
		}), newReceiver(t)
		to.respond(http.StatusUnauthorized)
		fill := func(account string, backlog int) {
			var ids [2]string
			for i := range ids {
				e, _, err := r.CreateEndpoint(r.ctx, account, Settings{URL: to.url})
				require.NoError(t, err)
				ids[i] = e.ID
			}
			r.publishMany(account, 1, Event{ID: "evt_1", Type: paid.Type, Body: paid.Body})
			for _, id := range ids {
				r.work(id)
			}
			require.NoError(t, errors.Join(
				second(r.Ping(r.ctx, account, ids[0])), second(r.RotateSecret(r.ctx, account, ids[0])),
				second(r.ReplaceSecret(r.ctx, account, ids[0])), r.Replay(r.ctx, account, ids[0], "evt_1"),
				r.DeleteEndpoint(r.ctx, account, ids[1])))
			assert.ErrorIs(t, r.VerifyEndpoint(r.ctx, account, ids[0]), ErrUnverified)
			r.publishMany(account, backlog, paid)
		}
		fill(rival, 1)
		before := r.everyRow()
		fill(acme, sweepBatch+1)
		require.Greater(t, len(r.everyRow()), len(before)+2*sweepBatch)

		for range 2 {
			require.NoError(t, r.EraseAccount(r.ctx, acme))
			assert.ElementsMatch(t, before, r.everyRow())
		}
		assert.ErrorIs(t, r.EraseAccount(r.ctx, ""), ErrInvalid)
	})
}

func TestAResponseAfterAnErasureIsNotStored(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		before := r.everyRow()
		to.handle(func(http.ResponseWriter, *http.Request) { assert.NoError(t, r.EraseAccount(r.ctx, acme)) })
		id, _ := r.add(Settings{URL: to.url})
		r.publish(paid)
		r.work(id)
		id, _ = r.add(Settings{URL: to.url})
		assert.ErrorIs(t, second(r.Ping(r.ctx, acme, id)), ErrNotFound)
		assert.Len(t, to.requests(), 2)
		assert.ElementsMatch(t, before, r.everyRow())
	})
}

func TestErasingWaitsForAnAttemptThatIsBeingStored(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, newPostgres(t), Config{}), newReceiver(t)
	to.respond(http.StatusInternalServerError)
	id, _ := r.add(Settings{URL: to.url})
	r.publish(paid)
	sending := r.beginTurn(id)
	r.sendBatch(sending)
	require.NoError(t, r.DeleteEndpoint(r.ctx, acme, id))
	erased := make(chan error, 1)
	require.NoError(t, r.db.transact(r.ctx, func(tx session) error {
		visits, err := sending.lockAll(r.ctx, tx, []*checkpoint{sending.report(true)})
		err = errors.Join(err, sending.record(r.ctx, tx, visits))
		go func() { erased <- r.EraseAccount(r.ctx, acme) }()
		waitFor(t, "the erasure to end or wait", func() bool {
			return len(erased) > 0 || r.count(`SELECT COUNT(*) FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0
		})
		return err
	}))
	require.NoError(t, <-erased)
	assert.Zero(t, r.count(`SELECT COUNT(*) FROM webhook_attempts`))
}
