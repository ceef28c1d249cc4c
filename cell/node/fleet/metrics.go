package fleet

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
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

// meter adds the time since it was last called.
func (c *Class) meter(class string, cells []infrav1.Cell) {
	now, counts := time.Now(), map[[4]string]float64{}
	if c.metered.IsZero() {
		c.metered = now
	}
	for i := range cells {
		launch := cells[i].Status.Launch
		if launch == nil || cells[i].Status.Instance == nil {
			continue
		}
		labels := [4]string{class, cells[i].Spec.Tenant, launch.Type, string(launch.Market)}
		counts[labels]++
		ran := max(0, min(now.Sub(c.metered), now.Sub(launch.Time.Time)))
		price, _ := cloud.ParsePrice(launch.Price) // The API server has checked it.
		cellSeconds.WithLabelValues(labels[:]...).Add(ran.Seconds())
		cellCost.WithLabelValues(labels[:]...).Add(ran.Hours() * float64(price) / float64(cloud.Dollar))
	}
	for labels := range c.counted {
		if counts[labels] == 0 {
			cellCount.DeleteLabelValues(labels[:]...)
		}
	}
	for labels, count := range counts {
		cellCount.WithLabelValues(labels[:]...).Set(count)
	}
	c.metered, c.counted = now, counts
}

func forgetMetrics(class string) {
	for _, vector := range []*prometheus.MetricVec{cellCount.MetricVec, cellSeconds.MetricVec, cellCost.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"class": class})
	}
}
