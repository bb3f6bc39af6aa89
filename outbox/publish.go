package outbox

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// An Event is something to tell an account's endpoints.
type Event struct {
	// ID is the message id that receivers see, and is made for you if it is empty. Publishing an id again for the
	// same account changes nothing, for as long as the first event is kept. It is up to 255 visible ASCII
	// characters, within the rules of [stdwebhook.Signer.Sign].
	ID string
	// Type is for filters and the log. Receivers see only Body.
	Type string
	// Body is sent byte for byte. It must be JSON in UTF-8, unless Config.Deliver.ContentType names another type.
	Body []byte
	// Metadata is stored and never sent, and reaches Config.Prepare, so it suits a trace's context. It holds up to 50
	// keys of up to 255 bytes, and 16 KiB of keys and values in all.
	Metadata map[string]string
}

// NewEvent returns an event with the body that Standard Webhooks recommends: {"type", "timestamp", "data"}.
func NewEvent[T any](eventType string, at time.Time, data T) (Event, error) {
	body, err := json.Marshal(struct {
		Type      string    `json:"type"`
		Timestamp time.Time `json:"timestamp"`
		Data      T         `json:"data"`
	}{eventType, at.UTC(), data})
	if err != nil {
		return Event{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return Event{Type: eventType, Body: body}, nil
}

// Publish stores an event in tx, with a message for each of the account's endpoints that wants it, and returns
// the message id. Nothing is sent unless tx commits. An event that has no ID and that no endpoint wants is not
// stored.
//
// After [ErrInvalid] or [deliver.ErrBodyTooLarge], tx is untouched; after any other error, roll it back. Publish
// takes no lock that a worker needs, so a long transaction holds up nothing but its own events.
func (o *Outbox) Publish(ctx context.Context, tx *sql.Tx, account string, event Event) (string, error) {
	if tx == nil {
		return "", invalid("the transaction is nil")
	}
	id, args, err := o.publishArgs(account, event)
	if err != nil {
		return "", err
	}
	s := session{o.db, tx}
	if o.db.dialect == Postgres {
		err = s.do(ctx, publishAtOnce, args...)
	} else {
		err = publishInSteps(ctx, s, args)
	}
	if err != nil {
		return "", fmt.Errorf("outbox: storing the event: %w", err)
	}
	return id, nil
}

// PublishPgx is [Outbox.Publish] for a transaction of pgx, on the outbox's own database. The *sql.DB for [New] can
// come from the same pool, through stdlib.OpenDBFromPool.
func (o *Outbox) PublishPgx(ctx context.Context, tx pgx.Tx, account string, event Event) (string, error) {
	if o.db.dialect != Postgres {
		return "", errors.New("outbox: PublishPgx needs Config.Dialect to be Postgres")
	}
	if tx == nil {
		return "", invalid("the transaction is nil")
	}
	id, args, err := o.publishArgs(account, event)
	if err != nil {
		return "", err
	}
	if _, err := tx.Exec(ctx, o.db.spell(publishAtOnce), args...); err != nil {
		return "", fmt.Errorf("outbox: storing the event: %w", err)
	}
	return id, nil
}

// publishArgs checks an event, and returns its id and the arguments of the statements that store it.
func (o *Outbox) publishArgs(account string, event Event) (id string, args []any, err error) {
	keep := event.ID != ""
	if !keep {
		event.ID = o.config.NewMessageID()
	}
	if err := errors.Join(checkAccount(account), o.checkEvent(event)); err != nil {
		return "", nil, err
	}
	metadata := storedMetadata(event.Metadata).text()
	return event.ID, []any{
		account, event.Type, micros(o.now()), event.ID, len(event.Body) + len(metadata), event.Body, keep, metadata,
	}, nil
}

func (o *Outbox) checkEvent(event Event) error {
	mediaType, _, _ := mime.ParseMediaType(o.config.Deliver.ContentType)
	isJSON := o.config.Deliver.ContentType == "" || mediaType == "application/json" ||
		strings.HasSuffix(mediaType, "+json")
	switch limit := o.config.Deliver.MaxBody; {
	case len(event.Body) > limit:
		return fmt.Errorf("%w: it has %d bytes, and Config.Deliver.MaxBody is %d",
			deliver.ErrBodyTooLarge, len(event.Body), limit)
	case len(event.Body) == 0:
		return invalid("the body is empty")
	case isJSON && !utf8.Valid(event.Body):
		return invalid("the body is not UTF-8, which JSON must be")
	case isJSON && bytes.HasPrefix(event.Body, []byte("\uFEFF")):
		return invalid("the body starts with a byte order mark, which JSON must not")
	case isJSON && !json.Valid(event.Body):
		return invalid("the body is not JSON")
	}
	if err := checkText("the event's id", event.ID, maxNameBytes); err != nil {
		return err
	}
	// An id that the scheme refuses would fail every attempt.
	if err := o.checker.Sign(http.Header{}, event.ID, nil); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return cmp.Or(checkText("the event type", event.Type, maxNameBytes), checkMetadata(event.Metadata))
}

// The arguments are the account, type, time, id, size and body, whether to keep an event that nobody wants, and the
// metadata. The size is what a sender must hold in memory, so it counts the metadata too.
//
// Each message commits together with a wakeup for its endpoint; engine.go says why none is then missed.
const (
	selectWanted = `
		SELECT id, off_reason <> '' AS disabled FROM webhook_endpoints
		WHERE account = $1 AND (event_types = '[]' OR EXISTS (
			SELECT 1 FROM {texts}(CAST(event_types AS {json})) f
			WHERE f.value IN (CAST($2 AS TEXT), '*')
				OR f.value LIKE '%.*' AND substr($2, 1, length(f.value) - 1) || '*' = f.value))`
	insertEvent = `
		INSERT INTO webhook_events (account, id, type, body, metadata, created_at)
		SELECT $1, CAST($4 AS TEXT), $2, CAST($6 AS {bytes}), CAST($8 AS TEXT), CAST($3 AS BIGINT)
		WHERE $7 OR EXISTS (SELECT 1 FROM wanted) ON CONFLICT DO NOTHING`
	insertMessages = `
		INSERT INTO webhook_deliveries (account, type, created_at, message_id, size, endpoint_id, attempts, due_at,
			state, ended_at, error_code, last_error)
		SELECT $1, $2, $3, $4, CAST($5 AS BIGINT), id, 0, $3,
			CASE WHEN disabled THEN 'failed' ELSE 'pending' END, CASE WHEN disabled THEN CAST($3 AS BIGINT) ELSE 0 END,
			CASE WHEN disabled THEN '` + string(CodeEndpointDisabled) + `' ELSE '' END,
			CASE WHEN disabled THEN '` + endpointDisabled + `' ELSE '' END
		FROM wanted`
	insertWakeups = `INSERT INTO webhook_wakeups (endpoint_id, due_at) SELECT id, $3 FROM wanted WHERE NOT disabled`

	withWanted = `WITH wanted AS (` + selectWanted + `) `
	ifNew      = ` EXISTS (SELECT 1 FROM event)`
	// publishAtOnce lets Postgres do it all in one round trip.
	publishAtOnce = withWanted + `, event AS (` + insertEvent + ` RETURNING 1),
		messages AS (` + insertMessages + ` WHERE` + ifNew + `) ` + insertWakeups + ` AND` + ifNew
)

func publishInSteps(ctx context.Context, tx session, args []any) error {
	if stored, err := tx.exec(ctx, withWanted+insertEvent, args...); err != nil || stored == 0 {
		return err
	}
	if err := tx.do(ctx, withWanted+insertMessages, args[:5]...); err != nil {
		return err
	}
	return tx.do(ctx, withWanted+insertWakeups, args[:3]...)
}
