package outbox

import (
	"context"
	"slices"
	"sync"
)

// A memory shares Config.MaxBodyMemory among the bodies that an instance has read.
//
// A body gets in only if it takes at most an eighth of what is free. So however many large bodies hang, they leave
// room for smaller ones. Bodies of one size get in in the order in which they asked.
type memory struct {
	limit, maxBody int

	mu      sync.Mutex
	used    int
	waiting []*memoryWait
}

// minMemoryInBodies is the least limit that leaves room for the largest body beside those that are read ahead.
const minMemoryInBodies = 16

type memoryWait struct {
	message *outgoing
	granted chan struct{}
}

// grant gives m its memory if it fits. The caller holds mu.
func (p *memory) grant(m *outgoing) bool {
	size := min(m.size, p.maxBody) // A larger one was stored under another Config, and Send will refuse it.
	if size > (p.limit-p.used)/8 {
		return false
	}
	m.memory, p.used = size, p.used+size
	return true
}

// tryTake is for reading ahead, which may use only half of the limit and never waits.
func (p *memory) tryTake(m *outgoing) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used+m.size <= p.limit/2 && p.grant(m)
}

// take waits until m has its memory. The caller must release m even after an error.
func (p *memory) take(ctx context.Context, m *outgoing) error {
	p.mu.Lock()
	if m.memory > 0 || p.grant(m) {
		p.mu.Unlock()
		return nil
	}
	wait := &memoryWait{m, make(chan struct{})}
	p.waiting = append(p.waiting, wait)
	p.mu.Unlock()
	select {
	case <-wait.granted:
		return nil
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting = slices.DeleteFunc(p.waiting, func(w *memoryWait) bool { return w == wait })
		return ctx.Err()
	}
}

// release forgets the messages' bodies, and passes their memory on.
func (p *memory) release(messages ...*outgoing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range messages {
		p.used -= m.memory
		m.memory, m.body = 0, nil
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(w *memoryWait) bool {
		granted := p.grant(w.message)
		if granted {
			close(w.granted)
		}
		return granted
	})
}
