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

// Metrics collects those of an engine's tenants. A tenant's series go with its session, so that none is left behind.
type Metrics struct{ Engine *Engine }

// Describe implements prometheus.Collector.
func (Metrics) Describe(out chan<- *prometheus.Desc) {
	own := newTenantMetrics()
	own.latency.Describe(out)
	own.errors.Describe(out)
	out <- queueDepth
}

// Collect implements prometheus.Collector.
func (m Metrics) Collect(out chan<- prometheus.Metric) {
	for _, t := range m.Engine.Tenants() {
		depth := 0
		for _, session := range t.Everywhere() {
			for _, lane := range session.lanes() {
				depth += lane.Backlog()
			}
		}
		out <- prometheus.MustNewConstMetric(queueDepth, prometheus.GaugeValue, float64(depth), t.label())
		t.metrics.latency.Collect(out)
		t.metrics.errors.Collect(out)
	}
}

type tenantMetrics struct {
	latency *prometheus.HistogramVec
	errors  *prometheus.CounterVec
}

func newTenantMetrics() tenantMetrics {
	return tenantMetrics{prometheus.NewHistogramVec(latencyOptions, []string{"tenant"}), prometheus.NewCounterVec(errorOptions, []string{"tenant"})}
}

// label is the NAMESPACE/NAME of the NestedCluster.
func (t *Session) label() string { return t.Source.Namespace + "/" + t.Name }

// measure starts the series at zero, so that a rate sees the first error. Events are not timed, as they are meant to wait.
func (t *Session) measure() {
	t.metrics = newTenantMetrics()
	t.metrics.errors.WithLabelValues(t.label())
	latency := t.metrics.latency.WithLabelValues(t.label())
	t.foreground.Took = func(d time.Duration) { latency.Observe(d.Seconds()) }
	t.paced.Took = t.foreground.Took
}
