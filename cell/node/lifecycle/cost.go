package lifecycle

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// costPeriod is how often a running Cell's cost is written.
const costPeriod = 15 * time.Minute

// updateCost writes a running Cell's cost, and returns the time until the next update. It counts whole periods, so it
// seldom writes.
func (r *Reconciler) updateCost(ctx context.Context, cell *infrav1.Cell) (time.Duration, error) {
	began := cell.Status.Launch.Time.Time
	noted := began.Add(r.Clock.Since(began).Truncate(costPeriod))
	next, cost := max(noted.Add(costPeriod).Sub(r.Clock.Now()), time.Second), cellcost.Accrued(cell, noted)
	if cost == 0 || cost.Dollars() == cell.Status.Cost {
		return next, nil
	}
	cell.Status.Cost = cost.Dollars()
	return next, r.Client.Status().Update(ctx, cell)
}

// recordFinalCost records the cost of a terminated VM on its Cell, in an event on its pod, and in its tenant's total.
func (r *Reconciler) recordFinalCost(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod) error {
	if cell.Status.Instance == nil {
		return nil
	}
	if cell.Status.EndTime == nil {
		cell.Status.EndTime = new(metav1.NewTime(r.Clock.Now()).Rfc3339Copy())
		cell.Status.Cost = cellcost.Accrued(cell, r.Clock.Now()).Dollars()
		if err := r.Client.Status().Update(ctx, cell); err != nil {
			return err
		}
		if pod != nil {
			launch := cell.Status.Launch
			r.Events.Eventf(pod, nil, corev1.EventTypeNormal, reasonEnded, action, "The pod's %s ran for %s, and cost $%s.",
				launch.Type, cell.Status.EndTime.Sub(launch.Time.Time), cell.Status.Cost)
		}
	}
	return r.chargeTenant(ctx, cell)
}

// tenantLocks serializes the updates of each tenant's total cost, which would otherwise conflict.
type tenantLocks [64]sync.Mutex

func (t *tenantLocks) of(tenant types.UID) *sync.Mutex {
	var sum byte
	for _, b := range []byte(tenant) {
		sum += b
	}
	return &t[int(sum)%len(t)]
}

func (r *Reconciler) chargeTenant(ctx context.Context, cell *infrav1.Cell) error {
	cached, err := index.Cluster(ctx, r.Client, cell.Spec.TenantID)
	if cached == nil {
		return err
	}
	lock := r.costLocks.of(cached.UID)
	lock.Lock()
	defer lock.Unlock()
	tenant := &infrav1.NestedCluster{}
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(cached), tenant); err != nil || tenant.UID != cached.UID {
		return client.IgnoreNotFound(err)
	}
	before, old := tenant.DeepCopy(), tenant.Status.CellCost
	if slices.Contains(old.Counted, cell.UID) {
		return nil
	}
	cells, err := index.TenantCells(ctx, r.Client, cell.Spec.TenantID)
	if err != nil {
		return err
	}
	total, _ := cellcost.ParsePrice(old.Total) // It is absent, or the API server has checked it.
	tenant.Status.CellCost = infrav1.CellCost{Total: min(total+cellcost.Accrued(cell, r.Clock.Now()), cellcost.MaxPrice).Dollars(), Counted: []types.UID{cell.UID}}
	// A Cell that has left the cache cannot be charged again.
	for i := range cells {
		if slices.Contains(old.Counted, cells[i].UID) {
			tenant.Status.CellCost.Counted = append(tenant.Status.CellCost.Counted, cells[i].UID)
		}
	}
	return r.Client.Status().Patch(ctx, tenant, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
