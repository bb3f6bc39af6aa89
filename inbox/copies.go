package inbox

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
)

// An eventID names one row, as seen through one pool.
type eventID struct {
	db    *sql.DB
	table table
	key   string
}

// running holds a channel for each event that is in Do, which is closed when that call ends. Every Inbox shares it,
// since two of them can use one pool and table.
var running = struct {
	sync.Mutex
	events map[eventID]chan struct{}
}{events: map[eventID]chan struct{}{}}

// alone runs write once no other copy of the event is running in this process. A copy that waited in the database
// would hold a connection, so a slow handler's retries could fill the pool. Only the database decides what is a
// duplicate.
func (b *Inbox) alone(ctx context.Context, key []byte, write func() error) error {
	id, done := eventID{b.db, b.table, string(key)}, make(chan struct{})
	for other := id.start(done); other != nil; other = id.start(done) {
		select {
		case <-other:
		case <-ctx.Done():
			return fmt.Errorf("inbox: waiting for another copy of the event: %w", ctx.Err())
		}
	}
	defer func() {
		running.Lock()
		defer running.Unlock()
		delete(running.events, id)
		close(done)
	}()
	return write()
}

// start marks the event as running and returns nil, or else returns the channel of the copy that already is.
func (id eventID) start(done chan struct{}) <-chan struct{} {
	running.Lock()
	defer running.Unlock()
	other := running.events[id]
	if other == nil {
		running.events[id] = done
	}
	return other
}
