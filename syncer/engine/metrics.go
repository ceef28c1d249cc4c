package engine

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	queueDepth = prometheus.NewDesc("nested_sync_queue_depth", "Objects that wait for their turn to be synced.", []string{"tenant"}, nil)

	latencyOptions = prometheus.HistogramOpts{
		Name: "nested_sync_latency_seconds", Help: "Time from a change until it is synced; for a new pod, until it is scheduled too.",
		Buckets: []float64{0.025, 0.1, 0.5, 2, 10, 60},
	}
	errorOptions = prometheus.CounterOpts{Name: "nested_sync_errors_total", Help: "Syncs that failed, other than by a race or a refusal."}
)

// Metrics collects the metrics of an engine's tenants. A tenant's series end when it is disconnected.
type Metrics struct{ Engine *Engine }

// Describe implements prometheus.Collector.
func (Metrics) Describe(out chan<- *prometheus.Desc) {
	sample := newTenantMetrics("")
	sample.latency.Describe(out)
	sample.errors.Describe(out)
	out <- queueDepth
}

// Collect implements prometheus.Collector.
func (m Metrics) Collect(out chan<- prometheus.Metric) {
	for _, t := range m.Engine.Tenants() {
		depth := 0
		for _, s := range t.sessions.Synced() {
			depth += s.depth()
		}
		out <- prometheus.MustNewConstMetric(queueDepth, prometheus.GaugeValue, float64(depth), t.metrics.label)
		t.metrics.latency.Collect(out)
		t.metrics.errors.Collect(out)
	}
}

type tenantMetrics struct {
	// label is the NAMESPACE/NAME of the NestedCluster.
	label          string
	latency        *prometheus.HistogramVec
	errors         *prometheus.CounterVec
	observeLatency func(time.Duration)
	countError     func()
}

// newTenantMetrics starts the series at zero, so that a rate sees the first error.
func newTenantMetrics(label string) tenantMetrics {
	m := tenantMetrics{
		label:   label,
		latency: prometheus.NewHistogramVec(latencyOptions, []string{"tenant"}),
		errors:  prometheus.NewCounterVec(errorOptions, []string{"tenant"}),
	}
	latency := m.latency.WithLabelValues(label)
	m.observeLatency = func(d time.Duration) { latency.Observe(d.Seconds()) }
	m.countError = m.errors.WithLabelValues(label).Inc
	return m
}
