package inbox

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCopiesRunOneAtATimeAndLeaveNothingInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, key, start := offline(t, Postgres), []byte("a"), time.Now()
		var copies sync.WaitGroup
		for range 10 {
			copies.Go(func() {
				assert.Panics(t, func() {
					_ = b.alone(t.Context(), key, func() error { time.Sleep(time.Minute); panic("oops") })
				})
			})
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, b.alone(ctx, key, func() error { return assert.AnError }), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))

		copies.Wait()
		assert.Equal(t, 10*time.Minute, time.Since(start))
		assert.Empty(t, running.events)
	})
}

func TestOnlyCopiesInOnePoolAndTableWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := offline(t, Postgres)
		twin, err := New(b.db, Config{Dialect: Postgres})
		require.NoError(t, err)
		otherTable, err := New(b.db, Config{Dialect: Postgres, Table: "other"})
		require.NoError(t, err)
		waits := func(other *Inbox, key string) (waited bool) {
			var ran atomic.Bool
			require.NoError(t, b.alone(t.Context(), []byte("a"), func() error {
				go func() { _ = other.alone(t.Context(), []byte(key), func() error { ran.Store(true); return nil }) }()
				synctest.Wait()
				waited = !ran.Load()
				return nil
			}))
			synctest.Wait()
			assert.True(t, ran.Load())
			return waited
		}
		assert.True(t, waits(twin, "a"))
		assert.False(t, waits(b, "b"))
		assert.False(t, waits(otherTable, "a"))
		assert.False(t, waits(offline(t, Postgres), "a"))
	})
}
