//go:build unix

package outbox

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkOrdered reports an ordered endpoint's rate, against that of an unordered one with one request at a time.
func BenchmarkOrdered(b *testing.B) {
	onPostgresAndSQLite(b, func(b *testing.B, from source) {
		const events = 5000
		c := noLimit
		c.PerEndpoint = 1
		r, times := newRig(b, from, c), map[bool]time.Duration{}
		for account, ordered := range map[string]bool{acme: true, rival: false} {
			to := newSink(b)
			require.NoError(b, third(r.CreateEndpoint(r.ctx, account, Settings{URL: to.url, Ordered: ordered})))
			r.publishMany(account, events, kibibyte)
			times[ordered] = timeOf(func() {
				r.start()
				to.await(b, events)
				require.NoError(b, r.stop())
			})
		}
		b.ReportMetric(events/times[true].Seconds(), "sent/s")
		b.ReportMetric(float64(times[false])/float64(times[true]), "of-unordered")
	})
}

// BenchmarkWatching reports how many times as long each call takes beside a million finished messages and 50,000 idle
// endpoints as beside none. A thousand messages are pending, for ten endpoints.
func BenchmarkWatching(b *testing.B) {
	for name, create := range map[string]func(testing.TB) source{"postgres": newPostgres, "sqlite": newModernc} {
		b.Run(name, func(b *testing.B) {
			var calls [2]map[string]func() error
			for i := range calls {
				r, url := newRig(b, create(b), Config{}), newSink(b).url
				var id string
				for range 10 {
					id, _ = r.add(Settings{URL: url})
				}
				message := r.publishMany(acme, 100, kibibyte)[0]
				if i == 1 {
					r.addIdleEndpoints(50_000)
					r.fill(id, 1_000_000, Delivered)
				}
				require.Equal(b, 1000, r.stats().Pending)
				calls[i] = map[string]func() error{
					"Stats":    func() error { return second(r.Stats(r.ctx)) },
					"Backlog":  func() error { return second(r.Backlog(r.ctx, acme, id)) },
					"Backlogs": func() error { return second(r.Backlogs(r.ctx, 50)) },
					"Find":     func() error { return second(r.Find(r.ctx, message, 50)) },
					"Event":    func() error { return second(r.Event(r.ctx, acme, message)) },
				}
			}
			for call := range calls[0] {
				b.ReportMetric(medianRatio(b, 31, calls[1][call], calls[0][call]), call)
			}
		})
	}
}

// medianRatio calls the two in turn, and returns how many times as long the first takes.
func medianRatio(b *testing.B, rounds int, call, baseline func() error) float64 {
	var times [2][]time.Duration
	for round := range 2 * rounds {
		f := []func() error{call, baseline}[round%2]
		times[round%2] = append(times[round%2], timeOf(func() { require.NoError(b, f()) }))
	}
	median := func(d []time.Duration) float64 { return float64(slices.Sorted(slices.Values(d))[len(d)/2]) }
	return median(times[0]) / median(times[1])
}

func (r *rig) addIdleEndpoints(n int) {
	r.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO webhook_endpoints (id, account, url, event_types, headers, sealed_keys, sealed_auth, off_reason,
			failures, failing_since, created_at)
		SELECT 'ep_' || i, 'idle' || i, '', '[]', 'null', '', '', '', 0, 0, i FROM n`, n)
}
