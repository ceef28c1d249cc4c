package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// quickAttempts is how many offerings are tried in a row.
const quickAttempts = 8

// obstacle is why a pod has no VM yet.
type obstacle struct {
	reason string
	error
}

// launch makes one try at getting the cell a VM, and says what is in the way.
func (r *Reconciler) launch(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	known := r.Fleet.Class(class.Name)
	if pod == nil {
		if !known.Refills.TryAcquire(1) {
			return r.Timing.Retry / 2, nil
		}
		defer known.Refills.Release(1)
	}
	if r.launches.IsInBackOffSinceUpdate(cell.Name, time.Now()) || !known.Launches.TryAcquire(1) {
		return r.Timing.Retry / 2, nil
	}
	defer known.Launches.Release(1)

	err := r.try(ctx, class, cell, pod)
	var stuck obstacle
	if !errors.As(err, &stuck) {
		return 0, err
	}
	r.launches.Next(cell.Name, time.Now())
	if cell.Status.Launch == nil {
		if stuck.reason != reasonOverBudget {
			// No pool need wait for it.
			r.Fleet.Release(cell.Name)
		}
		if err := r.setState(ctx, cell, infrav1.CellPending); err != nil {
			return 0, err
		}
	}
	return r.launches.Get(cell.Name), r.explain(ctx, cell, pod, stuck.reason, stuck.Error())
}

func (r *Reconciler) try(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) error {
	api, err := r.Fleet.Cloud(ctx, class)
	if err == nil && !controllerutil.ContainsFinalizer(class, keys.CellFinalizer) {
		err = unproven(class)
	}
	if err != nil {
		return obstacle{reasonLaunchFailed, err}
	}
	fresh := cell.Status.Launch == nil
	if fresh && pod != nil {
		if took, err := r.claim(ctx, api, class, cell, pod); took || err != nil {
			return err
		}
	}
	// This writes nothing, and fails for a stale Cell, whose launch may have been given up or that may have a VM.
	if err = r.Client.Status().Update(ctx, cell); err == nil && fresh {
		err = r.plan(ctx, api, class, cell, pod)
	}
	if err != nil {
		return err
	}
	var instance cloud.Instance
	launch, err := r.render(class, cell)
	if err == nil {
		instance, err = r.Fleet.Class(class.Name).Launch(ctx, api, launch)
	}
	switch {
	case err == nil:
		return r.adopt(ctx, cell, pod, instance)
	case errors.Is(err, cloud.ErrNoCapacity):
		// The write brings us back, for the next offering.
		r.warn(ctx, cell, pod, reasonNoCapacity, fmt.Sprintf("No %s %s VM is to be had in %s.", launch.Market, launch.Type, launch.Zone))
		// An account's quota fails every offering alike, so now and then there is a pause.
		if err := r.abandon(ctx, cell); err != nil || cell.Status.Attempts%quickAttempts != 0 {
			return err
		}
		return obstacle{reasonNoCapacity, err}
	case fresh && errors.Is(err, cloud.ErrRefused):
		if err := r.abandon(ctx, cell); err != nil {
			return err
		}
	}
	return obstacle{reasonLaunchFailed, err}
}

// unproven says why a class has yet to list its VMs. Until it has, nothing keeps it from being deleted before them.
func unproven(class *infrav1.CellClass) error {
	if ready := meta.FindStatusCondition(class.Status.Conditions, fleet.Ready); ready != nil && ready.Message != "" {
		return fmt.Errorf("CellClass %q is not ready: %s", class.Name, ready.Message)
	}
	return fmt.Errorf("CellClass %q is not ready yet", class.Name)
}

// render completes the stored launch from the class. It fails with cloud.ErrRefused, as no call is then made.
func (r *Reconciler) render(class *infrav1.CellClass, cell *infrav1.Cell) (cloud.Launch, error) {
	launch := cloud.Launch{CellLaunch: *cell.Status.Launch, Cell: cell.Name, Tenant: cell.Spec.TenantID}
	image, ok := cellrequest.Image(&class.Spec, launch.Architecture)
	if !ok {
		return launch, fmt.Errorf("%w: the class has no image for %s", cloud.ErrRefused, launch.Architecture)
	}
	agent := userdata.Agent{Cloud: class.Spec.Cloud(), Cell: cell.Name, NodeAddress: class.Spec.NodeAddress, Tunnel: launch.Tunnel, NodeCA: r.NodeCA, Proxy: class.Spec.Proxy}
	content, err := userdata.Render(agent, image, class.Spec.CloudInit)
	if err != nil {
		return launch, fmt.Errorf("%w: %w", cloud.ErrRefused, err)
	}
	launch.Image, launch.UserData = image.ID, content
	return launch, nil
}

// adopt records the Cell's VM. The event is made here, as a quick VM enrols before its pod is ever seen to wait.
func (r *Reconciler) adopt(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, instance cloud.Instance) error {
	r.launches.DeleteEntry(cell.Name)
	cell.Status.State, cell.Status.Instance, cell.Status.Message = infrav1.CellBooting, &instance.CellInstance, ""
	err := r.Client.Status().Update(ctx, cell)
	if err == nil && pod != nil {
		r.Events.Eventf(pod, nil, corev1.EventTypeNormal, reasonBooting, action, "%s", launched(cell.Status.Launch))
	}
	return err
}

func launched(launch *infrav1.CellLaunch) string {
	return fmt.Sprintf("Launched %s in %s (%s), at $%s an hour.", launch.Type, launch.Zone, launch.Market, launch.Price)
}

// abandon forgets a launch that is known to have made no VM.
func (r *Reconciler) abandon(ctx context.Context, cell *infrav1.Cell) error {
	cell.Status.State, cell.Status.Launch = infrav1.CellPending, nil
	if err := r.Client.Status().Update(ctx, cell); err != nil {
		return err
	}
	r.Fleet.Release(cell.Name)
	return nil
}
