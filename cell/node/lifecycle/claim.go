package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/pool"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/sizing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

var errUnassigned = errors.New("the cloud did not give the VM to its tenant")

// claim gives the pod's Cell the cheapest warm VM that fits, and reports whether there was one.
//
// The order matters. The warm Cell is marked first, so that no other pod takes it. The VM then joins the tenant's
// network. Only then does the pod's Cell record the VM, which lets the VM see the pod. An interrupted claim is not
// resumed: handOver terminates that VM.
func (r *Reconciler) claim(ctx context.Context, api cloud.Cloud, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (bool, error) {
	assigner, ok := api.(cloud.Assigner)
	request, err := cellrequest.Read(pod.Annotations, &pod.Spec)
	if len(class.Spec.Warm) == 0 || !ok || err != nil {
		return false, nil
	}
	candidates, err := r.warmCandidates(ctx, class, request)
	if err != nil {
		return false, err
	}
	for _, warm := range candidates {
		if _, taken := r.claiming.LoadOrStore(warm.Name, true); taken {
			continue
		}
		took, err := r.claimOne(ctx, assigner, cell, pod, warm.DeepCopy())
		r.claiming.Delete(warm.Name)
		switch {
		case errors.As(err, new(budget.ExceededError)):
			// A smaller VM may be within the budget.
			return false, nil
		case errors.Is(err, errUnassigned):
			// The next warm VM would fail in the same way, and be terminated too.
			return false, nil
		case took || err != nil:
			return took, err
		}
	}
	return false, nil
}

// warmCandidates returns the warm Cells that fit the request, cheapest first. They belong to the cache, and must not be
// changed.
func (r *Reconciler) warmCandidates(ctx context.Context, class *infrav1.CellClass, request cellrequest.Request) (candidates []*infrav1.Cell, _ error) {
	cells, err := index.Cells(ctx, r.Client, class.Name)
	for i := range cells {
		warm := &cells[i]
		if pool.Unclaimed(warm) && warm.Status.State == infrav1.CellWarm && warm.Status.ReclaimTime == nil && r.Gateway.Connection(warm.Name) != nil &&
			warm.Labels[keys.CellPool] == pool.Revision(class, *warm.Spec.Warm) && sizing.FitsLaunch(request, &class.Spec, warm.Status.Launch) {
			candidates = append(candidates, warm)
		}
	}
	slices.SortFunc(candidates, func(a, b *infrav1.Cell) int { return cmp.Compare(cellcost.PriceOf(a), cellcost.PriceOf(b)) })
	return candidates, err
}

func (r *Reconciler) claimOne(ctx context.Context, api cloud.Assigner, cell *infrav1.Cell, pod *corev1.Pod, warm *infrav1.Cell) (bool, error) {
	// This update changes nothing. It fails if the Cell is stale, in which case the Cell may already have a VM.
	if err := r.Client.Status().Update(ctx, cell); err != nil {
		return false, err
	}
	if err := r.Budget.ReserveClaim(ctx, cell, warm.Name, cellcost.PriceOf(warm)); err != nil {
		return false, err
	}
	warm.Status.ClaimedBy = cell.Name
	err := r.Client.Status().Update(ctx, warm)
	if err == nil {
		callCtx, cancel := context.WithTimeout(ctx, fleet.CallTimeout)
		defer cancel()
		to := cloud.Assignment{ID: warm.Status.Instance.ID, Subnet: warm.Status.Launch.Subnet, Cell: cell.Name, Tenant: cell.Spec.TenantID}
		if err = api.Assign(callCtx, to); err != nil {
			r.Events.Eventf(pod, nil, corev1.EventTypeWarning, reasonLaunchFailed, action, "Cannot take a warm VM: %.900s", err.Error())
			r.bootBackoff.Next(warm.Labels[keys.CellPool], r.Clock.Now())
			r.Budget.Release(cell.Name)
			return false, errUnassigned
		}
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("Passing over a warm cell", "warm", warm.Name, "reason", err)
		r.Budget.Release(cell.Name)
		return false, nil
	}
	launch := *warm.Status.Launch
	// The tenant pays from now on.
	launch.Time = metav1.NewTime(r.Clock.Now()).Rfc3339Copy()
	cell.Status = infrav1.CellStatus{
		State: infrav1.CellRunning, Attempts: cell.Status.Attempts, Launch: &launch, Instance: warm.Status.Instance,
		AgentKey: warm.Status.AgentKey, WarmCell: warm.Name,
	}
	if err := r.Client.Status().Update(ctx, cell); err != nil {
		return false, err
	}
	r.Events.Eventf(pod, nil, corev1.EventTypeNormal, reasonWarm, action, "Took a warm %s in %s (%s), at $%s an hour.", launch.Type, launch.Zone, launch.Market, launch.Price)
	return true, nil
}

// handOver deletes a warm Cell that has been claimed. The VM is kept if the claimant has recorded it, and terminated
// otherwise.
func (r *Reconciler) handOver(ctx context.Context, warm *infrav1.Cell) (time.Duration, error) {
	if _, inProgress := r.claiming.Load(warm.Name); inProgress {
		return r.Timing.Retry / 2, nil
	}
	var claimant infrav1.Cell
	if err := r.Live.Get(ctx, client.ObjectKey{Name: warm.Status.ClaimedBy}, &claimant); client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	if claimant.Status.WarmCell == warm.Name && warm.Status.Launch != nil {
		warm.Status = infrav1.CellStatus{
			State: infrav1.CellTerminating, ClaimedBy: claimant.Name, Cost: cellcost.Accrued(warm, claimant.Status.Launch.Time.Time).Dollars(),
		}
		if err := r.Client.Status().Update(ctx, warm); err != nil {
			return 0, err
		}
	}
	return 0, r.deleteCell(ctx, warm)
}

// evictWarmCell deletes a warm Cell to make room for a pod that waits at the class's limits, unless one is already
// being deleted.
func (r *Reconciler) evictWarmCell(ctx context.Context, class *infrav1.CellClass) error {
	cells, err := index.Cells(ctx, r.Client, class.Name)
	var spare *infrav1.Cell
	for i := range cells {
		switch cell := &cells[i]; {
		case cell.Spec.Warm == nil || cell.Status.Launch == nil:
		case cell.DeletionTimestamp != nil:
			return nil
		case pool.Unclaimed(cell) && (spare == nil || spare.Status.State == infrav1.CellWarm):
			spare = cell
		}
	}
	if spare == nil {
		return err
	}
	return r.deleteCell(ctx, spare.DeepCopy())
}
