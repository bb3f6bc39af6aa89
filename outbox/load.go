package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"
)

const (
	// A turn can have sent two batches that are not yet stored, which a crash would repeat.
	firstBatch, maxBatch = 100, 250

	// An operator is warned if a rate makes a message wait for rateWarningWait, once in each rateWarningInterval.
	rateWarningWait, rateWarningInterval = 2 * time.Minute, time.Hour

	// linePlace orders an ordered endpoint's messages. It must match the index in migration 3.
	linePlace = `(CASE WHEN replay_place = 0 THEN seq * 16777216 ELSE replay_place END)`
)

// A plan is what a turn may do until its next checkpoint.
type plan struct {
	loan
	held  bool
	batch []*outgoing
	lanes int
	rate  usage
	// more is set if another checkpoint would find messages to send as soon as a lane is free.
	more bool
	// due is set if the endpoint has been left for another turn at once.
	due bool
	// disabled and expired are set if pending messages must be failed, because the endpoint is disabled or because
	// the sender has been failing them for Config.Retention.
	disabled, expired bool
}

// load plans each turn's next batch: the messages that are due, that the rate allows and that it has lanes for.
func (g *engine) load(ctx context.Context, tx session, visits []*visit) error {
	now, yield := g.now(), g.mustYield()
	limits := make([]int, len(visits))
	for i, v := range visits {
		v.row.batchSize = cmp.Or(v.batchSize, v.row.batchSize)
		limits[i] = g.batchLimit(v, groupMessages/len(visits), yield, now)
	}
	lines, err := tx.readLines(ctx, visits, limits)
	if err != nil {
		return err
	}
	var rates []*usage
	for i, v := range visits {
		v.takeDue(lines[v.row.ID], limits[i], now)
		if len(v.plan.batch)+v.unstarted > 0 {
			v.plan.rate = usage{bucket: deliveriesBucket(v.row.ID), rate: g.rateOf(&v.row)}
			rates = append(rates, &v.plan.rate)
		}
	}
	if err := tx.readUsage(ctx, rates, now); err != nil {
		return err
	}
	for _, v := range visits {
		v.keepToRate(now)
	}
	// The uses are stored before the requests, so that a crash cannot take an endpoint over its rate.
	if err := tx.reserveUses(ctx, slices.DeleteFunc(rates, func(u *usage) bool { return u.uses == 0 })); err != nil {
		return err
	}
	return g.readAhead(ctx, tx, visits)
}

// batchLimit sets the turn's lanes, and returns how many messages it may load, given its share of the transaction.
func (g *engine) batchLimit(v *visit, share int, yield bool, now time.Time) int {
	e := &v.row
	if v.plan.lanes = g.config.PerEndpoint; e.Ordered || e.slowdowns > 0 {
		v.plan.lanes = 1
	}
	busy := len(v.running) >= v.plan.lanes
	switch {
	case e.Disabled != "", now.Before(e.pausedUntil), v.holding && yield, g.accepting.Err() != nil:
		return 0
	case busy && (v.plan.lanes == 1 || len(v.finished) == 0 && !v.overlapping):
		v.plan.more = true // A batch would be out of date before a lane came free.
		return 0
	case e.slowdowns > 0:
		return 1 // One request finds out whether it has recovered.
	}
	return min(cmp.Or(e.batchSize, firstBatch), max(share, 2*g.config.PerEndpoint))
}

// readLines returns the first messages of each endpoint that are not running, due or not. It reads one even for a
// limit of zero, to learn when the endpoint is next due.
func (s session) readLines(ctx context.Context, visits []*visit, limits []int) (map[string][]*outgoing, error) {
	running := []int64{}
	wanted := map[bool]map[string]int{false: {}, true: {}}
	for i, v := range visits {
		running, wanted[v.row.Ordered][v.row.ID] = append(running, v.running...), max(limits[i], 1)
	}
	lines := map[string][]*outgoing{}
	for ordered, order := range map[bool]string{false: `due_at`, true: linePlace} {
		found, err := queryEach(ctx, s, func(rows *sql.Rows, m **outgoing) error {
			*m = new(outgoing)
			return rows.Scan(append((*m).fields(), &(*m).size, &(*m).place)...)
		}, `SELECT `+messageColumns+`, size, `+order+` AS place FROM webhook_deliveries
			WHERE endpoint_id = {key} AND state = 'pending'
				AND seq NOT IN (SELECT CAST(value AS BIGINT) FROM {texts}(CAST($1 AS {json})))
			ORDER BY `+order+`, seq LIMIT {count}`, toJSON(running), wanted[ordered])
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			lines[m.EndpointID] = append(lines[m.EndpointID], m)
		}
	}
	for _, line := range lines { // A join promises no order.
		slices.SortFunc(line, func(a, b *outgoing) int {
			return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.Cursor.seq, b.Cursor.seq))
		})
	}
	return lines, nil
}

