package main

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"
)

const (
	queueName     = "webhooks"
	sweepInterval = 5 * time.Minute
	troubleWait   = 5 * time.Second // after a failure of our own, such as the database's
)

// Stored jobs name these kinds and fields, so they must never change.
type (
	deliveryArgs struct {
		MessageID  string `json:"message_id"`
		EndpointID string `json:"endpoint_id"`
	}
	sweepArgs struct{}
)

func (deliveryArgs) Kind() string { return "webhook_delivery" }
func (sweepArgs) Kind() string    { return "webhook_sweep" }

func (o *Outbox) newQueue() (*river.Client[*sql.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, &deliveryWorker{outbox: o})
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error {
		err := o.sweep(ctx)
		if err != nil {
			o.config.Logger.ErrorContext(ctx, "outbox: the sweep did not finish", "error", err)
		}
		return err
	}))
	sweep := river.NewPeriodicJob(river.PeriodicInterval(sweepInterval), func() (river.JobArgs, *river.InsertOpts) {
		return sweepArgs{}, &river.InsertOpts{Queue: queueName, MaxAttempts: 1}
	}, &river.PeriodicJobOpts{RunOnStart: true})

	return river.NewClient(o.db.riverDriver(), &river.Config{
		Logger:            o.config.Logger,
		Workers:           workers,
		PeriodicJobs:      []*river.PeriodicJob{sweep},
		Queues:            map[string]river.QueueConfig{queueName: {MaxWorkers: o.config.Workers}},
		FetchPollInterval: o.config.PollInterval,
		FetchCooldown:     min(o.config.PollInterval, 10*time.Millisecond),
		// River rescues a killed process's job only once both have passed.
		JobTimeout:           (o.config.Deliver.Timeout + o.config.RescueAfter) / 2,
		RescueStuckJobsAfter: o.config.RescueAfter,
	})
}

func (o *Outbox) enqueue(ctx context.Context, tx *sql.Tx, args deliveryArgs) (job int64, err error) {
	inserted, err := o.queue.InsertTx(ctx, tx, args, &river.InsertOpts{Queue: queueName})
	if err != nil {
		return 0, err
	}
	return inserted.Job.ID, nil
}

// deliveryWorker makes every wait a snooze. River's own count of attempts then
// goes up only in a crash, and has no bearing on the message's schedule.
type deliveryWorker struct {
	river.WorkerDefaults[deliveryArgs]
	outbox *Outbox
}

func (w *deliveryWorker) Work(ctx context.Context, job *river.Job[deliveryArgs]) error {
	wait, err := w.outbox.work(ctx, job.ID, job.Args)
	if err != nil {
		w.outbox.config.Logger.ErrorContext(ctx, "outbox: a delivery is put off",
			"message", job.Args.MessageID, "endpoint", job.Args.EndpointID, "error", err)
		wait = troubleWait
	}
	if wait > 0 {
		return river.JobSnooze(wait)
	}
	return nil
}

// NextRetry is when a job runs again after a crash.
func (*deliveryWorker) NextRetry(*river.Job[deliveryArgs]) time.Time {
	return time.Now().Add(time.Second)
}
