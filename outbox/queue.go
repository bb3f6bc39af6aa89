package outbox

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

// endpointArgs is a stored format, so its kind and fields must never change. The release before reads only the
// first field, which is enough for it to share a queue with this one.
type endpointArgs struct {
	EndpointID string   `json:"endpoint_id"`
	Others     []string `json:"others,omitempty"`
}

func (endpointArgs) Kind() string { return "stdwebhook_endpoint" }

func (db *database) queueName() string { return "stdwebhook_" + strings.TrimSuffix(db.prefix, "_") }

func (db *database) riverDriver() riverdriver.Driver[*sql.Tx] {
	if db.dialect == SQLite {
		return riversqlite.New(db.pool)
	}
	return riverdatabasesql.New(db.pool)
}

// newQueue returns a client that stays out of River's election. The outbox needs no leader, and a leader discards
// stuck jobs of kinds that it does not know, which would be those of the application's own River client.
func (g *engine) newQueue() (*river.Client[*sql.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[endpointArgs]) error {
		g.take(append([]string{job.Args.EndpointID}, job.Args.Others...))
		return nil // An endpoint that was not served is still due, so River need not retry.
	}))
	return river.NewClient(limitedDriver{g.db.riverDriver(), g.config.RescueAfter}, &river.Config{
		Logger:  g.config.Logger,
		Workers: workers,
		// A job only starts turns, but those of the release before have one endpoint each and come in numbers.
		Queues:                 map[string]river.QueueConfig{g.db.queueName(): {MaxWorkers: jobSize}},
		LeaderElectionDisabled: true,
		PollOnly:               true,
		FetchPollInterval:      g.config.PollInterval,
		FetchCooldown:          time.Millisecond,
		JobTimeout:             -1, // Each statement has its own limit.
	})
}

// A limitedDriver gives a deadline to River's fetch of jobs, which has none. On a connection that a failover has
// left silent, that would end all sending.
type limitedDriver struct {
	riverdriver.Driver[*sql.Tx]
	limit time.Duration
}

func (d limitedDriver) GetExecutor() riverdriver.Executor {
	return limitedExecutor{d.Driver.GetExecutor(), d.limit}
}

type limitedExecutor struct {
	riverdriver.Executor
	limit time.Duration
}

func (e limitedExecutor) JobGetAvailable(
	ctx context.Context, params *riverdriver.JobGetAvailableParams,
) (*riverdriver.JobGetAvailableResult, error) {
	ctx, cancel := context.WithTimeout(ctx, e.limit)
	defer cancel()
	return e.Executor.JobGetAvailable(ctx, params)
}
