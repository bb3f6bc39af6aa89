package outbox

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
)

// The tables are the truth, and a job only asks some instance to look at some endpoints.
//
// Whatever makes a message pending also inserts a wakeup, in the same transaction, so a publisher never touches the
// endpoint's row. Every started instance dispatches: it folds wakeups into their endpoints' due_at, and inserts one
// job for the endpoints that have been due longest. The job starts a turn for each. A turn sends, and now and then
// makes a checkpoint, which stores its results, renews its hold, loads more messages and sets due_at from the first
// that is still pending. Checkpoints that are ready together share one transaction.
//
// No pending message is missed, because due_at changes only under the row's lock. If a message's wakeup is folded
// before a checkpoint takes that lock, the checkpoint sees the message. If it is folded later, it lowers due_at. A
// checkpoint never sets due_at past the end of its hold, so an endpoint comes due if its instance dies, and a job
// changes nothing until it runs, so losing one costs nothing.

// An engine is the sending that one call of Start began. It can outlive a Stop that ran out of time.
type engine struct {
	*Outbox
	// holder names this engine in the rows of the endpoints that it holds.
	holder string
	queue  *river.Client[*sql.Tx]

	// accepting ends when Stop is called, and nothing new starts then. patient ends when Stop runs out of time, and
	// cuts requests short. Checkpoints run under lasting, which ends after the last turn.
	accepting, patient, lasting context.Context
	shut, hurry, finish         context.CancelFunc

	checkpoints chan []*checkpoint
	// redispatch ends the dispatcher's wait. unclaimed is set from inserting a job until one has run here.
	redispatch chan struct{}
	unclaimed  atomic.Bool
	nextFold   time.Time // nextFold is the dispatcher's alone.

	// lastWindow is the latest window of any turn, which the next one starts with. A turn that must yield loads only
	// one batch, so a database that uses up the shortest window would otherwise keep every such turn from sending.
	lastWindow atomic.Int64

	loops, serving sync.WaitGroup
	mu             sync.Mutex
	turns          map[string]*turn // turns is keyed by endpoint id.
	// passedOver says until when an endpoint that was found locked is left out of jobs, or it would stay first in line.
	passedOver map[string]time.Time
}

// newEngine returns an engine that takes the endpoints it is given, and does not yet look for any.
func (o *Outbox) newEngine(ctx context.Context) (*engine, error) {
	g := &engine{
		Outbox: o, holder: rand.Text(), turns: map[string]*turn{}, passedOver: map[string]time.Time{},
		checkpoints: make(chan []*checkpoint), redispatch: make(chan struct{}, 1),
	}
	var err error
	if g.queue, err = g.newQueue(); err != nil {
		return nil, fmt.Errorf("outbox: setting up River: %w", err)
	}
	g.lasting, g.finish = context.WithCancel(withStatementLimit(context.WithoutCancel(ctx), o.config.RescueAfter))
	g.patient, g.hurry = context.WithCancel(g.lasting)
	g.accepting, g.shut = context.WithCancel(g.patient)
	go g.groupCheckpoints()
	return g, nil
}

// start gives up if ctx ends before River has started, which takes statements that have no deadline.
func (g *engine) start(ctx context.Context) error {
	detach := context.AfterFunc(ctx, g.finish)
	err := g.queue.Start(g.lasting)
	if !detach() {
		err = ctx.Err()
	}
	if err != nil {
		g.finish()
		return fmt.Errorf("outbox: starting River: %w", err)
	}
	poll := g.config.PollInterval
	g.repeat("scheduling endpoints", poll, g.redispatch, g.dispatch)
	g.repeat("looking for new messages", poll, nil, g.nudgeTurns)
	g.repeat("the sweep", sweepInterval, nil, g.sweep)
	if g.config.OnFailed != nil || g.config.OnDisabled != nil {
		g.repeat("calling hooks", 5*poll, nil, g.notify)
	}
	return nil
}

// repeat calls do at once, and then at each interval or signal, until Stop. It waits longer after a failure.
func (g *engine) repeat(what string, interval time.Duration, signal <-chan struct{}, do func(context.Context) error) {
	g.loops.Go(func() {
		tick := time.Tick(interval)
		for g.accepting.Err() == nil {
			if err := do(g.accepting); err != nil && g.accepting.Err() == nil {
				g.config.Logger.ErrorContext(g.accepting, "outbox: "+what+" failed, and will be tried again",
					"error", err)
				sleep(g.accepting, time.Second-interval)
			}
			select {
			case <-g.accepting.Done():
			case <-signal:
			case <-tick:
			}
		}
	})
}

// stopGrace lets turns that were cut short store their results and give up their holds before the process exits.
const stopGrace = 100 * time.Millisecond

// stop ends the engine, or leaves it to end by itself once ctx has ended.
func (g *engine) stop(ctx context.Context) error {
	g.shut()
	stopped := make(chan error, 1)
	go func() {
		err := g.queue.Stop(g.lasting) // No turn starts after this.
		g.serving.Wait()
		g.loops.Wait()
		g.finish()
		stopped <- err
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		g.hurry()
		sleep(g.lasting, stopGrace)
		return ctx.Err()
	}
}

// take starts turns for as many of the endpoints as there are free workers. The others stay due, and keep their
// places in line.
func (g *engine) take(ids []string) {
	var first []*checkpoint
	g.mu.Lock()
	for _, id := range ids {
		if g.turns[id] != nil || len(g.turns) >= g.config.Workers || g.accepting.Err() != nil {
			continue
		}
		t := g.newTurn(id)
		c := t.report(true)
		g.turns[id], first = t, append(first, c)
		g.serving.Go(func() {
			t.run(c)
			g.end(t, errors.Is(c.skipped, errEndpointLocked))
		})
	}
	g.mu.Unlock()
	if g.unclaimed.Store(false); len(first) == 0 {
		return
	}
	if g.checkpoints <- first; len(ids) == jobSize {
		poke(g.redispatch)
	}
}

// end frees a turn's worker, and offers it to the endpoints that may be waiting for one.
func (g *engine) end(t *turn, locked bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if locked {
		g.passedOver[t.endpoint.ID] = time.Now().Add(g.config.PollInterval)
	}
	if t.due || len(g.turns) >= g.config.Workers {
		poke(g.redispatch)
	}
	delete(g.turns, t.endpoint.ID)
}

func (g *engine) busyWorkers() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.turns)
}

// mustYield reports whether turns should end instead of loading more, because others may need their workers.
func (g *engine) mustYield() bool {
	return g.busyWorkers() >= g.config.Workers || g.accepting.Err() != nil
}

// withSlot runs do while it holds one of the workers' share of connections.
func (o *Outbox) withSlot(ctx context.Context, do func() error) error {
	select {
	case o.slots <- struct{}{}:
		defer func() { <-o.slots }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// whileLocked calls do with a slot, and again for as long as it finds a lock taken. Between tries it holds no
// connection, so rows that a frozen instance has locked cannot use them all up.
func (o *Outbox) whileLocked(ctx context.Context, do func() error) error {
	for wait := firstRetryWait; ; wait = min(2*wait, time.Second) {
		err := o.withSlot(ctx, do)
		if !isLocked(err) {
			return err
		}
		if sleep(ctx, wait); ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}

const firstRetryWait = 5 * time.Millisecond

// poke wakes whoever waits on c, which has room for one value.
func poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
