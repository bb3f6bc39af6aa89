package sender

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stdwebhook/stdwebhook/outbox"
)

var (
	pendingGauge = prometheus.NewDesc("webhook_outbox_pending",
		"Messages that are neither delivered nor failed.", nil, nil)
	lagGauge = prometheus.NewDesc("webhook_outbox_lag_seconds",
		"The longest that an endpoint has been ready to send and not served.", nil, nil)
	waitingGauge = prometheus.NewDesc("webhook_outbox_waiting_endpoints",
		"Endpoints with pending messages, by why they wait.", []string{"reason"}, nil)
	oldestGauge = prometheus.NewDesc("webhook_outbox_oldest_seconds",
		"The age of the oldest pending message, by why its endpoint waits.", []string{"reason"}, nil)
)

// A Collector reads the outbox's gauges at each scrape. Every instance reports the same values, so take their max.
// No label names an account or an endpoint; when an alert fires, ask Backlogs.
type Collector struct{ Box *outbox.Outbox }

// Describe implements [prometheus.Collector].
func (Collector) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{pendingGauge, lagGauge, waitingGauge, oldestGauge} {
		out <- gauge
	}
}

// Collect implements [prometheus.Collector]. If the database fails it reports nothing, which alerts.yml notices, and
// the application's other metrics are still served.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	stats, errStats := c.Box.Stats(ctx)
	backlogs, errBacklogs := c.Box.Backlogs(ctx, 10_000) // Only the oldest 10,000 endpoints are counted.
	if err := errors.Join(errStats, errBacklogs); err != nil {
		slog.Error("reading the outbox's gauges", "error", err)
		return
	}
	out <- prometheus.MustNewConstMetric(pendingGauge, prometheus.GaugeValue, float64(stats.Pending))
	out <- prometheus.MustNewConstMetric(lagGauge, prometheus.GaugeValue, stats.Lag.Seconds())

	waiting := map[outbox.WaitReason]float64{
		"": 0, outbox.WaitRate: 0, outbox.WaitSlowed: 0, outbox.WaitRetry: 0, outbox.WaitSender: 0,
	}
	oldest := map[outbox.WaitReason]float64{}
	for _, b := range backlogs {
		waiting[b.Reason]++
		oldest[b.Reason] = max(oldest[b.Reason], time.Since(b.Oldest).Seconds())
	}
	for reason, count := range waiting {
		label := cmp.Or(string(reason), "none")
		out <- prometheus.MustNewConstMetric(waitingGauge, prometheus.GaugeValue, count, label)
		out <- prometheus.MustNewConstMetric(oldestGauge, prometheus.GaugeValue, oldest[reason], label)
	}
}
