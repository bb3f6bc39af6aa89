package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Dialect names the kind of database behind a *sql.DB.
type Dialect string

// The databases that an outbox runs on.
const (
	Postgres Dialect = "postgres"
	SQLite   Dialect = "sqlite"
)

// spellings has each dialect's words for the placeholders in braces that queries use. SQLite has one writer, so it
// needs no row locks. It gets ?N for $N because mattn's driver numbers $N by first appearance.
var spellings = map[Dialect][]string{
	Postgres: {
		"{serial}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "{bytes}", "BYTEA", "{tab}", "chr(9)",
		"{lock}", "FOR UPDATE", "{lock or skip}", "FOR UPDATE SKIP LOCKED", "{lock or fail}", "FOR UPDATE NOWAIT",
		"{rows}", "jsonb_array_elements", "{texts}", "jsonb_array_elements_text", "{json}", "jsonb",
		"{in list}", "= ANY(ARRAY", "{end list}", ")", // Unlike IN, this is planned as lookups by key.
	},
	SQLite: {
		"{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "{bytes}", "BLOB", "{tab}", "char(9)",
		"{lock}", "", "{lock or skip}", "", "{lock or fail}", "",
		"{rows}", "json_each", "{texts}", "json_each", "{json}", "TEXT",
		"{in list}", "IN ", "{end list}", "", "$", "?",
	},
}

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
		spelled, _ = db.spelled.LoadOrStore(query, db.replacer.Replace(query))
	}
	return spelled.(string)
}

// transact runs do in a transaction, and commits unless do fails. SQLite may have one connection, so do must not
// use the pool or wait for the network.
func (db *database) transact(ctx context.Context, do func(session) error) error {
	return db.transactWith(ctx, "", do)
}

// transactWith is transact with further settings for Postgres, as calls of set_config that each follow a comma.
func (db *database) transactWith(ctx context.Context, settings string, do func(session) error) error {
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

// isLocked reports whether Postgres gave up on a lock that another transaction holds.
func isLocked(err error) bool {
	var coded interface{ SQLState() string }
	return errors.As(err, &coded) && coded.SQLState() == "55P03"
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
	result, err := s.conn.ExecContext(ctx, s.db.spell(query), args...)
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
func queryAll[T any](ctx context.Context, s session, scan scanner[T], query string, args ...any) (all []T, err error) {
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
	return string(data)
}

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
