package fleet

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestCostIsCountedAndThenForgotten(t *testing.T) {
	g, c, start := NewWithT(t), &ClassState{}, time.Now()
	cells := []infrav1.Cell{{Status: infrav1.CellStatus{Instance: &infrav1.CellInstance{}, Launch: &infrav1.CellLaunch{Time: metav1.NewTime(start), Price: "0.50"}}}}
	c.updateMetrics("a", cells, start)
	c.updateMetrics("a", cells, start.Add(2*time.Hour))
	c.updateMetrics("a", nil, start.Add(2*time.Hour+seriesTTL))
	g.Expect(testutil.ToFloat64(cellCost)).To(Equal(1.0))
	g.Expect(testutil.CollectAndCount(cellCount)).To(BeZero())

	c.updateMetrics("a", nil, start.Add(3*time.Hour+seriesTTL))
	g.Expect(testutil.CollectAndCount(cellCost) + testutil.CollectAndCount(cellSeconds)).To(BeZero())
}
