// Package controllers is the manager's part in the infrastructure kinds: a tenant's identity and its contract with
// Cluster API, the shipped profiles, and the certificates of the syncer and the vn-agent.
package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/paused"
	"sigs.k8s.io/cluster-api/util/secret"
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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// maxKeys is the bound of status.kubeletClientKeys.
const maxKeys = 8

// NestedClusterReconciler owns a NestedCluster's tenant id, shard, provisioned flag, kubelet client keys and Paused
// condition. All else on it is the syncer's.
type NestedClusterReconciler struct {
	Client client.Client
	Scope  daemon.Scope
	// Concurrency is how many NestedClusters are reconciled at once.
	Concurrency int
	// Leases, if set, reads those in the provider's namespace. Otherwise every tenant goes to the first shard.
	Leases client.Reader
}

// SetupWithManager adds the controller to a manager.
func (r *NestedClusterReconciler) SetupWithManager(mgr ctrl.Manager) error {
	byLabel := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []ctrl.Request {
		cluster := &clusterv1.Cluster{}
		key := client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetLabels()[clusterv1.ClusterNameLabel]}
		if r.Client.Get(ctx, key, cluster) != nil {
			return nil // When the Cluster appears, that is an event of its own.
		}
		return forCluster(ctx, cluster)
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.NestedCluster{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(forCluster), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&controlplanev1.NestedControlPlane{}, byLabel).
		Watches(&corev1.Secret{}, byLabel).
		WithOptions(controller.Options{MaxConcurrentReconciles: r.Concurrency}).
		Complete(r)
}

func forCluster(_ context.Context, obj client.Object) []ctrl.Request {
	cluster, ok := obj.(*clusterv1.Cluster)
	if !ok || cluster.Spec.InfrastructureRef.Kind != "NestedCluster" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.InfrastructureRef.Name}}}
}

// Reconcile implements reconcile.Reconciler.
func (r *NestedClusterReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	err := r.reconcile(ctx, req.NamespacedName)
	if apierrors.IsConflict(err) {
		return ctrl.Result{}, nil // The change that got in the way is an event too.
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *NestedClusterReconciler) reconcile(ctx context.Context, key client.ObjectKey) error {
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
	// The lock keeps a stale read from giving a new object of the same name the old one's id, or undoing the syncer's
	// conditions.
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	if next, err := r.identified(ctx, before); err != nil {
		return err
	} else if !equality.Semantic.DeepEqual(before, next) {
		return r.Client.Patch(ctx, next, patch)
	}
	if cluster != nil {
		if err := r.report(ctx, nested, cluster); err != nil {
			return err
		}
	}
	if equality.Semantic.DeepEqual(before, nested) {
		return nil
	}
	return r.Client.Status().Patch(ctx, nested, patch)
}

// identified returns a copy that has a tenant id and a shard.
func (r *NestedClusterReconciler) identified(ctx context.Context, nested *v1alpha1.NestedCluster) (*v1alpha1.NestedCluster, error) {
	next := nested.DeepCopy()
	if next.Spec.TenantID == "" {
		next.Spec.TenantID = string(next.UID)
	}
	if metav1.HasLabel(next.ObjectMeta, keys.Shard) {
		return next, nil
	}
	shard, err := r.shardFor(ctx, nested)
	metav1.SetMetaDataLabel(&next.ObjectMeta, keys.Shard, shard)
	return next, err
}

func (r *NestedClusterReconciler) report(ctx context.Context, nested *v1alpha1.NestedCluster, cluster *clusterv1.Cluster) (err error) {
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

// provisioned decides when Cluster API first dials the tenant, after a failure of which it waits 30 seconds. Our own
// control plane does not wait for the infrastructure, so that can wait for it. Other providers' do.
func (r *NestedClusterReconciler) provisioned(ctx context.Context, cluster *clusterv1.Cluster) (bool, error) {
	ref := cluster.Spec.ControlPlaneRef
	if !ref.IsDefined() && cluster.Spec.Topology.IsDefined() {
		return false, nil // The topology controller has yet to say which it is.
	}
	if ref.Kind != controlplanev1.NestedControlPlaneKind {
		return true, nil
	}
	cp := &controlplanev1.NestedControlPlane{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}, cp); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	// Available comes a pod's start later than initialized, by when the Service has had time to reach every node.
	return conditions.IsTrue(cp, controlplanev1.AvailableCondition), nil
}

// kubeletClientKeys returns the pins by which the vn-agent knows the tenant's API server: as a kubelet's client, and as
// the front proxy of the metrics API. With no certificate it knows none.
func (r *NestedClusterReconciler) kubeletClientKeys(ctx context.Context, cluster *clusterv1.Cluster) ([]string, error) {
	var pins []string
	for _, source := range []struct{ secret, file string }{
		{secret.Name(cluster.Name, names.KubeletClient), workload.Own},
		{workload.Tenant{Cluster: cluster.Name}.CertificatesName(names.APIServer), workload.ProxyClient},
	} {
		found := &corev1.Secret{}
		if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: source.secret}, found); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// During a rotation, pods that have yet to be replaced call with the former one.
		certs, err := certutil.ParseCertsPEM(slices.Concat(found.Data[workload.CertFile(source.file)], found.Data[workload.FormerCertFile(source.file)]))
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "The vn-agent will not know the tenant by this certificate", "Secret", found.Name, "key", workload.CertFile(source.file))
		}
		for _, cert := range certs {
			// A chain's CA may be shared between tenants, and is no caller.
			if key := pubkeypin.Of(cert); !cert.IsCA && !slices.Contains(pins, key) && len(pins) < maxKeys {
				pins = append(pins, key)
			}
		}
	}
	return pins, nil
}
