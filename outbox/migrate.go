package outbox

import (
	"context"
	"database/sql"
	_ "embed" // It holds the migrations.
	"errors"
	"fmt"

	"github.com/riverqueue/river"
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

// Migrate creates or upgrades River's tables, and then the outbox's, all or none. It is the only call that needs the
// right to change the schema. Instances can call it together, and after an error, calling it again does all that is
// left. On Postgres it takes two connections.
//
// If the application made River's tables with its own migration tool, Migrate only checks that they are new enough.
//
// Before it upgrades a database that the example program of the first release wrote, stop that program.
func (o *Outbox) Migrate(ctx context.Context) error {
	if o.db.dialect == Postgres && o.db.pool.Stats().MaxOpenConnections == 1 {
		return errors.New("outbox: migrating Postgres takes two connections; raise SetMaxOpenConns")
	}
	if err := o.db.migrateRiver(ctx); err != nil {
		return err
	}
	if err := o.migrate(ctx, migrations); err != nil {
		return err
	}
	return o.sealPlainHeaders(ctx)
}

const createVersions = `CREATE TABLE IF NOT EXISTS webhook_migrations (version BIGINT NOT NULL PRIMARY KEY)`

// migrate applies the steps that the database lacks, in one transaction.
func (o *Outbox) migrate(ctx context.Context, steps []string) error {
	const hint = "if the application has a table of that name, set Config.TablePrefix"
	if o.db.dialect == SQLite { // Each of its transactions starts at this table.
		if err := o.db.do(ctx, createVersions); err != nil {
			return err
		}
	}
	return o.db.transactWith(ctx, "", func(tx session) error {
		if err := tx.lock(ctx, "migrations"); err != nil {
			return err
		}
		if err := tx.do(ctx, createVersions); err != nil {
			return err
		}
		had, err := tx.version(ctx, len(steps))
		if err != nil {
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
		if had == 1 { // In any other database, jobs with those names are the application's.
			return o.deleteVersion1Jobs(ctx, tx)
		}
		return nil
	})
}

// deleteVersion1Jobs deletes the job that each message had before there were wakeups.
func (o *Outbox) deleteVersion1Jobs(ctx context.Context, tx session) error {
	const queue, delivery, sweep, batch = "webhooks", "webhook_delivery", "webhook_sweep", 10_000
	which := river.NewJobDeleteManyParams().Queues(queue).Kinds(delivery, sweep).First(batch)
	for more := true; more; {
		deleted, err := o.jobs.JobDeleteManyTx(ctx, tx.conn.(*sql.Tx), which)
		if err != nil {
			return fmt.Errorf("outbox: deleting the first release's jobs: %w", err)
		}
		more = len(deleted.Jobs) == batch
	}
	// River's API deletes no running job, which a program that was killed leaves behind.
	return tx.do(ctx, `DELETE FROM river_job WHERE state = 'running' AND queue = $1 AND kind IN ($2, $3)`,
		queue, delivery, sweep)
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
	return db.checkRiver(ctx)
}
