package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

// A riverTable is a table of River's, and the version of River's schema that creates it. An application's own
// migration tool leaves no record that River can read, so the tables have to tell how far it went.
type riverTable struct {
	name    string
	version int
}

var riverTables = []riverTable{{"river_job", 2}, {"river_queue", 4}, {"river_notification", 7}}

func (db *database) hasRiverTable(ctx context.Context, name string) (bool, error) {
	return db.riverDriver().GetExecutor().TableExists(ctx, &riverdriver.TableExistsParams{Table: name})
}

// oldestRiver is the oldest version of River's schema that the outbox runs on. Postgres needs nothing from version 7.
var oldestRiver = map[Dialect]int{Postgres: 6, SQLite: 7}

// checkRiver looks for something that version 7 of River's schema adds or, on Postgres, that version 6 does.
func (db *database) checkRiver(ctx context.Context) error {
	found, err := db.hasRiverTable(ctx, "river_notification")
	if err == nil && !found && db.dialect == Postgres {
		found, err = db.riverDriver().GetExecutor().ColumnExists(ctx,
			&riverdriver.ColumnExistsParams{Table: "river_job", Column: "unique_states"})
	}
	switch {
	case err != nil:
		return fmt.Errorf("outbox: reading River's schema: %w", err)
	case !found:
		return fmt.Errorf("outbox: River's schema is older than its version %d; if your own tool migrates River, "+
			"apply the missing versions from `river migrate-get`, and then call Migrate", oldestRiver[db.dialect])
	}
	return nil
}

// migrateRiver guards River's migrator, which takes no lock and commits each version separately.
func (db *database) migrateRiver(ctx context.Context) error {
	migrator, err := rivermigrate.New(db.riverDriver(), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if db.dialect == Postgres {
		err = db.transact(ctx, func(tx session) error {
			// This transaction only holds the lock, so it is idle for as long as River takes.
			if err := tx.do(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
				return err
			}
			if err := tx.lock(ctx, "migrations"); err != nil {
				return err
			}
			return db.upgradeRiver(ctx, migrator)
		})
	} else {
		// SQLite has no second connection to hold a lock on. A version that another process applied first fails here
		// and rolls back, so try once more for each.
		for range len(migrator.AllVersions()) + 1 {
			if err = db.upgradeRiver(ctx, migrator); err == nil {
				break
			}
		}
	}
	if err != nil {
		return fmt.Errorf("outbox: migrating River: %w", err)
	}
	return db.checkRiver(ctx)
}

// upgradeRiver runs River's migrator, unless a table shows that another tool has applied a version that it would.
func (db *database) upgradeRiver(ctx context.Context, migrator *rivermigrate.Migrator[*sql.Tx]) error {
	// The tables are read before the record, so a version that another instance commits meanwhile is in the record.
	var applied []int
	for _, table := range riverTables {
		if found, err := db.hasRiverTable(ctx, table.name); err != nil {
			return err
		} else if found {
			applied = append(applied, table.version)
		}
	}
	unrecorded, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{DryRun: true})
	if err != nil || slices.ContainsFunc(unrecorded.Versions, func(v rivermigrate.MigrateVersion) bool {
		return slices.Contains(applied, v.Version)
	}) {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
