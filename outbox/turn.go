package outbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// A turn is one instance's sending to one endpoint. Its requests run in lanes of their own, so a slow one holds up
// neither the others nor a checkpoint. An attempt counts only once it is stored, so a turn can be cut off anywhere.
//
// Only the turn's goroutine uses these fields, except for began and nudge.
type turn struct {
	*engine
	began time.Time
	nudge chan struct{}

	// plan is what the last checkpoint decided, less the messages that have been launched since.
	plan
	launched int // launched counts the requests since the last report.
	// brisk is set if the endpoint took a large batch in the first half of its window.
	brisk bool
	// window is how long requests may start after a checkpoint. It grows if the database uses it all up.
	window time.Duration

	running  map[int64]*outgoing // running is keyed by the message's seq.
	finished []*outgoing         // finished waits to be stored.
	stored   []attempted         // stored waits for Config.OnAttempt.
	ended    chan *outgoing
	// halted is set if no request may start before the next report, as when a result must be stored first.
	halted bool
}

func (g *engine) newTurn(endpointID string) *turn {
	t := &turn{
		engine: g, began: time.Now(), nudge: make(chan struct{}, 1),
		running: map[int64]*outgoing{}, ended: make(chan *outgoing),
	}
	t.endpoint = &endpointRow{Endpoint: Endpoint{ID: endpointID}}
	t.window = max(startWindow, time.Duration(g.lastWindow.Load()))
	return t
}

// run serves the endpoint from its first checkpoint, which has been submitted.
func (t *turn) run(c *checkpoint) {
	for {
		if err := <-c.done; err != nil && !t.persist(c, err) {
			for len(t.running) > 0 {
				t.collect(<-t.ended)
			}
			return
		}
		if t.accept(c); !t.held && len(t.running)+len(t.finished) == 0 {
			t.failRest()
			return
		}
		if t.mayOverlap() {
			c = t.sendDuringCheckpoint()
		} else {
			c = t.report(t.send())
			t.submit(c)
		}
	}
}

// persist tries a checkpoint that failed again, alone so that it cannot fail others, and reports whether it
// succeeded. Nothing is sent to the endpoint meanwhile, since that could not be stored either.
func (t *turn) persist(c *checkpoint, err error) bool {
	if !c.holding && errors.Is(err, errEndpointLocked) {
		return false // It is still due, so a later job will have it.
	}
	var logged time.Time
	giveUp := time.Now().Add(t.config.RescueAfter)
	for wait := firstRetryWait; ; wait = min(2*wait, 2*time.Second) {
		sleep(t.patient, wait)
		if err = t.withSlot(t.lasting, func() error { return t.commitAlone(c) }); err == nil {
			if err = c.skipped; err == nil {
				return true
			}
		}
		overdue := time.Now().After(giveUp)
		if (!isLocked(err) || overdue) && time.Since(logged) > time.Minute {
			logged = time.Now()
			t.config.Logger.ErrorContext(t.lasting, "outbox: the database refused to store or load an endpoint's "+
				"messages, so nothing is sent to it for now", "endpoint", t.endpoint.ID, "error", err)
		}
		// A turn with no hold frees its worker. Otherwise a result is worth waiting for a lock, even in a shutdown.
		if t.patient.Err() != nil || t.accepting.Err() != nil && (overdue || !isLocked(err)) ||
			!c.holding && wait > time.Second {
			return false
		}
	}
}

// accept takes over what a checkpoint decided, and reports what it stored.
func (t *turn) accept(c *checkpoint) {
	before := t.loan
	if t.plan = c.plan; t.halted {
		t.dropBatch()
	}
	if len(t.batch) > 0 {
		t.window = t.nextWindow(t.window, t.loan)
		t.lastWindow.Store(int64(t.window))
		t.openLoan(&t.loan, before)
	}
	c.verdict.log(t.lasting, t.config.Logger, t.endpoint)
	if t.stored = c.verdict.attempted; len(t.finished) == 0 {
		t.announce()
	}
}

// submit queues a checkpoint for the next transaction.
func (t *turn) submit(c *checkpoint) {
	t.checkpoints <- []*checkpoint{c}
	t.announce()
}

// announce calls OnAttempt for what has been stored. No result may be waiting for a checkpoint, since a hook that
// blocks would have it sent again.
func (t *turn) announce() {
	for _, m := range t.stored {
		t.onAttempt(t.patient, t.endpoint.account, m.message, m.attempt)
	}
	t.stored = nil
}

