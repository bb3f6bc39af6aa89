package receive

import (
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
// takes under 200 bytes an id, however long, and has no background goroutine.
// When it is full, the id that finished longest ago goes first. A running
// message is never dropped. The zero value is NewMemoryStore(0).
type MemoryStore struct {
	maxIDs int

	mu                sync.Mutex
	entries           map[digest]*entry
	running, finished queue
}

// NewMemoryStore returns a store that holds up to maxIDs ids, or a million if
// maxIDs is not positive. It takes memory only as ids arrive.
func NewMemoryStore(maxIDs int) *MemoryStore { return &MemoryStore{maxIDs: maxIDs} }

// digest stands for a key of any length. To suppress a message, another id would
// have to match 128 bits of its SHA-256.
type digest [16]byte

func digestOf(key string) digest {
	sum := sha256.Sum256(append(make([]byte, 0, 128), key...)) // on the stack, for a usual key
	return digest(sum[:])
}

type entry struct {
	key        digest
	token      string
	expires    time.Time
	queue      *queue
	prev, next *entry
}

// Claim implements [Store]. It fails only if every id held is still running.
func (s *MemoryStore) Claim(_ context.Context, key, token string, lease time.Duration) (claimed, done bool, err error) {
	if s == nil {
		return false, false, errNilMemoryStore
	}
	d := digestOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if e := s.live(d, now); e != nil {
		return s.heldBy(e, token), e.queue == &s.finished, nil
	}
	err = s.add(&entry{key: d, token: token, expires: now.Add(lease)}, &s.running, now)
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
	e := s.live(d, now)
	if e == nil {
		return s.add(&entry{key: d, expires: now.Add(keep)}, &s.finished, now)
	}
	if s.heldBy(e, token) {
		s.running.remove(e)
		e.token, e.expires = "", now.Add(keep)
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
	if e := s.entries[d]; e != nil && s.heldBy(e, token) {
		s.drop(e)
	}
	return nil
}

func (s *MemoryStore) heldBy(e *entry, token string) bool {
	return e.queue == &s.running && e.token == token
}

// live returns the entry for d, dropping it instead if it has expired.
func (s *MemoryStore) live(d digest, now time.Time) *entry {
	e := s.entries[d]
	if e == nil || s.dropIfExpired(e, now) {
		return nil
	}
	return e
}

func (s *MemoryStore) add(e *entry, q *queue, now time.Time) error {
	// Clearing more than is added lets the store shrink without a sweeper.
	for range 2 {
		s.dropIfExpired(s.running.oldest, now)
		s.dropIfExpired(s.finished.oldest, now)
	}
	if s.full() && s.finished.oldest != nil {
		s.drop(s.finished.oldest)
	}
	// Leases can differ, so an expired claim may sit behind a live one.
	for claim := s.running.oldest; claim != nil && s.full(); claim = claim.next {
		s.dropIfExpired(claim, now)
	}
	if s.full() {
		return errMemoryFull
	}
	if s.entries == nil {
		s.entries = map[digest]*entry{}
	}
	s.entries[e.key] = e
	q.push(e)
	return nil
}

func (s *MemoryStore) full() bool {
	if s.maxIDs <= 0 {
		return len(s.entries) >= defaultMaxIDs
	}
	return len(s.entries) >= s.maxIDs
}

func (s *MemoryStore) dropIfExpired(e *entry, now time.Time) bool {
	expired := e != nil && !now.Before(e.expires)
	if expired {
		s.drop(e)
	}
	return expired
}

func (s *MemoryStore) drop(e *entry) {
	e.queue.remove(e)
	delete(s.entries, e.key)
}

// queue links entries in order of arrival. container/list would add half again to each id's memory.
type queue struct{ oldest, newest *entry }

func (q *queue) push(e *entry) {
	e.queue, e.prev, e.next = q, q.newest, nil
	if q.newest == nil {
		q.oldest = e
	} else {
		q.newest.next = e
	}
	q.newest = e
}

func (q *queue) remove(e *entry) {
	if e.prev == nil {
		q.oldest = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		q.newest = e.prev
	} else {
		e.next.prev = e.prev
	}
}
