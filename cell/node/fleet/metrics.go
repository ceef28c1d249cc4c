package fleet

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

var (
	cellLabels = []string{"class", "tenant", "type", "market"}

	cellCount = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "nested_cells", Help: "VMs that run now.",
	}, cellLabels)
	cellSeconds = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "nested_cell_seconds_total", Help: "Time that VMs have run while this replica led.",
	}, cellLabels)
	cellCost = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "nested_cell_cost_dollars_total", Help: "Cost of that time, at the prices of the VMs' launches.",
	}, cellLabels)
)

// seriesLife is how long counters outlast their last VM. Tenants come and go, and each has series of its own.
const seriesLife = time.Hour

// meter adds the time since it was last called.
func (c *Class) meter(class string, cells []infrav1.Cell, now time.Time) {
	counts := map[[4]string]float64{}
	if c.metered.IsZero() {
		c.metered, c.counted = now, map[[4]string]time.Time{}
	}
	for i := range cells {
		launch := cells[i].Status.Launch
		if launch == nil || cells[i].Status.Instance == nil || handingOver(&cells[i]) {
			continue
		}
		labels := [4]string{class, cells[i].Spec.Tenant, launch.Type, string(launch.Market)}
		counts[labels]++
		ran := max(0, min(now.Sub(c.metered), now.Sub(launch.Time.Time)))
		cellSeconds.WithLabelValues(labels[:]...).Add(ran.Seconds())
		cellCost.WithLabelValues(labels[:]...).Add(ran.Hours() * float64(cellcost.PriceOf(&cells[i])) / float64(cellcost.Dollar))
	}
	for labels, count := range counts {
		cellCount.WithLabelValues(labels[:]...).Set(count)
		c.counted[labels] = now
	}
	for labels, last := range c.counted {
		if counts[labels] == 0 {
			cellCount.DeleteLabelValues(labels[:]...)
		}
		if now.Sub(last) > seriesLife {
			cellSeconds.DeleteLabelValues(labels[:]...)
			cellCost.DeleteLabelValues(labels[:]...)
			delete(c.counted, labels)
		}
	}
	c.metered = now
}

func forgetMetrics(class string) {
	for _, vector := range []*prometheus.MetricVec{cellCount.MetricVec, cellSeconds.MetricVec, cellCost.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"class": class})
	}
}