// takeDue makes a batch of the messages at the head of the line that are due.
func (v *visit) takeDue(line []*outgoing, limit int, now time.Time) {
	if v.hasNext = len(line) > 0; !v.hasNext {
		return
	}
	e, n := &v.row, 0
	for n < min(len(line), limit) && !line[n].due.After(now) {
		n++
	}
	v.next, v.plan.batch = line[0].due, line[:n]
	v.plan.more = v.plan.more || n > 0 && n == limit
	switch {
	case e.Disabled != "":
		v.next, e.pausedUntil, v.plan.disabled = now, time.Time{}, true
	case e.Ordered && len(v.running) == 0 && v.next.After(now) && !e.pausedUntil.After(now):
		// New messages wait behind the first, so their wakeups must not start turns.
		e.pausedUntil, e.pauseReason = v.next, WaitRetry
	}
}

// keepToRate cuts the batch to what the rate allows, and pauses the endpoint if that is nothing.
func (v *visit) keepToRate(now time.Time) {
	e, u := &v.row, &v.plan.rate
	if free := max(u.free()-v.unstarted, 0); len(v.plan.batch) > free {
		first := v.plan.batch[0]
		v.plan.batch, v.plan.more = v.plan.batch[:free], free > 0
		if u.free() == 0 {
			e.pausedUntil, e.pauseReason = u.nextFree, WaitRate
			if !first.due.IsZero() && u.nextFree.Sub(first.due) >= rateWarningWait &&
				now.Sub(e.warnedAt) >= rateWarningInterval {
				e.warnedAt, v.verdict.tooSlow = now, u.rate
			}
		}
	}
	u.uses, u.lastUse = len(v.plan.batch)+v.unstarted, now.Add(v.window+startMargin)
}

// A body is read with its batch if it is at most maxSharedBody, up to maxBatchBytes for each endpoint. Any other is
// read by its own lane, where waiting for memory or for the database delays nothing else.
const maxSharedBody, maxBatchBytes = 64 << 10, 1 << 20

// readAhead reads the small bodies of every batch in one statement, as far as there is memory to spare.
func (g *engine) readAhead(ctx context.Context, tx session, visits []*visit) error {
	var wanted []*outgoing
	for _, v := range visits {
		bytes := 0
		for _, m := range v.plan.batch {
			if m.size > maxSharedBody || bytes+m.size > maxBatchBytes {
				continue
			}
			if g.memory.tryTake(m) {
				wanted, bytes = append(wanted, m), bytes+m.size
			}
		}
	}
	return tx.readEvents(ctx, wanted)
}

// readEvents gives each message its event's body and metadata. The body is nil if the event has been erased.
func (s session) readEvents(ctx context.Context, messages []*outgoing) error {
	if len(messages) == 0 {
		return nil
	}
	type key struct {
		N       int    `json:"n"`
		Account string `json:"account"`
		ID      string `json:"id"`
	}
	keys := make([]key, len(messages))
	for i, m := range messages {
		keys[i] = key{i, m.Account, m.ID}
	}
	_, err := queryAll(ctx, s, func(rows *sql.Rows, _ *struct{}) error {
		var n int
		var body []byte
		var metadata string
		err := rows.Scan(&n, &body, &metadata)
		messages[n].body, messages[n].metadata = body, metadata
		return err
	}, `SELECT c.n, body, metadata FROM {table $1 c: n BIGINT, account TEXT, id TEXT} CROSS JOIN webhook_events e
		WHERE e.account {is c.account} AND e.id {is c.id}`, toJSON(keys))
	return err
}
