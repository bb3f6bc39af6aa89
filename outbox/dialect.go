package outbox

import (
	"context"
	"errors"
	"regexp"
	"strings"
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
		"{texts}", "jsonb_array_elements_text", "{json}", "jsonb", "{greatest}", "GREATEST", "{rowid}", "ctid",
		"{now}", "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)",
		"{in list}", "= ANY(ARRAY", "{end list}", ")", // Unlike IN, this is planned as lookups by key.
		"{key}", "e.key", "{count}", "CAST(e.value AS BIGINT)",
	},
	SQLite: {
		"{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "{bytes}", "BLOB", "{tab}", "char(9)",
		"{lock}", "", "{lock or skip}", "", "{lock or fail}", "",
		"{texts}", "json_each", "{json}", "TEXT", "{greatest}", "max", "{rowid}", "rowid",
		"{now}", "CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)",
		"{in list}", "IN ", "{end list}", "",
		"{key}", "?2", "{count}", "?3", "$", "?",
	},
}

var (
	// tableMacro matches "{table $1 c: a TEXT, b BIGINT}", which is the table c of a JSON array of objects. A
	// missing field is zero, so that it costs nothing to write and to parse.
	tableMacro  = regexp.MustCompile(`\{table (\$\d+) (\w+): ([^}]+)\}`)
	tableColumn = regexp.MustCompile(`(\w+) (\w+)`)
	zeros       = strings.NewReplacer("{zero TEXT}", "''", "{zero BIGINT}", "0")
	// isMacro matches "{is x}", which is "= x" in a form that Postgres can join only by looking x up in an index.
	isMacro = regexp.MustCompile(`\{is ([\w.]+)\}`)
)

// expand writes out the placeholders that take arguments.
func (d Dialect) expand(query string) string {
	query = tableMacro.ReplaceAllStringFunc(query, func(macro string) string {
		parts := tableMacro.FindStringSubmatch(macro)
		value, rows := `CAST(value->>'$1' AS $2)`, `json_each(`+parts[1]+`)`
		if d == Postgres {
			value, rows = `$1`, `jsonb_to_recordset(CAST(`+parts[1]+` AS jsonb)) AS j(`+parts[3]+`)`
		}
		columns := tableColumn.ReplaceAllString(parts[3], `COALESCE(`+value+`, {zero $2}) AS $1`)
		return `(SELECT ` + zeros.Replace(columns) + ` FROM ` + rows + `) ` + parts[2]
	})
	return isMacro.ReplaceAllString(query, map[Dialect]string{Postgres: `= ANY(ARRAY[$1])`, SQLite: `= $1`}[d])
}

// queryEach runs a query for each {key} and {count} in counts, with shared as $1. Postgres runs them all in one
// statement. SQLite cannot, but has no round trips to save.
func queryEach[T any](
	ctx context.Context, s session, scan scanner[T], query, shared string, counts map[string]int,
) (all []T, err error) {
	if s.db.dialect == Postgres && len(counts) > 0 {
		return queryAll(ctx, s, scan,
			`SELECT found.* FROM jsonb_each_text(CAST($2 AS jsonb)) e, LATERAL (`+query+`) found`,
			shared, toJSON(counts))
	}
	for key, count := range counts {
		found, err := queryAll(ctx, s, scan, query, shared, key, count)
		if all = append(all, found...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

const (
	// planSettings are for Postgres, which keeps a plan until its tables are next analysed. One that it made while they
	// were small would read or sort a whole backlog for each message. Every statement has an index, so those plans
	// are ruled out, and so is the compiling that their high estimates would set off.
	planSettings = `, set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`
	// checkpointSettings also spare the planning of statements that run all the time. A checkpoint that finds a lock
	// taken soon gives its connection to another, and is tried later.
	checkpointSettings = planSettings + `, set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('lock_timeout', '50ms', true)`
)

func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// isLocked reports whether a statement gave up on a lock that another transaction holds. Where the database's default
// isolation is stricter than read committed, having waited for one is a serialization failure.
func isLocked(err error) bool {
	return sqlState(err) == "55P03" || sqlState(err) == "40001" || errors.Is(err, errEndpointLocked)
}

// isEncodingError reports whether Postgres refused a value, as it does text that its encoding cannot hold.
func isEncodingError(err error) bool { return strings.HasPrefix(sqlState(err), "22") }
