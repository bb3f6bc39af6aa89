//go:build unix

package outbox

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"
)

// Each benchmark here sets up its own backlog, so run them with -benchtime=1x and repeat them with -count.

var (
	kibibyte = Event{Type: "invoice.paid", Body: []byte(`{"text":"` + strings.Repeat("abcdefghij", 101) + `abc"}`)}
	noLimit  = Config{Deliveries: Rate{1 << 30, time.Minute}, now: time.Now}
)

func onPostgresAndSQLite(b *testing.B, run func(*testing.B, source)) {
	b.Run("postgres", func(b *testing.B) { run(b, newPostgres(b)) })
	b.Run("sqlite", func(b *testing.B) { run(b, newModernc(b)) })
}

// A sink counts requests, and keeps nothing.
type sink struct {
	url string
	got atomic.Int64
}

func newSink(t testing.TB) *sink {
	s := &sink{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.got.Add(1)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *sink) await(t testing.TB, n int) {
	waitFor(t, "the requests", func() bool { return s.got.Load() >= int64(n) })
}

type bareArgs struct {
	Body string `json:"body"`
}

func (bareArgs) Kind() string { return "bare" }

// newBare returns a River client whose 100 workers only post. It fetches as often as River allows.
func newBare(r *rig, url string) *river.Client[*sql.Tx] {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[bareArgs]) error {
		resp, err := client.Post(url, "application/json", bytes.NewBufferString(job.Args.Body))
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}))
	bare, err := river.NewClient(r.db.riverDriver(), &river.Config{
		Logger: slog.New(slog.DiscardHandler), Workers: workers,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 100}},
		FetchCooldown: time.Millisecond, FetchPollInterval: 10 * time.Millisecond,
	})
	require.NoError(r.t, err)
	return bare
}

func (r *rig) addTo(account, url string) {
	_, _, err := r.CreateEndpoint(r.ctx, account, Settings{URL: url})
	require.NoError(r.t, err)
}

