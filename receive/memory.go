package receive

import (
	"container/heap"
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"
)

const defaultMaxIDs = 1_000_000

var (
	errNilMemoryStore = errors.New("receive: the MemoryStore is nil; make it with NewMemoryStore")
	errMemoryFull     = errors.New("receive: the MemoryStore is full of running messages; raise its maxIDs")
)

// A MemoryStore is a [Store] for one process; a restart forgets everything. It
// uses under 200 bytes per id, however long the id is, and has no background goroutine.
// When it is full, it evicts the id that finished longest ago. A running message is
// never evicted before its lease ends. The zero value is NewMemoryStore(0).
type MemoryStore struct {
	maxIDs int

	mu       sync.Mutex
	entries  map[digest]*entry
	running  claimHeap
	finished queue
	// oldKeys counts the entries that are claims on an old key.
	oldKeys int
}

// NewMemoryStore returns a store that holds up to maxIDs ids, or a million if
// maxIDs is not positive. It takes memory only as ids arrive.
func NewMemoryStore(maxIDs int) *MemoryStore { return &MemoryStore{maxIDs: maxIDs} }

// digest stands for a key of any length. To suppress a message, another id would
// have to match 128 bits of its SHA-256.
type digest [16]byte

func digestOf(key string) digest {
	sum := sha256.Sum256(append(make([]byte, 0, 128), key...)) // A short key stays on the stack.
	return digest(sum[:])
}

type entry struct {
	key     digest
	token   string
	expires time.Time
	// prev and next link the entry into the queue once it is finished.
	prev, next *entry
	// index is the entry's position in the heap while it is running.
	index    int32
	finished bool
	// oldKey marks a running message's second claim, which does not count towards maxIDs.
	oldKey bool
}

func (e *entry) heldBy(token string) bool { return !e.finished && e.token == token }

// oldKeyHint is the context key under which the middleware names a message's old key while it claims both keys. A
// MemoryStore, even inside another Store, then needs room for only one id, and none for a duplicate.
type oldKeyHint struct{}

// Claim implements [Store]. It fails only if every id held is still running.
func (s *MemoryStore) Claim(
	ctx context.Context, key, token string, lease time.Duration,
) (claimed, done bool, err error) {
	if s == nil {
		return false, false, errNilMemoryStore
	}
	d := digestOf(key)
	oldKey, hasOldKey := "", false
	if ctx != nil {
		oldKey, hasOldKey = ctx.Value(oldKeyHint{}).(string)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	e := s.unexpired(d, now)
	if e == nil && hasOldKey {
		e = s.unexpired(digestOf(oldKey), now)
	}
	if e != nil {
		return e.heldBy(token), e.finished, nil
	}
	err = s.add(&entry{key: d, token: token, expires: now.Add(lease), oldKey: hasOldKey && key == oldKey}, now)
	return err == nil, false, err
}

// Finish implements [Store].
func (s *MemoryStore) Finish(_ context.Context, key, token string, keep time.Duration) error {
	if s == nil {
		return errNilMemoryStore
	}
	d := digestOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	e := s.unexpired(d, now)
	if e == nil {
		return s.add(&entry{key: d, expires: now.Add(keep), finished: true}, now)
	}
	if e.heldBy(token) {
		s.unlink(e)
		*e = entry{key: d, expires: now.Add(keep), finished: true}
		s.finished.push(e)
	}
	return nil
}

// Release implements [Store].
func (s *MemoryStore) Release(_ context.Context, key, token string) error {
	if s == nil {
		return errNilMemoryStore
	}
	d := digestOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[d]; e != nil && e.heldBy(token) {
		s.drop(e)
	}
	return nil
}

// unexpired returns the entry for d, dropping it instead if it has expired.
func (s *MemoryStore) unexpired(d digest, now time.Time) *entry {
	e := s.entries[d]
	if e == nil || s.dropIfExpired(e, now) {
		return nil
	}
	return e
}

func (s *MemoryStore) add(e *entry, now time.Time) error {
	// Clearing more than is added lets the store shrink without a sweeper.
	for range 2 {
		s.dropIfExpired(s.running.soonest(), now)
		s.dropIfExpired(s.finished.oldest, now)
	}
	for !e.oldKey && s.full() {
		if s.dropIfExpired(s.running.soonest(), now) {
			continue
		}
		if s.finished.oldest == nil {
			return errMemoryFull
		}
		s.drop(s.finished.oldest)
	}
	if s.entries == nil {
		s.entries = map[digest]*entry{}
	}
	s.entries[e.key] = e
	if e.oldKey {
		s.oldKeys++
	}
	if e.finished {
		s.finished.push(e)
	} else {
		heap.Push(&s.running, e)
	}
	return nil
}

func (s *MemoryStore) full() bool {
	ids := len(s.entries) - s.oldKeys
	if s.maxIDs <= 0 {
		return ids >= defaultMaxIDs
	}
	return ids >= s.maxIDs
}

func (s *MemoryStore) dropIfExpired(e *entry, now time.Time) bool {
	expired := e != nil && !now.Before(e.expires)
	if expired {
		s.drop(e)
	}
	return expired
}

func (s *MemoryStore) drop(e *entry) {
	s.unlink(e)
	delete(s.entries, e.key)
}

func (s *MemoryStore) unlink(e *entry) {
	if e.oldKey {
		s.oldKeys--
	}
	if e.finished {
		s.finished.remove(e)
	} else {
		heap.Remove(&s.running, int(e.index))
	}
}
