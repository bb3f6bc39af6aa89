package receive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	maxBacklog   = 10_000
	backlogPause = 50 * time.Millisecond
)

// A settlement is a call that ends a claim: Finish if keep is set, and otherwise Release.
type settlement struct {
	key, token string
	keep       time.Duration
}

func (s settlement) apply(ctx context.Context, store Store) error {
	if s.keep != 0 {
		if err := store.Finish(ctx, s.key, s.token, s.keep); err != nil {
			return fmt.Errorf("receive: marking the message finished: %w", err)
		}
	} else if err := store.Release(ctx, s.key, s.token); err != nil {
		return fmt.Errorf("receive: releasing the message: %w", err)
	}
	return nil
}

// A backlog retries the settlements that failed, so that a claim with no handler does not block retries once the
// Store is back. It makes one call at a time, holds maxBacklog at most, and has no goroutine or timer while it is
// empty. A claim that it gives up on ends with its lease.
type backlog struct {
	store Store
	// patience is how long a settlement is retried.
	patience time.Duration

	mu sync.Mutex
	// byKey holds each settlement with the time at which to give up on it.
	byKey    map[string]map[settlement]time.Time
	size     int
	draining bool
}

// settle applies s, and queues it if that fails.
func (b *backlog) settle(ctx context.Context, s settlement) error {
	err := s.apply(ctx, b.store)
	if err != nil {
		b.add(s)
	}
	return err
}

// catchUp applies what is queued for key, so that a retry need not wait for its turn in the background.
func (b *backlog) catchUp(ctx context.Context, key string) {
	for _, s := range b.queuedFor(key) {
		if !b.retry(ctx, s) {
			return
		}
	}
}

func (b *backlog) drain() {
	for s, ok := b.next(); ok; s, ok = b.next() {
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		applied := b.retry(ctx, s)
		cancel()
		if !applied {
			time.AfterFunc(backlogPause, b.drain)
			return
		}
	}
}

func (b *backlog) retry(ctx context.Context, s settlement) bool {
	if s.apply(ctx, b.store) != nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remove(s)
	return true
}

func (b *backlog) add(s settlement) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size >= maxBacklog {
		return
	}
	if !b.draining {
		b.byKey, b.draining = map[string]map[settlement]time.Time{}, true
		time.AfterFunc(backlogPause, b.drain)
	}
	if b.byKey[s.key] == nil {
		b.byKey[s.key] = map[settlement]time.Time{}
	}
	b.byKey[s.key][s] = time.Now().Add(b.patience)
	b.size++
}

func (b *backlog) queuedFor(key string) []settlement {
	b.mu.Lock()
	defer b.mu.Unlock()
	queued := b.byKey[key]
	if queued == nil {
		return nil
	}
	return slices.Collect(maps.Keys(queued))
}

// next returns a settlement that is still worth applying, or else ends the draining. A map's order varies, so one
// that always fails does not hold up the rest.
func (b *backlog) next() (settlement, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for _, queued := range b.byKey {
		for s, giveUp := range queued {
			if now.Before(giveUp) {
				return s, true
			}
			b.remove(s)
		}
	}
	b.byKey, b.draining = nil, false
	return settlement{}, false
}

// remove needs b.mu to be held.
func (b *backlog) remove(s settlement) {
	queued := b.byKey[s.key]
	if _, ok := queued[s]; !ok {
		return
	}
	delete(queued, s)
	b.size--
	if len(queued) == 0 {
		delete(b.byKey, s.key)
	}
}
