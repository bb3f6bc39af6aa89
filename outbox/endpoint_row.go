package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// endpointRow is an endpoint as it is stored. Its row's lock also guards the states of its messages.
type endpointRow struct {
	Endpoint
	account                   string
	sealedKeys, sealedHeaders string
	unverified                bool

	// plainHeaders is the headers column, which has each name with no value. Version 1 kept values there, and
	// Authorization sealed in a column of its own; sealHeaders replaces both.
	plainHeaders http.Header
	sealedAuth   string

	// Migration 3 says what these mean.
	holder                                string
	due, heldUntil, pausedUntil, warnedAt time.Time
	pauseReason                           WaitReason
	slowdowns, batchSize                  int
}

// isSlowed reports whether the endpoint is in a pause that followed a failure.
func (e *endpointRow) isSlowed(now time.Time) bool {
	return now.Before(e.pausedUntil) && (e.pauseReason == WaitSlowed || e.pauseReason == WaitSender)
}

// storedOptions is a stored format, so its fields keep their names and meanings. Times are nanoseconds.
type storedOptions struct {
	Waits      []time.Duration `json:"waits,omitempty"`
	Jitter     float64         `json:"jitter,omitempty"`
	MaxJitter  time.Duration   `json:"max_jitter,omitempty"`
	RateN      int             `json:"rate_n,omitempty"`
	RatePer    time.Duration   `json:"rate_per,omitempty"`
	Verify     bool            `json:"verify,omitempty"`
	Unverified bool            `json:"unverified,omitempty"`
	Ed25519    bool            `json:"ed25519,omitempty"`
	V1a        bool            `json:"v1a,omitempty"`
}

const (
	savedColumns = `id, account, created_at, url, event_types, headers, sealed_keys, sealed_auth, sealed_headers,
		options, off_reason, failures, failing_since, paused_until, slowdowns, ordered, description, metadata`
	endpointColumns = savedColumns + `, holder, held_until, batch_size, due_at, pause_reason, warned_at`
	selectEndpoints = `SELECT ` + endpointColumns + ` FROM webhook_endpoints `
)

func scanEndpoint(rows *sql.Rows, e *endpointRow) error {
	var eventTypes, headers, options []byte
	err := rows.Scan(&e.ID, &e.account, (*storedTime)(&e.Created), &e.URL, &eventTypes, &headers, &e.sealedKeys,
		&e.sealedAuth, &e.sealedHeaders, &options, &e.Disabled, &e.Health.Failures,
		(*storedTime)(&e.Health.FailingSince), (*storedTime)(&e.pausedUntil), &e.slowdowns, &e.Ordered,
		&e.Description, (*storedMetadata)(&e.Metadata), &e.holder, (*storedTime)(&e.heldUntil), &e.batchSize,
		(*storedTime)(&e.due), &e.pauseReason, (*storedTime)(&e.warnedAt))
	if err != nil {
		return err
	}
	var o storedOptions
	err = errors.Join(json.Unmarshal(eventTypes, &e.EventTypes), json.Unmarshal(headers, &e.plainHeaders),
		json.Unmarshal(options, &o))
	if len(e.EventTypes) == 0 {
		e.EventTypes = nil
	}
	e.Schedule = deliver.Schedule{Waits: o.Waits, Jitter: o.Jitter, MaxJitter: o.MaxJitter}
	e.Rate, e.Verify, e.unverified, e.Ed25519, e.V1a = Rate{o.RateN, o.RatePer}, o.Verify, o.Unverified, o.Ed25519,
		o.V1a
	e.nameHeaders()
	return err
}

func (e *endpointRow) nameHeaders() {
	e.HeaderNames = slices.Collect(maps.Keys(e.plainHeaders))
	if e.sealedAuth != "" {
		e.HeaderNames = append(e.HeaderNames, authorization)
	}
	slices.Sort(e.HeaderNames)
}

func (e *endpointRow) values() []any {
	options := storedOptions{
		e.Schedule.Waits, e.Schedule.Jitter, e.Schedule.MaxJitter, e.Rate.N, e.Rate.Per,
		e.Verify, e.unverified, e.Ed25519, e.V1a,
	}
	return []any{
		e.ID, e.account, micros(e.Created), e.URL, toJSON(append([]string{}, e.EventTypes...)), toJSON(e.plainHeaders),
		e.sealedKeys, e.sealedAuth, e.sealedHeaders, toJSON(options), string(e.Disabled), e.Health.Failures,
		micros(e.Health.FailingSince), micros(e.pausedUntil), e.slowdowns, map[bool]int{true: 1}[e.Ordered],
		e.Description, storedMetadata(e.Metadata).text(),
	}
}

const savedValues = `($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)`

// insert fails if the id is taken.
func (e *endpointRow) insert(ctx context.Context, tx session) error {
	return tx.do(ctx, `INSERT INTO webhook_endpoints (`+savedColumns+`) VALUES `+savedValues, e.values()...)
}

// save writes all but the hold, so e must have been read under its lock.
func (e *endpointRow) save(ctx context.Context, tx session) error {
	return tx.do(ctx, `UPDATE webhook_endpoints SET (`+savedColumns+`) = `+savedValues+` WHERE id = $1`, e.values()...)
}

func (e *endpointRow) enable() {
	e.Disabled, e.Health, e.pausedUntil, e.slowdowns = "", deliver.Health{}, time.Time{}, 0
}

func (s session) loadEndpoint(ctx context.Context, account, id string) (endpointRow, error) {
	if err := checkIDs(account, id); err != nil {
		return endpointRow{}, err
	}
	return queryOne(ctx, s, scanEndpoint, selectEndpoints+`WHERE account = $1 AND id = $2`, account, id)
}

func (s session) lockEndpoint(ctx context.Context, account, id string) (endpointRow, error) {
	return queryOne(ctx, s, scanEndpoint, selectEndpoints+`WHERE account = $1 AND id = $2 {lock}`, account, id)
}

// withEndpoint runs do in a transaction that holds the lock of one of the account's endpoints.
func (o *Outbox) withEndpoint(ctx context.Context, account, id string, do func(session, *endpointRow) error) error {
	if err := checkIDs(account, id); err != nil {
		return err
	}
	return o.db.transact(ctx, func(tx session) error {
		e, err := tx.lockEndpoint(ctx, account, id)
		if err != nil {
			return err
		}
		return do(tx, &e)
	})
}

// view adds what only the keys can tell. An endpoint whose keys do not open can still be listed and repaired.
func (o *Outbox) view(e *endpointRow) Endpoint {
	view := e.Endpoint
	ring, _ := o.openKeys(e)
	if keys := ring.All(); len(keys) > 1 && keys[1].Expires.After(o.now()) {
		view.PreviousSecretExpires = keys[1].Expires.UTC()
	}
	return view
}
