//go:build unix

package outbox

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

// awaitLogged waits until the log has text.
func (l *logBook) awaitLogged(t testing.TB, text string) {
	t.Helper()
	waitFor(t, "the log to say "+text, func() bool { return strings.Contains(l.String(), text) })
}

func TestAnEndpointWhoseResultsCannotBeStoredGetsNothingMore(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		var log logBook
		r := newRig(t, from, Config{
			Logger: log.logger(), Deliveries: noLimit.Deliveries, Deliver: deliver.Config{Timeout: patience},
		})
		stuck, healthy := newReceiver(t), newReceiver(t)
		id, _ := r.add(Settings{URL: stuck.url + "/stuck"})
		r.addTo(rival, healthy.url)
		const events = firstBatch + 20
		ids := r.publishMany(acme, events, paid)
		r.publishMany(rival, events, paid)
		allow := r.refuseWrites("INSERT ON webhook_attempts", `NEW.url LIKE '%/stuck'`)
		serveUntil := func(delivered int) {
			waitFor(t, "the deliveries", func() bool {
				r.byHand.take(r.dueNow())
				return r.inStatus(Delivered) == delivered
			})
		}
		serveUntil(events)
		log.awaitLogged(t, refusalText)
		assert.Contains(t, log.String(), "endpoint="+id)

		r.clock.advance(2 * r.config.RescueAfter) // The hold runs out, and the endpoint comes due.
		ids = append(ids, r.publish(paid))
		r.publishMany(rival, 1, paid)
		serveUntil(events + 1)
		assert.LessOrEqual(t, len(stuck.requests()), firstBatch, "only what was loaded before the failure")
		assert.Equal(t, 1, strings.Count(log.String(), "level=ERROR"), log.String())

		allow()
		serveUntil(2 * (events + 1))
		assert.ElementsMatch(t, ids, stuck.ids())
		assert.Len(t, healthy.requests(), events+1)
		assert.Equal(t, []int{2 * (events + 1)}, r.rowsIn("webhook_attempts"))
	})
}

func TestAStartedOutboxWaitsForALostGrant(t *testing.T) {
	t.Parallel()
	for _, grant := range []string{
		"INSERT ON webhook_attempts", "UPDATE ON webhook_deliveries", "UPDATE ON webhook_endpoints",
	} {
		t.Run(grant, func(t *testing.T) {
			t.Parallel()
			from, to, role := newPostgres(t), newReceiver(t), "sender_"+strings.ToLower(rand.Text())
			owner := newRig(t, from, Config{now: time.Now})
			owner.exec(`CREATE ROLE ` + role)
			owner.exec(`GRANT ALL ON ALL TABLES IN SCHEMA public TO ` + role)
			owner.exec(`GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO ` + role)
			var log logBook
			var failures atomic.Int64
			o, err := open(from.with(func(c *pgx.ConnConfig) {
				c.RuntimeParams["role"] = role
				c.Tracer = beforeStatement(func(query string) {
					if query == "rollback" {
						failures.Add(1)
					}
				})
			}), Config{
				Logger: log.logger(), PollInterval: 10 * time.Millisecond, Deliver: deliver.Config{Timeout: patience},
			})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, o.db.pool.Close()) })

			owner.add(Settings{URL: to.url})
			first := owner.publish(paid)
			release := to.hang(t)
			require.NoError(t, o.Start(t.Context()))
			defer func() { assert.NoError(t, o.Stop(t.Context())) }()
			waitFor(t, "the request", func() bool { return len(to.requests()) == 1 })
			owner.exec(`REVOKE ` + grant + ` FROM ` + role)
			release()
			log.awaitLogged(t, `nothing is sent to it for now`)
			assert.Contains(t, log.String(), "permission denied for table "+strings.Fields(grant)[2])

			later, seen := owner.publish(paid), failures.Load()
			waitFor(t, "more tries", func() bool { return failures.Load() >= seen+4 })
			assert.Equal(t, []string{first}, to.ids())
			owner.exec(`GRANT ` + grant + ` TO ` + role)
			waitFor(t, "the deliveries", func() bool { return owner.inStatus(Delivered) == 2 })
			assert.Equal(t, []string{first, later}, to.ids())
		})
	}
}

