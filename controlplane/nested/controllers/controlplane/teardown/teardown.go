// Package teardown deletes what a control plane made, except the data that is to be kept.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/externaletcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/protection"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rootkeys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// drainTime is how long an API server that is told to stop goes on serving. Its etcd is told to stop only after that, and
// itself serves for long enough that the last requests end.
const drainTime = 2 * time.Second

// Reconciler finalizes a NestedControlPlane.
type Reconciler struct {
	phase.Clients
	Keys         rootkeys.Store
	Protection   protection.Reconciler
	ExternalEtcd externaletcd.Reconciler
}

// Reconcile deletes all that the control plane made, and returns when to look again. It needs neither the Cluster nor the
// tenant, and does not wait for the garbage collector, which is slow to learn of new kinds.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) (time.Duration, error) {
	if !controllerutil.ContainsFinalizer(s.ControlPlane, keys.ControlPlaneFinalizer) {
		return 0, nil
	}
	if controllerutil.ContainsFinalizer(s.ControlPlane, keys.RetentionFinalizer) {
		// Nothing goes before the deletion is recorded. The removal of that finalizer is an event.
		return 0, nil
	}
	left, err := r.sweep(ctx, s)
	if err == nil && left == "" {
		controllerutil.RemoveFinalizer(s.ControlPlane, keys.ControlPlaneFinalizer)
		patch := client.MergeFromWithOptions(s.Saved, client.MergeFromWithOptimisticLock{})
		return 0, client.IgnoreNotFound(r.Client.Patch(ctx, s.ControlPlane, patch, ssa.FieldManager))
	}
	deleting := health.Problem{Reason: clusterv1.DeletingReason, Message: "Waiting for " + left + " to be deleted"}
	if err != nil {
		deleting.Message = health.FromError(err).Message
	}
	s.ControlPlane.Status.ObservedGeneration = s.ControlPlane.Generation
	health.SetActivity(s.ControlPlane, clusterv1.DeletingCondition, true, deleting.Message)
	health.SetCondition(s.ControlPlane, v1alpha1.AvailableCondition, deleting)
	health.SetCondition(s.ControlPlane, v1alpha1.ReadyCondition, deleting)
	// Look often at first, and seldom at a deletion that is stuck.
	recheck := min(max(s.Now.Sub(s.TeardownStart())/20, 250*time.Millisecond), 30*time.Second)
	return recheck, errors.Join(err, r.SaveStatus(ctx, s))
}

// sweep deletes in stages, and names an object of the first stage that is not over.
func (r Reconciler) sweep(ctx context.Context, s *scope.Scope) (string, error) {
	if err := r.applyRetention(ctx, s); err != nil {
		return "", err
	}
	var kinds []client.ObjectList
	for _, k := range component.Kinds {
		kinds = append(kinds, k.NewList())
	}
	workloads, err := r.list(ctx, s.ControlPlane, append(kinds, &appsv1.StatefulSetList{}, &appsv1.DeploymentList{}, &corev1.PodList{})...)
	if err != nil {
		return "", err
	}
	// An API server stops slowly once its etcd is gone.
	clients := slices.DeleteFunc(slices.Clone(workloads), func(obj client.Object) bool {
		return obj.GetLabels()[keys.Component] == names.Etcd || drained(obj, s.Now)
	})
	if len(clients) > 0 {
		return r.deleteAll(ctx, clients)
	}
	var claims []client.Object
	if !s.Retains() {
		if claims, err = r.list(ctx, s.ControlPlane, &corev1.PersistentVolumeClaimList{}); err != nil {
			return "", err
		}
	}
	// The NetworkPolicies must outlast the pods.
	if len(workloads) > 0 {
		left, err := r.deleteAll(ctx, workloads)
		if err == nil {
			_, err = r.deleteAll(ctx, claims)
		}
		return left, err
	}
	if !r.ExternalEtcd.Leave(ctx, s) {
		return "the data in the external etcd", nil
	}
	rest, err := r.list(ctx, s.ControlPlane, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &networkingv1.IngressList{},
		&networkingv1.NetworkPolicyList{}, &policyv1.PodDisruptionBudgetList{}, &corev1.SecretList{}, &discoveryv1.EndpointSliceList{})
	if err != nil {
		return "", err
	}
	return r.deleteAll(ctx, append(rest, claims...))
}

// drained reports whether an object is a pod that has been stopping for drainTime.
func drained(obj client.Object, now time.Time) bool {
	pod, ok := obj.(*corev1.Pod)
	if !ok || pod.DeletionTimestamp == nil {
		return false
	}
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	return now.Sub(pod.DeletionTimestamp.Add(-grace)) >= drainTime
}

// list returns the control plane's objects of some kinds. It reads past the cache, which may lack the newest.
func (r Reconciler) list(ctx context.Context, cp *v1alpha1.NestedControlPlane, kinds ...client.ObjectList) (objects []client.Object, err error) {
	for _, list := range kinds {
		if err := r.Live.List(ctx, list, client.InNamespace(cp.Namespace), client.MatchingLabels{keys.ControlPlane: names.Label(cp.Name)}); err != nil {
			return nil, err
		}
		items, err := meta.ExtractList(list)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if obj := item.(client.Object); madeByProvider(obj) {
				objects = append(objects, obj)
			}
		}
	}
	return objects, nil
}

// deleteAll deletes the objects in order, and names the last.
func (r Reconciler) deleteAll(ctx context.Context, objects []client.Object) (last string, err error) {
	for _, obj := range objects {
		kind, err := r.Client.GroupVersionKindFor(obj)
		if err != nil {
			return "", err
		}
		last = kind.Kind + " " + obj.GetName()
		if err := r.Delete(ctx, obj); err != nil {
			return "", fmt.Errorf("deleting %s: %w", last, err)
		}
	}
	return last, nil
}

// madeByProvider tells the provider's objects from those that a user made with a copy of their labels.
func madeByProvider(obj client.Object) bool {
	owner := metav1.GetControllerOf(obj)
	switch obj.(type) {
	case *corev1.Pod:
		return owner != nil && (owner.Kind == "StatefulSet" || owner.APIVersion == v1alpha1.GroupVersion.String())
	case *corev1.Secret, *corev1.Service, *discoveryv1.EndpointSlice, *corev1.ConfigMap, *networkingv1.Ingress, *policyv1.PodDisruptionBudget, *appsv1.Deployment:
		return owner != nil && owner.APIVersion == v1alpha1.GroupVersion.String()
	}
	// Claims have no owner, and a workload that lost its own would bring its pods back.
	return owner == nil || owner.APIVersion == v1alpha1.GroupVersion.String()
}

// applyRetention applies spec.lifetime.volumes to the keys and the tenant's volumes as it is now, which may have changed a moment ago.
func (r Reconciler) applyRetention(ctx context.Context, s *scope.Scope) error {
	for _, purpose := range workload.KeySecrets {
		root := &corev1.Secret{}
		err := r.Live.Get(ctx, s.SecretKey(purpose), root)
		if err == nil {
			s.Inherited = s.Inherited || s.Inherits(root)
			err = r.Keys.Write(ctx, s, root, func() (ssa.Data, error) { return root.Data, nil })
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return r.Protection.AnnotateNestedCluster(ctx, s)
}
