// Package outbox sends webhooks durably. An event is stored in the transaction that caused it, and is then sent
// to each of an account's endpoints until it is delivered or its retries end. It runs on the River job queue,
// with Postgres for several machines or SQLite for one.
//
// Call [New] and [Outbox.Migrate], then [Outbox.Start] wherever webhooks should be sent. Save a customer's URL
// with [Outbox.CreateEndpoint], and call [Outbox.Publish] for each event.
//
// A message can arrive twice, with the same id, and in any order. The manual is docs/outbox.md.
package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/riverqueue/river"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
)

// These errors, [QuotaError] and [deliver.ErrRefused] suit the customer who made the request. Any other is for
// the operator.
var (
	// ErrNotFound is also the result for what belongs to another account.
	ErrNotFound = errors.New("outbox: not found")
	// ErrInvalid means the input breaks a rule, which the error names. Nothing was written.
	ErrInvalid = errors.New("outbox: invalid input")
	// ErrTooManyEndpoints means the account has reached Config.MaxEndpoints.
	ErrTooManyEndpoints = errors.New("outbox: the account has too many endpoints")
	// ErrDisabled means the endpoint must be enabled first.
	ErrDisabled = errors.New("outbox: the endpoint is disabled")
	// ErrUnverified means the endpoint has yet to pass [Outbox.VerifyEndpoint].
	ErrUnverified = errors.New("outbox: the endpoint is not verified")
	// ErrPending means the message cannot be replayed, because it is still being sent; see [Outbox.SendNow].
	ErrPending = errors.New("outbox: the message is still being sent")
	// ErrNotPending means the message has been delivered or has failed; see [Outbox.Replay].
	ErrNotPending = errors.New("outbox: the message is not waiting to be sent")
)

// An Outbox stores endpoints and events, and sends each event at least once. It is safe for concurrent use, and
// any number of instances can share one Postgres.
type Outbox struct {
	config Config
	db     *database
	client *deliver.Client
	queue  *river.Client[*sql.Tx]
	// checker has a throwaway key, and checks ids and headers against the scheme.
	checker *stdwebhook.Signer

	// slots bounds the connections that sending uses.
	slots    chan struct{}
	running  atomic.Int64 // running counts the jobs at work.
	stopping atomic.Bool

	mu sync.Mutex
	// stopLoops is set while the outbox is started.
	stopLoops func()
}

// New returns an outbox on db, which stays the caller's to close after [Outbox.Stop]. It does no I/O. The outbox
// accepts events once the database is migrated, and sends them after [Outbox.Start].
func New(db *sql.DB, c Config) (*Outbox, error) {
	c, err := c.settled()
	if err != nil {
		return nil, err
	}
	if db == nil {
		return nil, errors.New("outbox: the *sql.DB is nil")
	}
	o := &Outbox{config: c, db: newDatabase(db, c), slots: make(chan struct{}, c.MaxConnections)}
	if o.client, err = deliver.NewClient(c.Deliver); err != nil {
		return nil, err
	}
	secret, err := o.generateSecret(false)
	if err == nil {
		o.checker, err = o.newSigner(secret, Endpoint{})
	}
	if err != nil {
		return nil, fmt.Errorf("outbox: Config.Scheme cannot sign: %w", err)
	}
	if o.queue, err = o.newQueue(); err != nil {
		return nil, fmt.Errorf("outbox: setting up River: %w", err)
	}
	return o, nil
}

// Start begins sending in the background, until [Outbox.Stop]; ending ctx does not stop it. It fails unless the
// database has been migrated. A process that only publishes need not call it.
func (o *Outbox) Start(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stopLoops != nil {
		return nil
	}
	if err := o.db.checkVersion(ctx); err != nil {
		return err
	}
	o.stopping.Store(false)
	ctx = context.WithoutCancel(ctx)
	if err := o.queue.Start(ctx); err != nil {
		return fmt.Errorf("outbox: starting River: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { o.repeat(ctx, o.config.PollInterval, "scheduling endpoints", o.dispatch) })
	loops.Go(func() { o.repeat(ctx, sweepInterval, "the sweep", o.sweep) })
	if o.config.OnFailed != nil || o.config.OnDisabled != nil {
		loops.Go(func() { o.repeat(ctx, 5*o.config.PollInterval, "calling hooks", o.notify) })
	}
	o.stopLoops = func() { cancel(); loops.Wait() }
	return nil
}

// repeat calls do at once and then at each interval, until ctx ends. It waits longer after a failure.
func (o *Outbox) repeat(ctx context.Context, interval time.Duration, what string, do func(context.Context) error) {
	for ctx.Err() == nil {
		wait := interval
		if err := do(ctx); err != nil && ctx.Err() == nil {
			o.config.Logger.ErrorContext(ctx, "outbox: "+what+" failed, and will be tried again", "error", err)
			wait = max(wait, time.Second)
		}
		sleep(ctx, wait)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Stop waits for the attempts under way. If ctx ends first it cuts them short and returns ctx's error; they are
// made again later, and do not count.
func (o *Outbox) Stop(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.client.CloseIdleConnections()
	if o.stopLoops == nil {
		return nil
	}
	o.stopping.Store(true)
	o.stopLoops()
	o.stopLoops = nil
	err := o.queue.Stop(ctx)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.config.RescueAfter)
		defer cancel()
		err = errors.Join(err, o.queue.StopAndCancel(ctx))
	}
	return err
}

// now has the database's precision, so that a time reads back as it was returned.
func (o *Outbox) now() time.Time { return o.config.now().Truncate(time.Microsecond).UTC() }

const (
	maxNameBytes = 255
	maxURLBytes  = 4096
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// checkText keeps out what Postgres would refuse, which would also abort the caller's transaction.
func checkText(what, text string, maxBytes int) error {
	if text == "" || len(text) > maxBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return invalid("%s must be 1 to %d bytes of UTF-8, with no control character", what, maxBytes)
	}
	return nil
}

func checkAccount(account string) error { return checkText("the account", account, maxNameBytes) }

// checkIDs is for ids to look up, where one that could not be stored is not found.
func checkIDs(account string, ids ...string) error {
	for _, id := range ids {
		if checkText("the id", id, maxNameBytes) != nil {
			return ErrNotFound
		}
	}
	return checkAccount(account)
}
