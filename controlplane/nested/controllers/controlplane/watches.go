package controlplane

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rollout"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/syncstate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/enqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	addressesChanged := make(chan event.GenericEvent, 1)
	r.networkPolicy.Addresses.Changed = func(before, now netpol.Cluster) {
		if !before.Inside.Equal(now.Inside) && len(addressesChanged) == 0 {
			addressesChanged <- event.GenericEvent{Object: &corev1.Node{}}
		}
	}
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request { return r.mapper.ForAll(ctx) })
	b := ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.NestedControlPlane{}).
		// These are only read from the cache.
		Watches(&infrav1.DeletedTenantRecord{}, handler.Funcs{}).
		Owns(&corev1.Service{}).
		Owns(&discoveryv1.EndpointSlice{}).
		Owns(&corev1.Pod{}).
		Owns(&appsv1.Deployment{}).
		Owns(&networkingv1.Ingress{}).
		Owns(&networkingv1.NetworkPolicy{}).
		Watches(&infrav1.TenantProfile{}, all).
		WatchesRawSource(source.Channel(addressesChanged, all)).
		WatchesRawSource(r.Tasks).
		Watches(&corev1.Pod{}, all, builder.WithPredicates(predicate.NewPredicateFuncs(func(pod client.Object) bool {
			return pod.GetNamespace() == r.OwnNamespace && labels.SelectorFromSet(names.WakerLabels()).Matches(labels.Set(pod.GetLabels()))
		}))).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.mapper.ForClusterLabel), builder.WithPredicates(rollout.EtcdAdvanced)).
		Watches(&infrav1.NestedCluster{}, handler.EnqueueRequestsFromMapFunc(r.mapper.ForClusterLabel), builder.WithPredicates(predicate.Or(enqueue.IgnoreStatusChanges, syncstate.Changed))).
		Watches(&v1alpha1.NestedBackup{}, handler.EnqueueRequestsFromMapFunc(r.mapper.ForBackup)).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.forPeerAddresses), builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			remotePods := func(obj client.Object) sets.Set[string] {
				return sets.New(targetcluster.PeerAddresses(obj.(*corev1.ConfigMap).Data).PodsOutside("")...)
			}
			return !remotePods(e.ObjectOld).Equal(remotePods(e.ObjectNew))
		}})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.forSecret)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(enqueue.ForCluster), builder.WithPredicates(enqueue.IgnoreStatusChanges)).
		WithOptions(requeue.ControllerOptions(r.Concurrency))
	for _, k := range component.Kinds {
		b = b.Owns(k.New())
	}
	return errors.Join(mgr.Add(r.networkPolicy.Addresses), b.Complete(r))
}

// forSecret goes by label, as the CAs that users bring have no owner. The serving CA and an external etcd's Secret
// concern every control plane.
func (r *Reconciler) forSecret(ctx context.Context, obj client.Object) []ctrl.Request {
	sharedEtcd := obj.GetNamespace() == r.OwnNamespace && obj.(*corev1.Secret).Data["endpoints"] != nil
	if sharedEtcd || client.ObjectKeyFromObject(obj) == r.ServingAuthority() {
		return r.mapper.ForAll(ctx)
	}
	return r.mapper.ForClusterLabel(ctx, obj)
}

func (r *Reconciler) forPeerAddresses(ctx context.Context, obj client.Object) (requests []ctrl.Request) {
	var nestedClusters infrav1.NestedClusterList
	if obj.GetName() != targetcluster.PeerAddressesName || r.Client.List(ctx, &nestedClusters, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	for i := range nestedClusters.Items {
		if nestedClusters.Items[i].Spec.TenantID == obj.GetLabels()[keys.Tenant] {
			requests = append(requests, r.mapper.ForClusterLabel(ctx, &nestedClusters.Items[i])...)
		}
	}
	return requests
}
