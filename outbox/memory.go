package outbox

import (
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
	waiting []memoryWait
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

// take asks for m's memory, and returns a channel that is closed once m has it. Releasing m withdraws the request.
func (p *memory) take(m *outgoing) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	granted := make(chan struct{})
	if m.memory > 0 || p.grant(m) {
		close(granted)
	} else {
		p.waiting = append(p.waiting, memoryWait{m, granted})
	}
	return granted
}

// release forgets the messages' bodies, and passes their memory on.
func (p *memory) release(messages ...*outgoing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range messages {
		p.used -= m.memory
		m.memory, m.body, m.metadata = 0, nil, ""
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(w memoryWait) bool {
		if slices.Contains(messages, w.message) {
			return true
		}
		granted := p.grant(w.message)
		if granted {
			close(w.granted)
		}
		return granted
	})
}
