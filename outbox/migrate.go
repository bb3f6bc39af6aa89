package outbox

import (
	"context"
	_ "embed" // It holds the migrations.
	"errors"
	"fmt"
	"log/slog"

	"github.com/riverqueue/river/rivermigrate"
)

var (
	//go:embed migrations/001.sql
	migration1 string
	//go:embed migrations/002.sql
	migration2 string
	//go:embed migrations/003.sql
	migration3 string

	// migrations holds version n at index n-1. A released one never changes.
	migrations = []string{migration1, migration2, migration3}
)

// ErrNewerSchema means a later release has migrated the database.
var ErrNewerSchema = errors.New("outbox: the database's schema is newer than this code")

// Migrate creates or upgrades the outbox's tables, all or none, and then River's. It is the only call that needs
// the right to change the schema. It is safe to repeat, and instances can call it together. On Postgres it takes
// two connections.
//
// Before it upgrades a database that the example program of the first release wrote, stop that program.
func (o *Outbox) Migrate(ctx context.Context) error {
	if o.db.dialect == Postgres && o.db.pool.Stats().MaxOpenConnections == 1 {
		return errors.New("outbox: migrating Postgres takes two connections; raise SetMaxOpenConns")
	}
	had, err := o.db.migrate(ctx, migrations)
	if err != nil {
		return err
	}
	if err := o.db.migrateRiver(ctx); err != nil {
		return err
	}
	if had == 1 {
		// Version 1 had a job for each message, and wakeups have replaced them. In any other database, jobs with
		// these names are the application's.
		err := o.db.do(ctx, `DELETE FROM river_job WHERE queue = 'webhooks' AND kind IN ($1, $2)`,
			"webhook_delivery", "webhook_sweep")
		if err != nil {
			return err
		}
	}
	return o.sealPlainHeaders(ctx)
}

const createVersions = `CREATE TABLE IF NOT EXISTS webhook_migrations (version BIGINT NOT NULL PRIMARY KEY)`

// migrate returns the version that the database had before.
func (db *database) migrate(ctx context.Context, steps []string) (had int, err error) {
	const hint = "if the application has a table of that name, set Config.TablePrefix"
	if db.dialect == SQLite { // Each of its transactions starts at this table.
		if err := db.do(ctx, createVersions); err != nil {
			return 0, err
		}
	}
	err = db.transactWith(ctx, "", func(tx session) (err error) {
		if err := tx.lock(ctx, "migrations"); err != nil {
			return err
		}
		if err := tx.do(ctx, createVersions); err != nil {
			return err
		}
		if had, err = tx.version(ctx, len(steps)); err != nil {
			return err
		}
		for version := had + 1; version <= len(steps); version++ {
			err := tx.do(ctx, steps[version-1])
			if err != nil && version == 1 {
				return fmt.Errorf("outbox: creating the tables: %w; %s", err, hint)
			} else if err != nil {
				return fmt.Errorf("outbox: migration %d: %w", version, err)
			}
			if err := tx.do(ctx, `INSERT INTO webhook_migrations (version) VALUES ($1)`, version); err != nil {
				return err
			}
		}
		return nil
	})
	return had, err
}

func (s session) version(ctx context.Context, known int) (int, error) {
	have, err := queryOne(ctx, s, scanValue[int], `SELECT COALESCE(MAX(version), 0) FROM webhook_migrations`)
	if err == nil && have > known {
		err = fmt.Errorf("%w: it is at version %d, and the code knows %d", ErrNewerSchema, have, known)
	}
	return have, err
}

func (db *database) checkVersion(ctx context.Context) error {
	switch have, err := db.version(ctx, len(migrations)); {
	case errors.Is(err, ErrNewerSchema):
		return err
	case err != nil:
		return fmt.Errorf("outbox: reading the schema's version: %w; if the database is new, call Migrate first", err)
	case have < len(migrations):
		return fmt.Errorf("outbox: the schema is at version %d of %d; call Migrate first", have, len(migrations))
	}
	return nil
}

// migrateRiver guards River's migrator, which takes no lock and commits each version separately.
func (db *database) migrateRiver(ctx context.Context) error {
	migrator, err := rivermigrate.New(db.riverDriver(), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	up := func() error {
		if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
			return fmt.Errorf("outbox: migrating River: %w", err)
		}
		return nil
	}
	if db.dialect == Postgres {
		return db.transact(ctx, func(tx session) error {
			// This transaction only holds the lock, so it is idle for as long as River takes.
			if err := tx.do(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
				return err
			}
			if err := tx.lock(ctx, "migrations"); err != nil {
				return err
			}
			return up()
		})
	}
	// SQLite has no second connection to hold a lock on. A version that another process applied first fails here
	// and rolls back, so try once more for each.
	for range migrator.AllVersions() {
		if up() == nil {
			return nil
		}
	}
	return up()
}
