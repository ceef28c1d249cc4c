package tenants

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const teardownPoll = 2 * time.Second

// teardown deletes a tenant's super namespaces, and with them all that it had. It never needs the tenant, whose control
// plane is gone by now. A duplicate has nothing of its own.
func (r *Registry) teardown(ctx context.Context, nc *infrav1.NestedCluster, duplicate bool) (ctrl.Result, error) {
	if !controllerutil.ContainsFinalizer(nc, keys.SyncerFinalizer) {
		return ctrl.Result{}, nil
	}
	cluster, err := util.GetOwnerCluster(ctx, r, nc.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if annotations.HasPaused(nc) || cluster != nil && annotations.IsPaused(cluster, nc) {
		return ctrl.Result{}, nil
	}
	if !duplicate {
		left, err := r.deleteNamespaces(ctx, nc.Spec.TenantID)
		if err != nil {
			return ctrl.Result{}, err
		}
		if len(left) > 0 {
			return ctrl.Result{RequeueAfter: teardownPoll}, r.report(ctx, nc, nil, infrav1.DeletingReason, waitingFor(left), nc.Status.Usage)
		}
	}
	changed := nc.DeepCopy()
	controllerutil.RemoveFinalizer(changed, keys.SyncerFinalizer)
	return ctrl.Result{}, client.IgnoreNotFound(r.Patch(ctx, changed, lockedPatch(nc)))
}

// deleteNamespaces returns the namespaces that still exist.
func (r *Registry) deleteNamespaces(ctx context.Context, id string) ([]corev1.Namespace, error) {
	var namespaces corev1.NamespaceList
	if err := r.Live.List(ctx, &namespaces, client.MatchingLabels{keys.Tenant: id}); err != nil {
		return nil, err
	}
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp != nil {
			continue
		}
		if err := r.Delete(ctx, &namespace, client.Preconditions{UID: &namespace.UID}); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return namespaces.Items, nil
}

func waitingFor(left []corev1.Namespace) string {
	message := fmt.Sprintf("Waiting for %d super namespaces to go, such as %s", len(left), left[0].Name)
	for _, c := range left[0].Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			return message + ": " + c.Message
		}
	}
	return message
}
