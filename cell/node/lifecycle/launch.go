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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/sizing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// quickAttempts is how many offerings are tried without a pause.
const quickAttempts = 8

// blockedError is a reason, for users to read, why a Cell has no VM yet.
type blockedError struct {
	reason string
	error
}

// launch makes one attempt to get the Cell a VM, unless the Cell is backing off. It reports what blocks the Cell.
func (r *Reconciler) launch(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) (time.Duration, error) {
	known := r.Fleet.Class(class.Name)
	if pod == nil {
		if !known.WarmLaunches.TryAcquire(1) {
			return r.Timing.Retry / 2, nil
		}
		defer known.WarmLaunches.Release(1)
	}
	if r.launchBackoff.IsInBackOffSinceUpdate(cell.Name, r.Clock.Now()) || !known.Launches.TryAcquire(1) {
		return r.Timing.Retry / 2, nil
	}
	defer known.Launches.Release(1)

	err := r.tryLaunch(ctx, class, cell, pod)
	var blocked blockedError
	if !errors.As(err, &blocked) {
		return 0, err
	}
	r.launchBackoff.Next(cell.Name, r.Clock.Now())
	if cell.Status.Launch == nil {
		if blocked.reason != reasonOverBudget {
			// The Cell no longer waits for room, so pools may refill.
			r.Budget.Release(cell.Name)
		}
		if err := r.setState(ctx, cell, infrav1.CellPending); err != nil {
			return 0, err
		}
	}
	return r.launchBackoff.Get(cell.Name), r.reportBlocked(ctx, cell, pod, blocked.reason, blocked.Error())
}

func (r *Reconciler) tryLaunch(ctx context.Context, class *infrav1.CellClass, cell *infrav1.Cell, pod *corev1.Pod) error {
	api, err := r.Fleet.Cloud(ctx, class)
	if err == nil && !controllerutil.ContainsFinalizer(class, keys.CellFinalizer) {
		err = classNotReady(class)
	}
	if err != nil {
		return blockedError{reasonLaunchFailed, err}
	}
	fresh := cell.Status.Launch == nil
	if fresh && pod != nil {
		if took, err := r.claim(ctx, api, class, cell, pod); took || err != nil {
			return err
		}
	}
	// This update changes nothing. It fails if the Cell is stale, in which case its launch may have been abandoned or
	// may have a VM.
	if err = r.Client.Status().Update(ctx, cell); err == nil && fresh {
		err = r.plan(ctx, api, class, cell, pod)
	}
	if err != nil {
		return err
	}
	var instance cloud.Instance
	launch, err := r.buildLaunch(class, cell)
	if err == nil {
		instance, err = r.Fleet.Class(class.Name).Launch(ctx, api, launch)
	}
	switch {
	case err == nil:
		return r.recordInstance(ctx, cell, pod, instance)
	case errors.Is(err, cloud.ErrNoCapacity):
		// The status update triggers another reconcile, which tries the next offering.
		r.warn(ctx, cell, pod, reasonNoCapacity, fmt.Sprintf("No %s %s VM is to be had in %s.", launch.Market, launch.Type, launch.Zone))
		// An exhausted account quota fails every offering, so back off now and then.
		if err := r.abandonLaunch(ctx, cell); err != nil || cell.Status.Attempts%quickAttempts != 0 {
			return err
		}
		return blockedError{reasonNoCapacity, err}
	case fresh && errors.Is(err, cloud.ErrRefused):
		if err := r.abandonLaunch(ctx, cell); err != nil {
			return err
		}
	}
	return blockedError{reasonLaunchFailed, err}
}

// classNotReady explains why a class has no finalizer yet. Without one, the class could be deleted before its VMs, so
// it launches none.
func classNotReady(class *infrav1.CellClass) error {
	if ready := meta.FindStatusCondition(class.Status.Conditions, fleet.Ready); ready != nil && ready.Message != "" {
		return fmt.Errorf("CellClass %q is not ready: %s", class.Name, ready.Message)
	}
	return fmt.Errorf("CellClass %q is not ready yet", class.Name)
}

// buildLaunch completes the Cell's stored launch from the class. Its errors wrap cloud.ErrRefused, because the cloud is
// not called.
func (r *Reconciler) buildLaunch(class *infrav1.CellClass, cell *infrav1.Cell) (cloud.Launch, error) {
	launch := cloud.Launch{CellLaunch: *cell.Status.Launch, Cell: cell.Name, Tenant: cell.Spec.TenantID}
	image, ok := sizing.Image(&class.Spec, launch.Architecture)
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

// recordInstance stores the VM in the Cell. It emits the event too, because a fast VM can enrol before waitForBoot
// runs.
func (r *Reconciler) recordInstance(ctx context.Context, cell *infrav1.Cell, pod *corev1.Pod, instance cloud.Instance) error {
	r.launchBackoff.DeleteEntry(cell.Name)
	cell.Status.State, cell.Status.Instance, cell.Status.Message = infrav1.CellBooting, &instance.CellInstance, ""
	err := r.Client.Status().Update(ctx, cell)
	if err == nil && pod != nil {
		r.Events.Eventf(pod, nil, corev1.EventTypeNormal, reasonBooting, action, "%s", launchedMessage(cell.Status.Launch))
	}
	return err
}

func launchedMessage(launch *infrav1.CellLaunch) string {
	return fmt.Sprintf("Launched %s in %s (%s), at $%s an hour.", launch.Type, launch.Zone, launch.Market, launch.Price)
}

// abandonLaunch clears a launch that is known to have created no VM.
func (r *Reconciler) abandonLaunch(ctx context.Context, cell *infrav1.Cell) error {
	cell.Status.State, cell.Status.Launch = infrav1.CellPending, nil
	if err := r.Client.Status().Update(ctx, cell); err != nil {
		return err
	}
	r.Budget.Release(cell.Name)
	return nil
}
