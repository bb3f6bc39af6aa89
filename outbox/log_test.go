//go:build unix

package outbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/deliver"
)

func TestAMessageShowsItsAttempts(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		to.handle(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no\x00\xff", http.StatusTeapot) })
		id, _ := r.add(Settings{URL: to.url})
		message := r.sendOne(paid)
		m := r.message(id, message)
		require.Len(t, m.Log, 1)
		a := m.Log[0]
		assert.Contains(t, a.Error, "418")
		assert.Regexp(t, "^no", a.Response)
		assert.Positive(t, a.Duration)
		assert.Equal(t, Detail{
			Message: Message{
				ID: message, EndpointID: id, Type: paid.Type, Status: Pending, Attempts: 1, LastCode: CodeHTTPStatus,
				LastError: a.Error, Published: r.now(), NextAttempt: r.now().Add(5 * time.Second), Cursor: m.Cursor,
				Account: acme, due: m.due,
			},
			Body: paid.Body,
			Log: []Attempt{{
				Started: r.now(), Duration: a.Duration, URL: to.url, Outcome: deliver.Retry, Status: http.StatusTeapot,
				Response: a.Response, Code: CodeHTTPStatus, Error: a.Error,
			}},
		}, m)
	})
}

func TestEveryFilterPagesThroughEqualTimes(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, good, bad := newRig(t, from, Config{}), newReceiver(t), newReceiver(t)
		bad.respond(http.StatusInternalServerError)
		a, _ := r.add(Settings{URL: good.url})
		b, _ := r.add(Settings{URL: bad.url})
		c, _ := r.add(Settings{URL: good.url})
		require.NoError(t, r.Disable(r.ctx, acme, c))
		var all []Message
		var times []time.Time
		for range 3 {
			r.clock.advance(time.Microsecond)
			times = append(times, r.now())
			for _, eventType := range []string{"x", "y", "x"} {
				id := r.sendOne(eventOfType(eventType))
				all = append(all, r.message(a, id).Message, r.message(b, id).Message, r.message(c, id).Message)
			}
		}
		slices.SortFunc(all, func(m, n Message) int { return cmp.Compare(n.Cursor.seq, m.Cursor.seq) })

		for _, q := range []Query{
			{}, {EndpointID: a}, {Type: "x"}, {EndpointID: b, Type: "y"}, {Status: Pending},
			{Status: Failed, Type: "x"},
			{Since: times[1]}, {Until: times[2]}, {Since: times[1], Until: times[2], Type: "x"},
			{MessageID: all[4].ID}, {MessageID: " " + all[4].ID + "\n", EndpointID: a + " "},
		} {
			is := func(filter, value string) bool { return filter == "" || strings.TrimSpace(filter) == value }
			want := slices.DeleteFunc(slices.Clone(all), func(m Message) bool {
				return !is(q.MessageID, m.ID) || !is(q.EndpointID, m.EndpointID) || !is(q.Type, m.Type) ||
					!is(string(q.Status), string(m.Status)) || m.Published.Before(q.Since) ||
					!q.Until.IsZero() && !m.Published.Before(q.Until)
			})
			require.NotEmpty(t, want)
			q.Limit = 2
			for _, wantPage := range append(slices.Collect(slices.Chunk(want, q.Limit)), nil) {
				page, err := r.Messages(r.ctx, acme, q)
				require.NoError(t, err)
				require.Equal(t, wantPage, page, "%+v", q)
				if len(page) > 0 {
					require.NoError(t, json.Unmarshal([]byte(toJSON(page[len(page)-1].Cursor)), &q.Before))
				}
			}
		}
		for _, q := range []Query{{Limit: -1}, {Limit: 501}, {Status: "parked"}, {Type: "\x00"}, {Type: "x.*"}} {
			assert.ErrorIs(t, second(r.Messages(r.ctx, acme, q)), ErrInvalid)
		}
		assert.ErrorIs(t, new(Cursor).UnmarshalText([]byte("12")), ErrInvalid)
	})
}

func TestTheLogIsKeptForTheRetention(t *testing.T) {
	onEach(t, func(t *testing.T, from source) {
		r, to := newRig(t, from, Config{}), newReceiver(t)
		id, _ := r.add(Settings{URL: to.url})
		old := r.sendOne(paid)
		require.NoError(t, r.Disable(r.ctx, acme, id))
		r.publishMany(acme, sweepBatch+1, paid)
		require.NoError(t, r.Enable(r.ctx, acme, id))
		unsent := r.publish(paid)

		r.clock.advance(30*24*time.Hour - time.Microsecond)
		require.NoError(t, r.sweep(r.ctx))
		assert.Len(t, r.message(id, old).Log, 1)
		r.clock.advance(time.Microsecond)
		r.rotateSecret(id)
		require.NoError(t, r.sweep(r.ctx))
		for table, want := range map[string]int{"events": 1, "deliveries": 1, "attempts": 0, "rate_uses": 1} {
			assert.Equal(t, want, r.count(`SELECT COUNT(*) FROM webhook_`+table), table)
		}
		r.drain()
		r.sendOne(Event{ID: old, Type: paid.Type, Body: paid.Body})
		assert.Equal(t, []string{old, unsent, old}, to.ids(), "an id is free again after that")
	})
}
