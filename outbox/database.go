package outbox

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// database holds what differs between dialects and table prefixes.
type database struct {
	session
	pool    *sql.DB
	dialect Dialect
	prefix  string
	// patience is how long a transaction of ours may be idle before Postgres ends it.
	patience time.Duration
	replacer *strings.Replacer
	spelled  sync.Map
}

func newDatabase(pool *sql.DB, c Config) *database {
	db := &database{pool: pool, dialect: c.Dialect, prefix: c.TablePrefix, patience: c.RescueAfter}
	db.replacer = strings.NewReplacer(append([]string{defaultPrefix, c.TablePrefix}, spellings[c.Dialect]...)...)
	db.session = session{db, pool}
	return db
}

// spell returns a query for this database. Queries hold no user text, so there are few of them.
func (db *database) spell(query string) string {
	spelled, found := db.spelled.Load(query)
	if !found {
		spelled, _ = db.spelled.LoadOrStore(query, db.replacer.Replace(db.dialect.expand(query)))
	}
	return spelled.(string)
}

// transact runs do in a transaction, and commits unless do fails. SQLite may have one connection, so do must not
// use the pool or wait for the network.
func (db *database) transact(ctx context.Context, do func(session) error) error {
	return db.transactWith(ctx, planSettings, do)
}

// transactWith is transact with other settings for Postgres, as calls of set_config that each follow a comma.
func (db *database) transactWith(ctx context.Context, settings string, do func(session) error) error {
	_, err := limited(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, db.runTransaction(ctx, settings, do)
	})
	return err
}

func (db *database) runTransaction(ctx context.Context, settings string, do func(session) error) error {
	var options sql.TxOptions
	if db.dialect == Postgres {
		options.Isolation = sql.LevelReadCommitted // A stricter level would read from before a lock was taken.
	}
	tx, err := db.pool.BeginTx(ctx, &options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	s := session{db, tx}
	if db.dialect == Postgres {
		// Without the timeout, an instance that is frozen in a transaction would keep its locks for ever.
		_, err = s.exec(ctx, `SELECT set_config('idle_in_transaction_session_timeout', $1, true)`+settings,
			strconv.FormatInt(db.patience.Milliseconds(), 10))
	} else {
		// A transaction that starts with a write waits for another process, where one that has read would fail.
		_, err = s.exec(ctx, `DELETE FROM webhook_migrations WHERE version < 0`)
	}
	if err != nil {
		return err
	}
	if err := do(s); err != nil {
		return err
	}
	return tx.Commit()
}

type statementLimitKey struct{}

// withStatementLimit gives each statement and each transaction under ctx a deadline of its own. Background work has
// no other, and would wait for ever on a connection that has gone silent.
func withStatementLimit(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, statementLimitKey{}, limit)
}

// limited runs one call to the database within ctx's statement limit, if it has one.
func limited[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	if limit, ok := ctx.Value(statementLimitKey{}).(time.Duration); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	return call(ctx)
}

// A session is the pool or a transaction. It spells each query for its database.
type session struct {
	db   *database
	conn interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (s session) exec(ctx context.Context, query string, args ...any) (rows int64, err error) {
	result, err := limited(ctx, func(ctx context.Context) (sql.Result, error) {
		return s.conn.ExecContext(ctx, s.db.spell(query), args...)
	})
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// do is exec for a statement whose count of rows does not matter.
func (s session) do(ctx context.Context, query string, args ...any) error {
	_, err := s.exec(ctx, query, args...)
	return err
}

// lock holds name against every instance until the transaction ends. Take an endpoint's row before any name.
func (s session) lock(ctx context.Context, name string) error {
	if s.db.dialect == SQLite {
		return nil
	}
	return s.do(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, "outbox "+name)
}

type scanner[T any] func(*sql.Rows, *T) error

// queryAll reads every row before it returns, which frees the connection.
func queryAll[T any](ctx context.Context, s session, scan scanner[T], query string, args ...any) ([]T, error) {
	return limited(ctx, func(ctx context.Context) (all []T, err error) {
		rows, err := s.conn.QueryContext(ctx, s.db.spell(query), args...)
		if err != nil {
			return nil, err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			all = append(all, *new(T))
			if err := scan(rows, &all[len(all)-1]); err != nil {
				return nil, err
			}
		}
		return all, rows.Err()
	})
}

// queryByIndex is queryAll for a query of a large table, which Postgres must not plan as a scan of it.
func queryByIndex[T any](
	ctx context.Context, db *database, scan scanner[T], query string, args ...any,
) (all []T, err error) {
	if db.dialect == SQLite { // A transaction would take the write lock.
		return queryAll(ctx, db.session, scan, query, args...)
	}
	err = db.transact(ctx, func(tx session) (err error) {
		all, err = queryAll(ctx, tx, scan, query, args...)
		return err
	})
	return all, err
}

// queryOne returns the first row, or ErrNotFound.
func queryOne[T any](ctx context.Context, s session, scan scanner[T], query string, args ...any) (first T, err error) {
	all, err := queryAll(ctx, s, scan, query, args...)
	switch {
	case err != nil:
		return first, err
	case len(all) == 0:
		return first, ErrNotFound
	}
	return all[0], nil
}

func scanValue[T any](rows *sql.Rows, v *T) error { return rows.Scan(v) }

// toJSON is for the package's own types of strings and numbers, which always encode.
func toJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	if !bytes.Contains(data, []byte(`\u202`)) {
		return string(data)
	}
	return unescapeSeparators.Replace(string(data))
}

// unescapeSeparators undoes the only escapes of valid text beyond ASCII that package json writes. A SQL_ASCII database
// refuses those, but stores the characters themselves.
var unescapeSeparators = strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")

// micros is a time as it is stored, with 0 for the zero time.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// storedTime scans what micros wrote, and takes NULL for the zero time too.
type storedTime time.Time

func (t *storedTime) Scan(value any) error {
	n, ok := value.(int64)
	if !ok && value != nil {
		return fmt.Errorf("outbox: a stored time is a %T", value)
	}
	*t = storedTime{}
	if n != 0 {
		*t = storedTime(time.UnixMicro(n).UTC())
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
