package await

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// TenantReady waits until the tenant's pods can run and its DNS answers, and then says how to get its kubeconfig.
func (w Waiter) TenantReady(ctx context.Context, super client.Reader, key client.ObjectKey) error {
	return w.untilReady(ctx, super, key, func(t *tenant.Tenant) (bool, error) { return t.Ready(), nil })
}

// TenantAwake is TenantReady for a tenant that is woken. It does not wait for Cluster API, which takes up to 30 seconds to
// connect again. The tenant could be asleep again by then.
func (w Waiter) TenantAwake(ctx context.Context, super client.Reader, key client.ObjectKey) error {
	return w.untilReady(ctx, super, key, func(t *tenant.Tenant) (bool, error) {
		if metav1.HasAnnotation(t.ControlPlane.ObjectMeta, keys.Asleep) {
			return false, fmt.Errorf("%w: it has been put to sleep again", ErrFailed)
		}
		return conditions.IsTrue(&t.ControlPlane, controlplanev1.AvailableCondition) && conditions.IsTrue(&t.NestedCluster, infrav1.ReadyCondition), nil
	})
}

// untilReady prints a starting tenant's progress, and announces the tenant once it is ready.
func (w Waiter) untilReady(ctx context.Context, super client.Reader, key client.ObjectKey, ready func(*tenant.Tenant) (bool, error)) error {
	err := w.untilTenant(ctx, super, key, fmt.Sprintf("tenant %q to be ready", key.Name), func(t *tenant.Tenant) (Progress, error) {
		if done, err := ready(t); done || err != nil {
			return Progress{}, err
		}
		if why := tenant.IsolationFailure(&t.NestedCluster); why != "" {
			return Progress{}, fmt.Errorf("%w: %s", ErrFailed, why)
		}
		return Progress{Lines: []string{t.Progress()}, Blocker: t.BlockingCondition().String()}, nil
	})
	if err != nil {
		return err
	}
	w.AnnounceReady(key)
	return nil
}

// AnnounceReady says that a tenant is ready, and how to get its kubeconfig.
func (w Waiter) AnnounceReady(key client.ObjectKey) {
	_, _ = fmt.Fprintf(w.Out, "Tenant %q is ready. Its kubeconfig: kubectl nested kubeconfig %s -n %s\n", key.Name, key.Name, key.Namespace)
}

// TenantReadyWithID is TenantReady for a tenant that asks for an existing id. It fails at once if the id is refused.
func (w Waiter) TenantReadyWithID(ctx context.Context, super client.Reader, key client.ObjectKey) error {
	deadline := time.Now().Add(w.Timeout)
	err := w.Until(ctx, fmt.Sprintf("tenant %q to get its id", key.Name), func(ctx context.Context) (Progress, error) {
		t, err := tenant.Read(ctx, super, key)
		if err != nil {
			return Progress{}, err
		}
		switch claim := t.NestedCluster.Status.TenantIDClaim; {
		case !t.Exists():
			return Progress{}, ErrGone
		case claim.Phase == infrav1.TenantIDRefused:
			return Progress{}, fmt.Errorf("%w: %s", ErrFailed, claim.Message)
		case !t.NestedCluster.HoldsID():
			return InPhase("Claiming the id", claim.Message), nil
		}
		return Progress{}, nil
	})
	if err != nil {
		return err
	}
	w.Timeout = time.Until(deadline).Round(time.Second)
	return w.TenantReady(ctx, super, key)
}

// ControlPlane waits until check reports no blocker. It calls check only when the status reflects the current spec.
func (w Waiter) ControlPlane(ctx context.Context, super client.Reader, key client.ObjectKey, goal string,
	check func(*controlplanev1.NestedControlPlane) (Progress, error),
) error {
	return w.untilTenant(ctx, super, key, goal, func(t *tenant.Tenant) (Progress, error) {
		if t.ControlPlane.Status.ObservedGeneration != t.ControlPlane.Generation {
			return Progress{Blocker: "the NestedControlPlane's spec has not been taken up; is it paused, and is the provider's manager running?"}, nil
		}
		return check(&t.ControlPlane)
	})
}

// untilTenant reads the tenant for each check, and fails if the tenant is deleted.
func (w Waiter) untilTenant(ctx context.Context, super client.Reader, key client.ObjectKey, goal string, check func(*tenant.Tenant) (Progress, error)) error {
	return w.Until(ctx, goal, func(ctx context.Context) (Progress, error) {
		t, err := tenant.Read(ctx, super, key)
		if err != nil {
			return Progress{}, err
		}
		if !t.Exists() || t.Deleting() {
			return Progress{}, ErrGone
		}
		return check(t)
	})
}
