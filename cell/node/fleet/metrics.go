package fleet

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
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

// seriesTTL is how long a counter is kept after its last VM. Each tenant has its own series, which would otherwise pile
// up.
const seriesTTL = time.Hour

// updateMetrics counts the running VMs, and adds their time and cost since the last call.
func (c *ClassState) updateMetrics(class string, cells []infrav1.Cell, now time.Time) {
	counts := map[[4]string]float64{}
	if c.lastMetered.IsZero() {
		c.lastMetered, c.lastSeen = now, map[[4]string]time.Time{}
	}
	for i := range cells {
		launch := cells[i].Status.Launch
		if launch == nil || cells[i].Status.Instance == nil || budget.HandedOver(&cells[i]) {
			continue
		}
		labels := [4]string{class, cells[i].Spec.Tenant, launch.Type, string(launch.Market)}
		counts[labels]++
		ran := max(0, min(now.Sub(c.lastMetered), now.Sub(launch.Time.Time)))
		cellSeconds.WithLabelValues(labels[:]...).Add(ran.Seconds())
		cellCost.WithLabelValues(labels[:]...).Add(ran.Hours() * float64(cellcost.PriceOf(&cells[i])) / float64(cellcost.Dollar))
	}
	for labels, count := range counts {
		cellCount.WithLabelValues(labels[:]...).Set(count)
		c.lastSeen[labels] = now
	}
	for labels, last := range c.lastSeen {
		if counts[labels] == 0 {
			cellCount.DeleteLabelValues(labels[:]...)
		}
		if now.Sub(last) > seriesTTL {
			cellSeconds.DeleteLabelValues(labels[:]...)
			cellCost.DeleteLabelValues(labels[:]...)
			delete(c.lastSeen, labels)
		}
	}
	c.lastMetered = now
}

func forgetMetrics(class string) {
	for _, vector := range []*prometheus.MetricVec{cellCount.MetricVec, cellSeconds.MetricVec, cellCost.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"class": class})
	}
}
