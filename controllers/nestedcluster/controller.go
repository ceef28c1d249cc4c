// Package nestedcluster gives each tenant its id and shard, and fulfils Cluster API's contract for an infrastructure
// cluster.
package nestedcluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/paused"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler owns a NestedCluster's tenant id, shard, provisioned flag, kubelet client keys and Paused condition. The
// syncer and the retention controller write its other fields.
type Reconciler struct {
	Client client.Client
	Scope  daemon.Scope
	// Concurrency is how many NestedClusters are reconciled at once.
	Concurrency int
	Shards      ShardPicker
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	byLabel := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []ctrl.Request {
		cluster := &clusterv1.Cluster{}
		key := client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetLabels()[clusterv1.ClusterNameLabel]}
		if r.Client.Get(ctx, key, cluster) != nil {
			return nil // The Cluster's creation triggers a reconcile of its own.
		}
		return requestForCluster(ctx, cluster)
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.NestedCluster{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(requestForCluster), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&controlplanev1.NestedControlPlane{}, byLabel).
		Watches(&corev1.Secret{}, byLabel).
		WithOptions(controller.Options{MaxConcurrentReconciles: r.Concurrency}).
		Complete(r)
}

func requestForCluster(_ context.Context, obj client.Object) []ctrl.Request {
	cluster, ok := obj.(*clusterv1.Cluster)
	if !ok || cluster.Spec.InfrastructureRef.Kind != "NestedCluster" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.InfrastructureRef.Name}}}
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	err := r.reconcile(ctx, req.NamespacedName)
	if apierrors.IsConflict(err) {
		return ctrl.Result{}, nil // The conflicting write triggers another reconcile.
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *Reconciler) reconcile(ctx context.Context, key client.ObjectKey) error {
	nested := &v1alpha1.NestedCluster{}
	if err := r.Client.Get(ctx, key, nested); err != nil || !r.Scope.Has(nested) {
		return err
	}
	cluster, err := util.GetOwnerCluster(ctx, r.Client, nested.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	before := nested.DeepCopy()
	if isPaused, patched, err := paused.EnsurePausedCondition(ctx, r.Client, cluster, nested); err != nil || isPaused || patched {
		return err
	}
	// Both patches need their optimistic lock. A stale read could otherwise give a new object of the same name the old
	// one's id, or undo the syncer's conditions.
	next, err := r.withIDAndShard(ctx, before)
	if err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(before, next) {
		return ssa.Patch(ctx, r.Client, before, next)
	}
	if cluster != nil {
		if err := r.updateStatus(ctx, nested, cluster); err != nil {
			return err
		}
	}
	return ssa.PatchStatus(ctx, r.Client, before, nested)
}

// withIDAndShard returns a copy that has a tenant id and a shard.
func (r *Reconciler) withIDAndShard(ctx context.Context, nested *v1alpha1.NestedCluster) (*v1alpha1.NestedCluster, error) {
	next := nested.DeepCopy()
	if next.Spec.TenantID == "" {
		next.Spec.TenantID = string(next.UID)
	}
	if metav1.HasLabel(next.ObjectMeta, keys.Shard) {
		return next, nil
	}
	shard, err := r.Shards.Pick(ctx, nested)
	metav1.SetMetaDataLabel(&next.ObjectMeta, keys.Shard, shard)
	return next, err
}

func (r *Reconciler) updateStatus(ctx context.Context, nested *v1alpha1.NestedCluster, cluster *clusterv1.Cluster) (err error) {
	if nested.Status.KubeletClientKeys, err = r.kubeletClientKeys(ctx, cluster); err != nil {
		return err
	}
	if ptr.Deref(nested.Status.Initialization.Provisioned, false) {
		return nil
	}
	provisioned, err := r.provisioned(ctx, cluster)
	if provisioned {
		nested.Status.Initialization.Provisioned = new(true)
	}
	return err
}

// provisioned decides when Cluster API first dials the tenant. After a failed dial Cluster API waits 30 seconds, so the
// infrastructure is reported only once a NestedControlPlane can be dialled. Other providers' control planes wait for the
// infrastructure, so for them it is reported at once.
func (r *Reconciler) provisioned(ctx context.Context, cluster *clusterv1.Cluster) (bool, error) {
	ref := cluster.Spec.ControlPlaneRef
	if !ref.IsDefined() && cluster.Spec.Topology.IsDefined() {
		return false, nil // The topology controller has not set the control plane yet.
	}
	if ref.Kind != controlplanev1.NestedControlPlaneKind {
		return true, nil
	}
	cp := &controlplanev1.NestedControlPlane{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}, cp); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	// The Service has led to a single API server since its pod started, so every node has the route when that is ready.
	ownService := workload.Tenant{Namespace: cp.Namespace, Cluster: cluster.Name}.Host(names.APIServer)
	if ptr.Deref(cp.Spec.Replicas, 1) == 1 && cp.Spec.ControlPlaneEndpoint.Host == ownService && conditions.IsTrue(cp, controlplanev1.APIServerAvailableCondition) &&
		ptr.Deref(cp.Status.Initialization.ControlPlaneInitialized, false) {
		return true, nil
	}
	// Available comes one pod start later than initialized, by which time any other route has had time to follow.
	return conditions.IsTrue(cp, controlplanev1.AvailableCondition), nil
}
