package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
)

// onAttempt keeps a panic in the hook from costing the batch's other calls and the endpoint's next turn.
func (o *Outbox) onAttempt(ctx context.Context, account string, m Message, a Attempt) {
	if o.config.OnAttempt == nil {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			o.config.Logger.ErrorContext(ctx, "outbox: OnAttempt panicked", "account", account,
				"endpoint", m.EndpointID, "message", m.ID, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	o.config.OnAttempt(ctx, account, m, a)
}

// A notice is a stored call of OnFailed, or of OnDisabled if it has no message id.
type notice struct {
	seq        int64
	Account    string `json:"account"`
	EndpointID string `json:"endpoint"`
	MessageID  string `json:"message"`
}

func (o *Outbox) addNotices(ctx context.Context, tx session, notices []notice) error {
	if len(notices) == 0 {
		return nil
	}
	return tx.do(ctx, `
		INSERT INTO webhook_notices (account, endpoint_id, message_id, due_at, created_at)
		SELECT account, endpoint, message, CAST($2 AS BIGINT), $2
		FROM {table $1 c: account TEXT, endpoint TEXT, message TEXT}`, toJSON(notices), micros(o.now()))
}

// notify makes the calls that are due, one for each account in turn.
func (o *Outbox) notify(ctx context.Context) error {
	select {
	case o.calling <- struct{}{}: // A call from before the last Stop may not have returned.
		defer func() { <-o.calling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for last := ""; ; {
		n, err := o.claimNotice(ctx, last)
		if errors.Is(err, ErrNotFound) && last != "" {
			last = ""
			continue
		} else if err != nil {
			return unlessNotFound(err)
		}
		last = n.Account
		if err := o.call(ctx, n); err != nil {
			o.config.Logger.ErrorContext(ctx, "outbox: a hook failed, and will be called again",
				"account", n.Account, "endpoint", n.EndpointID, "message", n.MessageID, "error", err)
			continue
		}
		// A stop must not have a call that succeeded made again.
		if err := o.db.do(context.WithoutCancel(ctx), `DELETE FROM webhook_notices WHERE seq = $1`, n.seq); err != nil {
			return err
		}
	}
}

// claimNotice returns the first due call of the account that follows the given one. Claiming it puts it off, so it
// comes due again unless it succeeds. The wait grows with its age, so that a hook that keeps failing costs little.
func (o *Outbox) claimNotice(ctx context.Context, after string) (notice, error) {
	now := o.now()
	// Each account's earliest call says whether it has any that is due, so the calls that are put off are not read.
	const nextAccount = `WITH RECURSIVE earliest(account, due_at) AS (
			SELECT CAST($3 AS TEXT), CAST($2 AS BIGINT) WHERE (SELECT MIN(due_at) FROM webhook_notices) <= $1
			UNION ALL
			SELECT n.account, n.due_at FROM earliest e, webhook_notices n WHERE e.due_at > $1 AND n.seq = (
				SELECT seq FROM webhook_notices WHERE account > e.account ORDER BY account, due_at LIMIT 1)
		) SELECT account FROM earliest WHERE due_at <= $1`
	return queryOne(ctx, o.db.session, func(rows *sql.Rows, n *notice) error {
		return rows.Scan(&n.seq, &n.Account, &n.EndpointID, &n.MessageID)
	}, `UPDATE webhook_notices SET due_at = CAST($2 AS BIGINT) + (CAST($1 AS BIGINT) - created_at) / 2 WHERE seq = (
			SELECT seq FROM webhook_notices WHERE account >= (`+nextAccount+`) AND due_at + 0 <= $1
			ORDER BY account, due_at LIMIT 1 {lock or skip})
		RETURNING seq, account, endpoint_id, message_id`, micros(now), micros(now.Add(o.config.RescueAfter)), after)
}

// call returns nil without calling the hook if the notice is out of date.
func (o *Outbox) call(ctx context.Context, n notice) (err error) {
	ctx, cancel := context.WithTimeout(ctx, o.config.RescueAfter)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if n.MessageID == "" {
		e, err := o.Endpoint(ctx, n.Account, n.EndpointID)
		byOutbox := e.Disabled == DisabledGone || e.Disabled == DisabledFailing
		if err != nil || !byOutbox || o.config.OnDisabled == nil {
			return unlessNotFound(err)
		}
		return o.config.OnDisabled(ctx, n.Account, e)
	}
	m, err := o.db.loadMessage(ctx, n.Account, n.EndpointID, n.MessageID)
	// These two codes mean that it was replayed, and has since ended without an attempt.
	ranOut := m.Status == Failed && m.LastCode != CodeEndpointDisabled && m.LastCode != CodeEndpointDeleted
	if err != nil || !ranOut || o.config.OnFailed == nil {
		return unlessNotFound(err)
	}
	return o.config.OnFailed(ctx, n.Account, m)
}

func unlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
