// Command released is an application that the upgrade tests build inside a copy of release cd2798a. Its arguments are
// a driver, what that opens, the master secret, Config.Workers and Config.RescueAfter. It prints a line for each
// command that it reads, which is "<nil>" or an error, and ends with its input.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"

	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/outbox"
	"github.com/stdwebhook/stdwebhook/seal"
)

func main() {
	db, dialect := must(sql.Open(os.Args[1], os.Args[2])), outbox.Postgres
	if os.Args[1] != "pgx" {
		dialect = outbox.SQLite
		db.SetMaxOpenConns(1)
	}
	rescueAfter, later := must(time.ParseDuration(os.Args[5])), errors.New("this call is left for the next release")
	box := must(outbox.New(db, outbox.Config{
		Dialect: dialect, Sealer: must(seal.New([]byte(os.Args[3]))), Workers: must(strconv.Atoi(os.Args[4])),
		RescueAfter: rescueAfter, PollInterval: 20 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
		Deliver: deliver.Config{
			Guard: deliver.Guard{InsecureAllowLocal: true}, Timeout: rescueAfter / 2, UserAgent: "released",
			FinalStatuses: []int{401},
		},
		OnFailed:   func(context.Context, string, outbox.Message) error { return later },
		OnDisabled: func(context.Context, string, outbox.Endpoint) error { return later },
	}))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(run(context.Background(), db, box, strings.Fields(lines.Text())))
	}
}

func run(ctx context.Context, db *sql.DB, box *outbox.Outbox, args []string) error {
	switch args[0] {
	case "migrate":
		return box.Migrate(ctx)
	case "start":
		return box.Start(ctx)
	case "stop": // It cuts requests short, which is an error that the tests expect.
		ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		return box.Stop(ctx)
	case "add": // It takes an account, a URL, the attempts in an hour, and the wait before each retry.
		wait := must(time.ParseDuration(args[4]))
		_, _, err := box.CreateEndpoint(ctx, args[1], outbox.Settings{
			URL: args[2], Rate: outbox.Rate{N: must(strconv.Atoi(args[3])), Per: time.Hour},
			Headers:  map[string][]string{"X-Account": {args[1]}},
			Schedule: deliver.Schedule{Waits: []time.Duration{wait, wait, wait, wait, wait, wait}},
		})
		return err
	case "publish": // It takes an account and an id.
		tx := must(db.BeginTx(ctx, nil))
		event := outbox.Event{ID: args[2], Type: "invoice.paid", Body: []byte(`{"é": 1}`)}
		_, err := box.Publish(ctx, tx, args[1], event)
		return errors.Join(err, tx.Commit())
	}
	return errors.New("no such command")
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