// send launches the batch, and returns when it is time for a checkpoint. That is urgent if messages wait for it.
func (t *turn) send() (urgent bool) {
	defer t.dropBatch()
	windowEnds := time.After(t.until.Sub(t.config.now()))
	renewal := time.After(t.config.RescueAfter / 3)
	windowOpen := true
	for {
		t.launch()
		laneFree := len(t.running) < t.lanes
		switch {
		case t.halted, t.more && laneFree:
			return true
		case len(t.running) == 0:
			return t.mustYield()
		case len(t.finished) > 0 && !windowOpen:
			return t.more
		}
		select {
		case m := <-t.ended:
			t.collect(m)
		case <-windowEnds:
			windowOpen = false
			t.dropBatch()
		case <-t.nudge:
			if laneFree && !t.mustYield() {
				return false
			}
		case <-renewal:
			return t.more
		}
	}
}

// mayOverlap reports whether the next batch should be loaded while this one is sent. A brisk endpoint would otherwise
// spend half of its time waiting for checkpoints. One with a single lane must have each failure stored first.
func (t *turn) mayOverlap() bool { return t.brisk && t.more && len(t.batch) > 0 && t.lanes > 1 }

// sendDuringCheckpoint submits a checkpoint, and launches the batch without waiting for it. The batch stays under the
// loan that it came with, and the checkpoint reserves the rate for it again.
func (t *turn) sendDuringCheckpoint() *checkpoint {
	c, size := t.report(true), len(t.batch)
	t.submit(c)
	windowEnds := time.After(t.until.Sub(t.config.now()))
	for t.launch(); len(t.batch) > 0; t.launch() {
		select {
		case m := <-t.ended:
			t.collect(m)
		case <-windowEnds:
			t.dropBatch()
		}
	}
	t.halted = t.halted || t.launched < size // Those that were dropped must go before the next batch.
	return c
}

// launch starts requests while there are free lanes, unless a result or the time forbids it.
func (t *turn) launch() {
	for {
		select {
		case m := <-t.ended:
			t.collect(m)
			continue
		default:
		}
		if t.halted || t.accepting.Err() != nil || !t.isFresh(t.loan) {
			t.dropBatch()
		}
		if len(t.batch) == 0 || len(t.running) >= t.lanes {
			return
		}
		m, loan := t.batch[0], t.loan
		t.batch, t.running[m.Cursor.seq] = t.batch[1:], m
		t.launched++
		t.brisk = len(t.batch) == 0 && t.launched >= firstBatch && t.until.Sub(t.config.now()) > t.window/2
		go func() {
			t.attemptQueued(loan, m)
			t.ended <- m
		}()
	}
}

func (t *turn) collect(m *outgoing) {
	delete(t.running, m.Cursor.seq)
	t.finished = append(t.finished, m)
	// After a crash an ordered endpoint gets messages again, so a failure must be stored before the next one goes.
	t.halted = t.halted || m.result.Outcome == "" || m.result.Outcome == deliver.Gone || asksToSlowDown(m.result) ||
		t.endpoint.Ordered && m.result.Outcome != deliver.Delivered
}

// dropBatch forgets the messages that were loaded and not launched. The next checkpoint loads them afresh.
func (t *turn) dropBatch() {
	if len(t.batch) > 0 {
		t.memory.release(t.batch...)
		t.batch, t.more, t.brisk = nil, true, false
	}
}

// report returns a checkpoint for all that has happened since the last one. A batch that is left counts as running.
func (t *turn) report(urgent bool) *checkpoint {
	c := &checkpoint{
		endpoint: t.endpoint, holding: t.endpoint.account != "", finished: t.finished, reservation: t.rate,
		running: slices.Collect(maps.Keys(t.running)), overlapping: len(t.batch) > 0,
		window: t.window, urgent: urgent, done: make(chan error, 1),
	}
	if t.more && t.launched > 0 {
		// The next batch is sized to what the endpoint took, so that few bodies are read in vain.
		c.batchSize = min(max(2*t.launched, 2*t.config.PerEndpoint), maxBatch)
	}
	for _, m := range t.finished {
		c.countUse(m)
	}
	for _, m := range t.running {
		if !c.countUse(m) {
			c.unstarted++
		}
	}
	for _, m := range t.batch {
		c.running, c.unstarted = append(c.running, m.Cursor.seq), c.unstarted+1
	}
	t.finished, t.launched, t.halted = nil, 0, false
	return c
}

// failRest ends the messages that the last checkpoint found no hope for. If it is cut short, a later turn goes on.
func (t *turn) failRest() {
	var err error
	inTurn := func(batch func() error) error { return t.whileLocked(t.accepting, batch) }
	switch {
	case t.disabled:
		err = t.failUnwanted(t.accepting, t.endpoint.ID, inTurn)
	case t.expired:
		err = t.failExpired(t.accepting, t.endpoint, inTurn)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		t.config.Logger.ErrorContext(t.accepting, "outbox: failing an endpoint's messages is put off",
			"endpoint", t.endpoint.ID, "error", err)
		sleep(t.accepting, time.Second)
	}
}
