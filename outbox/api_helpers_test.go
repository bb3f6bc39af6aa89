//go:build unix

package outbox

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/seal"
)

const rival = "rival" // This is a second account.

func steps(waits ...time.Duration) deliver.Schedule {
	return deliver.Schedule{Waits: waits, MaxJitter: -1}
}

func eventOfType(eventType string) Event { return Event{Type: eventType, Body: []byte("{}")} }

// sendOne publishes an event and makes its first attempt.
func (r *rig) sendOne(event Event) string {
	r.t.Helper()
	id := r.publish(event)
	r.drain()
	return id
}

func (r *rig) update(id string, s Settings) Endpoint {
	r.t.Helper()
	e, err := r.UpdateEndpoint(r.ctx, acme, id, s)
	require.NoError(r.t, err)
	return e
}

func (r *rig) ping(id string) Detail {
	r.t.Helper()
	d, err := r.Ping(r.ctx, acme, id)
	require.NoError(r.t, err)
	return d
}

func (r *rig) rotateSecret(id string) Rotation {
	r.t.Helper()
	rotation, err := r.RotateSecret(r.ctx, acme, id)
	require.NoError(r.t, err)
	return rotation
}

func (r *rig) storedText(query string, args ...any) []string {
	r.t.Helper()
	all, err := queryAll(r.ctx, r.db.session, scanValue[string], query, args...)
	require.NoError(r.t, err)
	return all
}

// everyRow returns each row of each table in the database as text, after the table's name.
func (r *rig) everyRow() (all []string) {
	r.t.Helper()
	tables := map[Dialect]string{
		Postgres: `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`,
		SQLite:   `SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'sqlite_sequence'`,
	}
	for _, table := range r.storedText(tables[r.db.dialect]) {
		rows, err := queryAll(r.ctx, r.db.session, func(rows *sql.Rows, text *string) error {
			names, err := rows.Columns()
			values, into := make([]sql.NullString, len(names)), make([]any, len(names))
			for i := range values {
				into[i] = &values[i]
			}
			err = errors.Join(err, rows.Scan(into...))
			*text = fmt.Sprint(table, values)
			return err
		}, `SELECT * FROM `+table)
		require.NoError(r.t, err)
		all = append(all, rows...)
	}
	return all
}

// validFor reports whether a receiver that was given key, as text, accepts the request.
func (q request) validFor(
	t testing.TB, scheme stdwebhook.Scheme, key stdwebhook.Secret, opts ...stdwebhook.VerifierOption,
) bool {
	t.Helper()
	keys, err := scheme.ParseKeys(key.Reveal())
	require.NoError(t, err)
	v, err := stdwebhook.NewVerifier(keys, append(opts, stdwebhook.WithScheme(scheme))...)
	require.NoError(t, err)
	return second(v.Verify(q.header, q.body)) == nil
}

// passChallenges makes the receiver respond to challenges with key.
func (r *receiver) passChallenges(t testing.TB, key stdwebhook.Secret, opts ...stdwebhook.VerifierOption) {
	v, err := stdwebhook.NewVerifier(key, opts...)
	require.NoError(t, err)
	r.handle(func(w http.ResponseWriter, req *http.Request) {
		if response, err := v.AnswerChallenge(req.Header.Get(stdwebhook.HeaderChallenge)); err == nil {
			w.Header().Set(stdwebhook.HeaderChallengeResponse, response)
		}
	})
}

func sealerOf(t testing.TB, current string, older ...[]byte) *seal.Sealer {
	sealer, err := seal.New([]byte(current), older...)
	require.NoError(t, err)
	return sealer
}

// rigWithInterrupt returns a rig whose next look at the clock first runs what interrupt was given. That needs
// Postgres, as SQLite's one connection is then in use.
func rigWithInterrupt(t *testing.T) (r *rig, interrupt func(func())) {
	t.Parallel()
	var pending func()
	now := time.Now()
	r = newRig(t, newPostgres(t), Config{now: func() time.Time {
		if run := pending; run != nil {
			pending = nil
			run()
		}
		return now
	}})
	return r, func(run func()) { pending = run }
}

// respondRaw writes text in place of a response, and closes the connection.
func respondRaw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
	}
}

// A logBook keeps what an outbox logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