// awkwardResponses each fail an attempt.
func awkwardResponses() (all []http.HandlerFunc) {
	for _, body := range []string{
		"a\x00b", "\xff\xc3(\xed\xa0\x80", "\u2028\u2029", `\u2028 \\u2029 \u0000 \ud800 \`, "😀", "é", "日本語",
		"\uFEFF\uFFFF\u0080\x7f\x1b<&>", `'"; $1 ?1 {lock}`, strings.Repeat("😀", 5000),
	} {
		all = append(all, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = io.WriteString(w, body)
		})
	}
	for _, wait := range []string{strings.Repeat("9", 40), "-1", "Fri, 31 Dec 9999 23:59:59 GMT", "\xff😀"} {
		all = append(all, respondRaw("HTTP/1.1 429 \xff\r\nRetry-After: "+wait+"\r\n\r\n"))
	}
	return append(all, respondRaw("\x00\xff\u2028😀\r\n\r\n"), respondRaw("HTTP/1.1 999 😀\r\n\r\n\x00"),
		respondRaw("HTTP/1.1 500 x\r\n\u2028😀\x00\xff\r\n\r\n"),
		respondRaw("HTTP/1.1 302 x\r\nLocation: http://%\xff😀\r\n\r\n"))
}

func assertEveryResponseIsStored(t *testing.T, from source) *rig {
	var log logBook
	responses := awkwardResponses()
	r := newRig(t, from, Config{Logger: log.logger(), Saves: noLimit.Deliveries})
	var ids []string
	for _, respond := range responses {
		to := newReceiver(t)
		to.handle(respond)
		id, _ := r.add(Settings{URL: to.url})
		ids = append(ids, id)
	}
	message := r.publish(paid)
	r.byHand.take(r.dueNow())
	waitFor(t, "the results", func() bool {
		return r.byHand.busyWorkers() == 0 || strings.Contains(log.String(), "level=ERROR")
	})
	require.NotContains(t, log.String(), "level=ERROR")
	for i, id := range ids {
		m := r.message(id, message)
		assert.Len(t, m.Log, 1, "response %d", i)
		assert.WithinRange(t, m.NextAttempt, r.now(), r.now().Add(time.Hour), "response %d", i)
		assert.Len(t, r.ping(id).Log, 1, "response %d", i)
	}
	return r
}

func TestNoResponseKeepsItsResultFromBeingStored(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r := assertEveryResponseIsStored(t, from)
		assert.Subset(t, r.storedText(`SELECT answer FROM webhook_attempts`),
			[]string{"a\uFFFDb", "\u2028\u2029", `\u2028 \\u2029 \u0000 \ud800 \`, "😀"})
	})
}

func TestNoResponseKeepsItsResultFromBeingStoredInAnyEncoding(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"SQL_ASCII", "LATIN1", "EUC_JP"} {
		// By default the server takes the bytes to be in its own encoding. Told that they are UTF-8, it converts them.
		for _, client := range []string{encoding, "UTF8"} {
			t.Run(encoding+" from "+client, func(t *testing.T) {
				t.Parallel()
				from, name := newPostgres(t), "encoded_"+strings.ToLower(rand.Text())
				admin, err := from.open()
				require.NoError(t, err)
				_, err = admin.ExecContext(t.Context(),
					fmt.Sprintf(`CREATE DATABASE %s TEMPLATE template0 ENCODING '%s' LOCALE 'C'`, name, encoding))
				require.NoError(t, err)
				require.NoError(t, admin.Close())
				r := assertEveryResponseIsStored(t, from.with(func(c *pgx.ConnConfig) {
					c.Database, c.RuntimeParams["client_encoding"] = name, client
				}))
				assert.Equal(t, []string{encoding}, r.storedText(`SHOW server_encoding`))
			})
		}
	}
}
