package budget

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index/indextest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

const dollar = cellcost.Dollar

func launched(name string, price cellcost.Price, warm bool) *infrav1.Cell {
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: infrav1.CellSpec{Class: "a"}}
	cell.Status.Launch = &infrav1.CellLaunch{Token: name, Price: price.Dollars()}
	if warm {
		cell.Spec.Warm = &infrav1.WarmShape{}
	}
	return cell
}

func TestPoolsGiveWayOnlyToAPodThatWouldThenFit(t *testing.T) {
	class := &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	class.Spec.Limits.HourlyCost = "10"
	type cells = []client.Object
	for name, c := range map[string]struct {
		cells cells
		// pods and pools are reservations, by Cell.
		pods, pools map[string]cellcost.Price
		price       cellcost.Price
		fits, waits bool
	}{
		"room for both":              {cells: cells{launched("warm", 4*dollar, true)}, price: 5 * dollar, fits: true},
		"a warm VM is in the way":    {cells: cells{launched("warm", 6*dollar, true)}, price: 5 * dollar, waits: true},
		"so is one not yet cached":   {pools: map[string]cellcost.Price{"warm": 6 * dollar}, price: 5 * dollar, waits: true},
		"too dear for the class":     {cells: cells{launched("warm", dollar, true)}, price: 11 * dollar},
		"a pod's VM is in the way":   {cells: cells{launched("warm", dollar, true), launched("pod", 6*dollar, false)}, price: 5 * dollar},
		"so is one of a new pod":     {cells: cells{launched("warm", dollar, true)}, pods: map[string]cellcost.Price{"pod": 6 * dollar}, price: 5 * dollar},
		"stored and reserved is one": {cells: cells{launched("pod", 4*dollar, false)}, pods: map[string]cellcost.Price{"pod": 4 * dollar}, price: 5 * dollar, fits: true},
		"the stored price is higher": {cells: cells{launched("pod", 6*dollar, false)}, pods: map[string]cellcost.Price{"pod": dollar}, price: 5 * dollar},
		"the reserved one is":        {cells: cells{launched("pod", dollar, false)}, pods: map[string]cellcost.Price{"pod": 6 * dollar}, price: 5 * dollar},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx, tracker := NewWithT(t), t.Context(), NewTracker(indextest.Client(t, c.cells...))
			for cell, price := range c.pods {
				g.Expect(tracker.Reserve(ctx, class, cell, "", price)).To(Succeed())
			}
			for cell, price := range c.pools {
				g.Expect(tracker.ReserveWarm(ctx, class, cell, price)).To(Succeed())
			}
			outcome := map[bool]OmegaMatcher{true: Succeed(), false: BeAssignableToTypeOf(ExceededError(""))}
			g.Expect(tracker.Reserve(ctx, class, "new", "", c.price)).To(outcome[c.fits])
			g.Expect(tracker.WaitsForPools("new")).To(Equal(c.waits))
			g.Expect(tracker.ReserveWarm(ctx, class, "refill", dollar)).To(outcome[!c.waits])
		})
	}
}
