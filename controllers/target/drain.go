package target

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

var copyLabels = labels.Set{keys.Shard: targetcluster.Shard}

// tenantIDs returns the ids of this super cluster's tenants. Another super cluster may use the same target.
func (r *Reconciler) tenantIDs(ctx context.Context) (sets.Set[string], error) {
	var all v1alpha1.NestedClusterList
	err := r.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
	ids := sets.New[string]()
	for i := range all.Items {
		ids.Insert(all.Items[i].Spec.TenantID)
	}
	return ids, err
}

// countPods reports the tenants' pods in the target, and how far a drain has come. The syncer evicts the pods.
func (r *Reconciler) countPods(ctx context.Context, target *v1alpha1.Target, conn *connection) error {
	ids, err := r.tenantIDs(ctx)
	if err != nil || target.Status.Identity == "" {
		return err
	}
	var all int32
	var staying []string
	err = eachLivePod(ctx, conn, copyLabels.AsSelector(), func(pod *corev1.Pod) {
		if !ids.Has(pod.Labels[keys.Tenant]) {
			return
		}
		all++
		if pod.Annotations[podspec.DaemonAnnotation] == "" {
			staying = append(staying, pod.Namespace+"/"+pod.Name)
		}
	})
	if err != nil {
		return err
	}
	target.Status.Pods = all
	if len(staying) > 0 {
		err = notReady(v1alpha1.DrainingReason, "Pods that have yet to leave: %d, such as %s. A disruption budget or a paused tenant can hold them", len(staying), staying[0])
	}
	if target.Draining() {
		setCondition(target, v1alpha1.DrainedCondition, v1alpha1.DrainedReason, err)
	}
	return nil
}

// finalize removes a deleted Target's finalizer once the target is drained and the tenants' objects are deleted. If the
// target is unreachable (conn is nil), or its pods cannot be counted, or the deletion fails, the finalizer is removed
// after the grace period and the objects stay there.
func (r *Reconciler) finalize(ctx context.Context, target *v1alpha1.Target, conn *connection, counted bool) (err error) {
	var failing time.Time
	switch {
	case target.Status.Identity == "":
	case conn == nil:
		failing = meta.FindStatusCondition(target.Status.Conditions, v1alpha1.ReachableCondition).LastTransitionTime.Time
	case counted && !meta.IsStatusConditionTrue(target.Status.Conditions, v1alpha1.DrainedCondition):
		conn.cleanupFailingSince = time.Time{}
		return nil
	default:
		if counted {
			err = r.deleteTenantObjects(ctx, conn)
		}
		if !counted || err != nil {
			conn.cleanupFailingSince = cmp.Or(conn.cleanupFailingSince, r.Clock.Now())
			failing = conn.cleanupFailingSince
		}
	}
	if !failing.IsZero() && r.Clock.Since(failing) < target.Spec.Grace() {
		return err
	}
	changed := target.DeepCopy()
	controllerutil.RemoveFinalizer(changed, keys.TargetFinalizer)
	return client.IgnoreNotFound(ssa.Patch(ctx, r.Client, target, changed))
}

// deleteTenantObjects deletes the tenants' namespaces in the target. A namespace with a claim stays, so that no data is
// deleted unasked. It loses only its pods, their Secrets, and the Services that answer at this cluster's addresses.
func (r *Reconciler) deleteTenantObjects(ctx context.Context, conn *connection) error {
	ids, err := r.tenantIDs(ctx)
	if err != nil {
		return err
	}
	ours := func(list client.ObjectList) (objects []client.Object) {
		err = errors.Join(err, conn.List(ctx, list, client.MatchingLabels(copyLabels)))
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if obj := item.(client.Object); ids.Has(obj.GetLabels()[keys.Tenant]) && obj.GetDeletionTimestamp() == nil {
				objects = append(objects, obj)
			}
			return nil
		})
		return objects
	}
	kept := sets.New[string]()
	for _, claim := range ours(&corev1.PersistentVolumeClaimList{}) {
		kept.Insert(claim.GetNamespace())
	}
	toDelete := slices.DeleteFunc(ours(&corev1.NamespaceList{}), func(namespace client.Object) bool { return kept.Has(namespace.GetName()) })
	for _, obj := range slices.Concat(ours(&corev1.PodList{}), ours(&corev1.ServiceList{}), ours(&corev1.SecretList{})) {
		if kept.Has(obj.GetNamespace()) {
			toDelete = append(toDelete, obj)
		}
	}
	if err != nil {
		return err
	}
	for _, obj := range toDelete {
		err = errors.Join(err, client.IgnoreNotFound(conn.Delete(ctx, obj)))
	}
	return err
}
