package tenants

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

// CacheOptions returns what the manager of a Registry is to cache. NestedClusters are read in every namespace, as an id
// must be unique among all of them.
func CacheOptions(scope daemon.Scope) cache.Options {
	labelled := func(key string, operator selection.Operator) labels.Selector {
		requirement, err := labels.NewRequirement(key, operator, nil)
		utilruntime.Must(err)
		return labels.NewSelector().Add(*requirement)
	}
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&clusterv1.Cluster{}: {Namespaces: scope.Namespaces()},
			&corev1.Node{}:       {Transform: netpol.TrimNode},
			&corev1.Namespace{}:  {Label: labelled(keys.Tenant, selection.DoesNotExist)},
			&corev1.Secret{}: {
				Namespaces: scope.Namespaces(),
				Label:      labelled(clusterv1.ClusterNameLabel, selection.Exists),
				Field:      fields.OneTermEqualSelector("type", string(clusterv1.ClusterSecretType)),
				Transform:  keepOnlyKubeconfigs,
			},
		},
	}
}

// keepOnlyKubeconfigs keeps the tenants' CA keys out of this process's memory.
func keepOnlyKubeconfigs(obj any) (any, error) {
	if s, ok := obj.(*corev1.Secret); ok {
		s.ManagedFields = nil
		if !strings.HasSuffix(s.Name, "-kubeconfig") {
			s.Data, s.Annotations = nil, nil
		}
	}
	return obj, nil
}

// inputIndex finds NestedClusters by their profile and by their kubeconfig.
const inputIndex = "input"

func profileInput(name string) string { return "profile/" + name }

func secretInput(namespace, name string) string { return "secret/" + namespace + "/" + name }

func inputs(obj client.Object) []string {
	all := []string{profileInput(obj.(*infrav1.NestedCluster).Spec.Profile)}
	for _, owner := range obj.GetOwnerReferences() {
		all = append(all, secretInput(obj.GetNamespace(), secret.Name(owner.Name, secret.Kubeconfig)))
	}
	return all
}

// Index prepares a manager's cache for a Directory, unless that has been done.
func Index(ctx context.Context, mgr ctrl.Manager) error {
	informer, err := mgr.GetCache().GetInformer(ctx, &infrav1.NestedCluster{})
	if err != nil {
		return err
	}
	if shared, ok := informer.(toolscache.SharedIndexInformer); ok && shared.GetIndexer().GetIndexers()["field:"+idIndex] != nil {
		return nil
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1.NestedCluster{}, inputIndex, inputs); err != nil {
		return err
	}
	return mgr.GetFieldIndexer().IndexField(ctx, &infrav1.NestedCluster{}, idIndex, func(obj client.Object) []string {
		return []string{obj.(*infrav1.NestedCluster).Spec.TenantID}
	})
}

// SetupWithManager has the registry run while the manager leads.
func (r *Registry) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	if err := Index(ctx, mgr); err != nil {
		return err
	}
	probed := make(chan event.GenericEvent, 1)
	if r.Probe != nil {
		r.Probe.Changed = func() {
			select {
			case probed <- event.GenericEvent{Object: &infrav1.NestedCluster{}}:
			default:
			}
		}
		if err := mgr.Add(r.Probe); err != nil {
			return err
		}
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("tenants").
		For(&infrav1.NestedCluster{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Watches(&infrav1.NestedCluster{}, r.enqueue(func(obj client.Object) client.ListOption {
			return client.MatchingFields{idIndex: obj.(*infrav1.NestedCluster).Spec.TenantID}
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&infrav1.TenantProfile{}, r.enqueue(func(obj client.Object) client.ListOption {
			return client.MatchingFields{inputIndex: profileInput(obj.GetName())}
		})).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.(*clusterv1.Cluster).Spec.InfrastructureRef.Name}}}
		})).
		Watches(&corev1.Secret{}, r.enqueue(func(obj client.Object) client.ListOption {
			return client.MatchingFields{inputIndex: secretInput(obj.GetNamespace(), obj.GetName())}
		})).
		Watches(&corev1.Namespace{}, r.enqueue(func(obj client.Object) client.ListOption { return client.InNamespace(obj.GetName()) })).
		WatchesRawSource(source.Func(r.useQueue)).
		WatchesRawSource(source.Channel(probed, r.enqueue(func(client.Object) client.ListOption { return client.InNamespace(metav1.NamespaceAll) }))).
		Complete(r)
}

// enqueue returns a handler that enqueues the NestedClusters to which an object matters.
func (r *Registry) enqueue(matters func(client.Object) client.ListOption) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []ctrl.Request {
		var all infrav1.NestedClusterList
		if err := r.List(ctx, &all, matters(obj), client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not list NestedClusters")
		}
		var requests []ctrl.Request
		for i := range all.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&all.Items[i])})
		}
		return requests
	})
}
