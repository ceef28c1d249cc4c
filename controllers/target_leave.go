package controllers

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

var inTargets = labels.Set{keys.Shard: targetcluster.Shard}

// tenantIDs returns those of this cluster. Another may use the same target.
func (r *TargetReconciler) tenantIDs(ctx context.Context) (sets.Set[string], error) {
	var all v1alpha1.NestedClusterList
	err := r.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
	ids := sets.New[string]()
	for i := range all.Items {
		ids.Insert(all.Items[i].Spec.TenantID)
	}
	return ids, err
}

// countPods says how far a drain has come. The syncer does the evicting.
func (r *TargetReconciler) countPods(ctx context.Context, target *v1alpha1.Target, v *visit) error {
	ids, err := r.tenantIDs(ctx)
	if err != nil || target.Status.Identity == "" {
		return err
	}
	var all int32
	var staying []string
	err = eachLivePod(ctx, v, inTargets.AsSelector(), func(pod *corev1.Pod) {
		if !ids.Has(pod.Labels[keys.Tenant]) {
			return
		}
		if all++; pod.Annotations[podspec.DaemonAnnotation] == "" {
			staying = append(staying, pod.Namespace+"/"+pod.Name)
		}
	})
	if err != nil {
		return err
	}
	if target.Status.Pods = all; len(staying) > 0 {
		err = because(v1alpha1.DrainingReason, "Pods that have yet to leave: %d, such as %s. A disruption budget or a paused tenant can hold them", len(staying), staying[0])
	}
	if target.Draining() {
		setTargetCondition(target, v1alpha1.DrainedCondition, v1alpha1.DrainedReason, err)
	}
	return nil
}

// release lets a deleted Target go once it is empty. One that cannot be reached, when v is nil, or whose pods cannot be
// counted, or that cannot be emptied, goes after its grace period and keeps what it has.
func (r *TargetReconciler) release(ctx context.Context, target *v1alpha1.Target, v *visit, counted bool) (err error) {
	var failing time.Time
	switch {
	case target.Status.Identity == "":
	case v == nil:
		failing = meta.FindStatusCondition(target.Status.Conditions, v1alpha1.ReachableCondition).LastTransitionTime.Time
	case counted && !meta.IsStatusConditionTrue(target.Status.Conditions, v1alpha1.DrainedCondition):
		v.balked = time.Time{}
		return nil
	default:
		if counted {
			err = r.empty(ctx, v)
		}
		if !counted || err != nil {
			v.balked = cmp.Or(v.balked, r.Clock.Now())
			failing = v.balked
		}
	}
	if !failing.IsZero() && r.Clock.Since(failing) < target.Spec.Grace() {
		return err
	}
	changed := target.DeepCopy()
	controllerutil.RemoveFinalizer(changed, keys.TargetFinalizer)
	return client.IgnoreNotFound(r.Client.Patch(ctx, changed, client.MergeFromWithOptions(target, client.MergeFromWithOptimisticLock{})))
}

// empty deletes the tenants' namespaces. One with a claim stays, so that no data goes
// unasked, and loses what would go on acting: its pods, their Secrets, and the Services that answer at this cluster's addresses.
func (r *TargetReconciler) empty(ctx context.Context, v *visit) error {
	ids, err := r.tenantIDs(ctx)
	if err != nil {
		return err
	}
	ours := func(list client.ObjectList) (objects []client.Object) {
		err = errors.Join(err, v.List(ctx, list, client.MatchingLabels(inTargets)))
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
	doomed := slices.DeleteFunc(ours(&corev1.NamespaceList{}), func(namespace client.Object) bool { return kept.Has(namespace.GetName()) })
	for _, obj := range slices.Concat(ours(&corev1.PodList{}), ours(&corev1.ServiceList{}), ours(&corev1.SecretList{})) {
		if kept.Has(obj.GetNamespace()) {
			doomed = append(doomed, obj)
		}
	}
	if err != nil {
		return err
	}
	for _, obj := range doomed {
		err = errors.Join(err, client.IgnoreNotFound(v.Delete(ctx, obj)))
	}
	return err
}
