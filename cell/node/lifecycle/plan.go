package lifecycle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/sizing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
)

// plan picks the cheapest offering that fits and has capacity, reserves its price, and stores the launch in the Cell.
func (r *Reconciler) plan(ctx context.Context, api cloud.Cloud, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) error {
	request, err := requestOf(cell, pod)
	if err != nil {
		return blockedError{reasonUnsupported, err}
	}
	callCtx, cancel := context.WithTimeout(ctx, fleet.CallTimeout)
	defer cancel()
	offerings, err := cloud.Candidates(callCtx, api, sizing.Requirements(request))
	if err != nil {
		return blockedError{reasonLaunchFailed, err}
	}
	choices, err := sizing.Choices(request, &class.Spec, offerings)
	if err != nil {
		return blockedError{reasonNoFit, err}
	}
	choice, ok := r.Fleet.Class(class.Name).FirstAvailable(choices)
	if !ok {
		return blockedError{reasonNoCapacity, errors.New("the cloud has no capacity now for any machine type that fits")}
	}
	if err := r.reserve(ctx, class, cell, choice.Price); err != nil {
		return err
	}
	cell.Status.Attempts++
	token := sha256.Sum256(fmt.Append(nil, cell.UID, "/", cell.Status.Attempts))
	cell.Status.State, cell.Status.Launch = infrav1.CellLaunching, &infrav1.CellLaunch{
		Token: hex.EncodeToString(token[:16]), Time: metav1.NewTime(r.Clock.Now()).Rfc3339Copy(),
		Type: choice.Type, Architecture: choice.Architecture, Zone: choice.Zone, Subnet: choice.Subnet, Market: choice.Market,
		Price: choice.Price.Dollars(), PriceEstimated: choice.PriceEstimated, DiskGiB: request.Disk(&class.Spec),
		Tunnel: class.Spec.Tunnel, Size: infrav1.CellSize{CPUs: choice.CPUs, MemoryMiB: choice.Memory >> 20, GPUs: choice.GPUs},
	}
	return r.Client.Status().Update(ctx, cell)
}

func requestOf(cell *infrav1.Cell, pod *corev1.Pod) (cellrequest.Request, error) {
	if cell.Spec.Warm != nil {
		return sizing.ForShape(cell.Spec.Warm), nil
	}
	return cellrequest.Read(pod.Annotations, &pod.Spec)
}

func (r *Reconciler) reserve(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, price cellcost.Price) (err error) {
	if cell.Spec.Warm != nil {
		err = r.Budget.ReserveWarm(ctx, class, cell.Name, price)
	} else {
		err = r.Budget.Reserve(ctx, class, cell.Name, cell.Spec.TenantID, price)
	}
	if !errors.As(err, new(budget.ExceededError)) {
		return err
	}
	if r.Budget.WaitsForPools(cell.Name) {
		if err := r.evictWarmCell(ctx, class); err != nil {
			return err
		}
	}
	return blockedError{reasonOverBudget, err}
}