func timeOf(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// BenchmarkDrain times a backlog until it is all sent and recorded, beside the same number of bare jobs.
func BenchmarkDrain(b *testing.B) {
	for _, c := range []struct {
		name            string
		endpoints, each int
	}{{"100-endpoints", 100, 100}, {"one-endpoint", 1, 10_000}, {"trickle", 3000, 1}} {
		b.Run(c.name, func(b *testing.B) {
			onPostgresAndSQLite(b, func(b *testing.B, from source) {
				r, ours, theirs, n := newRig(b, from, noLimit), newSink(b), newSink(b), c.endpoints*c.each
				for i := range c.endpoints {
					r.addTo(fmt.Sprint("account", i), ours.url)
					r.publishMany(fmt.Sprint("account", i), c.each, kibibyte)
				}
				outbox := timeOf(func() {
					r.start()
					ours.await(b, n)
					require.NoError(b, r.stop())
				})
				require.Equal(b, n, r.inStatus(Delivered))

				bare := newBare(r, theirs.url)
				jobs := slices.Repeat([]river.InsertManyParams{{Args: bareArgs{string(kibibyte.Body)}}}, n)
				for chunk := range slices.Chunk(jobs, 1000) {
					require.NoError(b, second(bare.InsertMany(r.ctx, chunk)))
				}
				floor := timeOf(func() {
					require.NoError(b, bare.Start(r.ctx))
					theirs.await(b, n)
					require.NoError(b, bare.Stop(r.ctx))
				})
				b.ReportMetric(float64(n)/outbox.Seconds(), "sent/s")
				b.ReportMetric(float64(floor)/float64(outbox), "of-bare")
			})
		})
	}
}

// BenchmarkPublish gives each event a transaction of its own, and takes turns with inserting a bare job.
func BenchmarkPublish(b *testing.B) {
	onPostgresAndSQLite(b, func(b *testing.B, from source) {
		const rounds, each = 20, 100
		r := newRig(b, from, noLimit)
		r.addTo(acme, newSink(b).url)
		bare := newBare(r, "")
		var outbox, floor time.Duration
		for range rounds {
			outbox += timeOf(func() {
				for range each {
					r.publish(kibibyte)
				}
			})
			floor += timeOf(func() {
				for range each {
					tx, err := r.db.pool.BeginTx(r.ctx, nil)
					require.NoError(b, err)
					require.NoError(b, second(bare.InsertTx(r.ctx, tx, bareArgs{string(kibibyte.Body)}, nil)))
					require.NoError(b, tx.Commit())
				}
			})
		}
		b.ReportMetric(rounds*each/outbox.Seconds(), "events/s")
		b.ReportMetric(float64(floor)/float64(outbox), "of-bare")
	})
}

// BenchmarkFairness reports a healthy account's longest wait, from its commit to its request, over 20 events.
func BenchmarkFairness(b *testing.B) {
	for name, trouble := range map[string]func(*rig){
		"burst": func(r *rig) {
			r.addTo("busy", newSink(r.t).url)
			r.publishMany("busy", 5000, kibibyte)
		},
		"hanging": func(r *rig) {
			hanging := newReceiver(r.t)
			hanging.hang(r.t)
			for i := range 30 {
				r.addTo(fmt.Sprint("hanging", i), hanging.url)
				r.publishMany(fmt.Sprint("hanging", i), 20, kibibyte)
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			onPostgresAndSQLite(b, func(b *testing.B, from source) {
				r, healthy := newRig(b, from, noLimit), newSink(b)
				r.addTo(acme, healthy.url)
				r.start()
				trouble(r)
				var longest time.Duration
				for i := range 20 {
					r.publish(kibibyte)
					longest = max(longest, timeOf(func() { healthy.await(b, i+1) }))
				}
				b.ReportMetric(float64(longest.Milliseconds()), "longest-ms")
			})
		})
	}
}

// BenchmarkFrozenInstance stops another instance in mid-transaction, with a RescueAfter of two seconds. It reports a
// healthy account's longest wait until the frozen instance's endpoint is taken over, and when that was.
func BenchmarkFrozenInstance(b *testing.B) {
	from, own, healthy := newPostgres(b), newSink(b), newSink(b)
	c := quickRescue()
	c.PollInterval = 0
	r := newRig(b, from, c)
	r.addTo(acme, healthy.url)
	r.freezeAnInstance(from, own.url)
	var longest time.Duration
	takeover := timeOf(func() {
		r.start()
		for i := 1; own.got.Load() < 2; i++ {
			require.Less(b, i, 1000, "there was no takeover")
			r.publish(kibibyte)
			longest = max(longest, timeOf(func() { healthy.await(b, i) }))
		}
	})
	b.ReportMetric(float64(longest.Milliseconds()), "longest-ms")
	b.ReportMetric(float64(takeover.Milliseconds()), "takeover-ms")
}

// fill stores n old messages for one endpoint. The oldest hundred have failed and have a type of their own, so a
// query that walks the log has to pass all the rest.
func (r *rig) fill(endpointID string, n int, rest Status) {
	const numbers = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) `
	r.exec(numbers+`INSERT INTO webhook_events (account, id, body, created_at)
		SELECT 'acme', 'msg_' || i, CAST('{}' AS {bytes}), i FROM n`, n)
	r.exec(numbers+`INSERT INTO webhook_deliveries (account, endpoint_id, message_id, type, state, attempts, last_error,
			created_at, due_at, ended_at)
		SELECT 'acme', CAST($2 AS TEXT), 'msg_' || i, CASE WHEN i <= 100 THEN 'rare' ELSE 'usual' END,
			CASE WHEN i <= 100 THEN 'failed' ELSE CAST($3 AS TEXT) END, 1, '', i, i,
			CASE WHEN i > 100 AND $3 = 'pending' THEN 0 ELSE CAST($4 AS BIGINT) END FROM n`,
		n, endpointID, string(rest), micros(r.now()))
	r.exec(numbers+`INSERT INTO webhook_rate_uses (bucket, uses, upto, expires_at)
		SELECT 'many', 1, i, CAST($2 AS BIGINT) + i FROM n`, n, micros(r.now().Add(time.Hour)))
	if r.db.dialect == Postgres {
		r.exec(`ANALYZE`)
	}
}

// BenchmarkGrowth reports how many times as long each call takes with 200,000 rows as with 20,000.
func BenchmarkGrowth(b *testing.B) {
	for name, create := range map[string]func(testing.TB) source{"postgres": newPostgres, "sqlite": newModernc} {
		b.Run(name, func(b *testing.B) {
			var calls [2]map[string]func() error
			for i, n := range []int{20_000, 200_000} {
				r := newRig(b, create(b), Config{Resends: noLimit.Deliveries})
				id, _ := r.add(Settings{URL: "http://localhost/"})
				r.fill(id, n, Pending)
				list := func(q Query) func() error { return func() error { return second(r.Messages(r.ctx, acme, q)) } }
				calls[i] = map[string]func() error{
					"sweep":       func() error { return r.sweep(r.ctx) },
					"all":         list(Query{}),
					"by-usual":    list(Query{EndpointID: id, Type: "usual"}),
					"by-status":   list(Query{Status: Failed}),
					"by-type":     list(Query{Type: "rare"}),
					"by-endpoint": list(Query{EndpointID: "ep_other"}),
					"by-both":     list(Query{EndpointID: id, Type: "rare"}),
					"by-time":     list(Query{Until: time.UnixMicro(500)}),
					"by-id":       list(Query{MessageID: "msg_7"}),
					"recover":     func() error { return third(r.Recover(r.ctx, acme, id, time.UnixMicro(101))) },
					"rate": func() error {
						return r.db.readUsage(r.ctx, []*usage{{bucket: "many", rate: Rate{n, time.Hour}}}, r.now())
					},
				}
			}
			for call := range calls[0] {
				rounds := map[bool]int{true: 3, false: 31}[call == "sweep"]
				b.ReportMetric(medianRatio(b, rounds, calls[1][call], calls[0][call]), call)
			}
		})
	}
}
