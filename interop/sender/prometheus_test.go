package sender

import (
	"context"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/outbox"
)

// scrape returns the gauges by the selectors that alerts.yml would use.
func scrape(box *outbox.Outbox) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(Collector{Box: box})
	values := map[string]float64{}
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += "{" + label.GetName() + `="` + label.GetValue() + `"}`
			}
			values[name] = metric.GetGauge().GetValue()
		}
	}
	return values
}

func TestTheGaugesShowWhatTheAlertsNeed(t *testing.T) {
	t.Parallel()
	a := newApp(t, openDB(t), outbox.Config{
		Deliveries: outbox.Rate{N: 1, Per: time.Hour},
		Prepare: func(_ context.Context, r *outbox.Request) error {
			return map[string]error{"broken": io.EOF}[r.Account]
		},
	})
	idle := scrape(a.Outbox)
	selectors := regexp.MustCompile(`webhook_\w+(\{.*?\})?`).FindAllString(read("alerts.yml"), -1)
	require.NotEmpty(t, selectors)
	for _, selector := range selectors {
		assert.Contains(t, idle, selector)
		assert.Zero(t, idle[selector])
	}

	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	for _, account := range []string{"busy", "broken"} {
		a.endpoint(account, url)
		a.publish(account, paid, paid)
	}
	stopped := scrape(a.Outbox)
	assert.EqualValues(t, 4, stopped["webhook_outbox_pending"])
	assert.Positive(t, stopped["webhook_outbox_lag_seconds"])
	assert.EqualValues(t, 2, stopped[`webhook_outbox_waiting_endpoints{reason="none"}`])

	a.start()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		now := scrape(a.Outbox)
		assert.EqualValues(t, 3, now["webhook_outbox_pending"])
		assert.EqualValues(t, 1, now[`webhook_outbox_waiting_endpoints{reason="sender"}`])
		assert.Positive(t, now[`webhook_outbox_oldest_seconds{reason="rate"}`])
		assert.Len(t, now, len(idle), "customers add no series")
	}, time.Minute, 20*time.Millisecond)
}

func TestTheGaugesAreAbsentWhenTheDatabaseFails(t *testing.T) {
	t.Parallel()
	db, box := newOutbox(t)
	require.NoError(t, db.Close())
	assert.Empty(t, scrape(box))
}

func TestTheAlertsFire(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	out, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "alerts_test.yml").CombinedOutput()
	assert.NoError(t, err, "%s", out)
}
