package controllers

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/paused"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/enqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// controlPlaneReconciler gives a NestedControlPlane its Services, certificates, components and kubeconfig.
type controlPlaneReconciler struct {
	reconciler.Base
	mapper            enqueue.Mapper
	controlPlaneTasks *async.Runner
	budget            *rolloutBudget
	addresses         *netpol.AddressWatcher
	Connect           func(*rest.Config, client.Options) (client.Client, error)
	ImageRegistry     string
	MaxDeletedTenants int
}

// scope is the state of one reconcile. Each phase adds to it.
type scope struct {
	reconciler.Timer
	cp *v1alpha1.NestedControlPlane
	// saved is cp as the server has it.
	saved   *v1alpha1.NestedControlPlane
	cluster *clusterv1.Cluster
	tenant  workload.Tenant
	// registry is the default of spec.images.registry.
	registry string

	// components holds those that exist, by name.
	components map[string]v1alpha1.Component
	// held names the components whose change has to wait.
	held map[string]bool
	// replacing is set when a component's pods are about to be replaced.
	replacing bool

	// nestedCluster is the Cluster's NestedCluster, if it has one.
	nestedCluster *infrav1.NestedCluster
	// waker is a ready waker's pod, and wakerInFront says that the users' Service is to select it.
	waker        *corev1.Pod
	wakerInFront bool
	// inherited says, during a deletion, that what an earlier control plane retained is still to be kept.
	inherited bool
	backingUp bool

	users, internal *corev1.Service
	// serviceErr is why the users' Service is not exposed as the spec asks.
	serviceErr error
	roots      roots
	shared     *etcd.External
	// configurations are the API server's optional files, and authorization those of its authorizers.
	configurations, authorization ssa.Data
	// certificateHashes holds the digest of each component's Secret.
	certificateHashes map[string]string
	// admin is the certificate in the provider's own kubeconfig.
	admin  pki.Pair
	userCA userAuthority
	// sharedCA says that the provider made a cluster CA that is still trusted, and signed people's certificates with it.
	sharedCA bool

	// errs are those of the phases so far.
	errs []error
	// pending and unexposed keep the spec from being in effect, and hold up no phase.
	pending, unexposed health.Problem
}

// Reconcile implements reconcile.Reconciler.
func (r *controlPlaneReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cp := &v1alpha1.NestedControlPlane{}
	// Its status records phases, none of which must be gone through twice.
	if err := r.Live.Get(ctx, req.NamespacedName, cp); err != nil || !r.Scope.Has(cp) {
		if client.IgnoreNotFound(err) == nil {
			r.controlPlaneTasks.Forget(req.NamespacedName)
			r.releaseRolloutSlot(req.NamespacedName)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster, err := util.GetOwnerCluster(ctx, r.Client, cp.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if isPaused, patched, err := paused.EnsurePausedCondition(ctx, r.Client, cluster, cp); err != nil || isPaused || patched {
		if isPaused {
			r.controlPlaneTasks.Forget(req.NamespacedName)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s := &scope{cp: cp, saved: cp.DeepCopy(), cluster: cluster, Timer: reconciler.NewTimer(r.Clock.Now()), registry: r.ImageRegistry}
	if s.nestedCluster, err = lookup.NestedCluster(ctx, r.Client, cluster); err != nil {
		return ctrl.Result{}, err
	}
	s.tenant = workload.Tenant{Namespace: cp.Namespace, Cluster: cp.Labels[clusterv1.ClusterNameLabel], ControlPlane: cp.Name}
	if cluster != nil {
		s.tenant.Cluster = cluster.Name
	}
	switch {
	case s.ending():
		return requeue.After(r.remove(ctx, s))
	case cluster == nil:
		waiting := health.Problem{Reason: v1alpha1.WaitingForClusterReason, Message: "No Cluster names this control plane in its spec.controlPlaneRef"}
		health.SetCondition(cp, v1alpha1.AvailableCondition, waiting)
		health.SetCondition(cp, v1alpha1.ReadyCondition, waiting)
		return requeue.After(0, r.saveStatus(ctx, s))
	}

	if err := r.findComponents(ctx, s); err != nil {
		return ctrl.Result{}, err
	}
	err = r.runPhases(ctx, s)
	if requeue.IsStale(err) {
		return requeue.After(0, err)
	}
	s.report(err)
	if health.IsWait(err) {
		err = nil
	}
	return requeue.After(s.Delay(), errors.Join(err, r.saveStatus(ctx, s)))
}

// claim writes what is ours outside the status, before anything is made.
func (r *controlPlaneReconciler) claim(ctx context.Context, s *scope) error {
	next := s.cp.DeepCopy()
	controllerutil.AddFinalizer(next, keys.ControlPlaneFinalizer)
	annotations.AddAnnotations(next, map[string]string{
		clusterctlv1.BlockMoveAnnotation: "clusterctl move carries no volume, so the tenant would arrive empty. Move it with " +
			"'kubectl nested backup' here and 'kubectl nested restore' there: see docs/backup.md",
	})
	if endpoint := &next.Spec.ControlPlaneEndpoint; !endpoint.IsValid() {
		*endpoint = s.cluster.Spec.ControlPlaneEndpoint
		if !endpoint.IsValid() {
			*endpoint = clusterv1.APIEndpoint{Host: s.tenant.Host(names.APIServer), Port: workload.APIServerPort}
		}
	}
	if equality.Semantic.DeepEqual(s.cp, next) {
		return nil
	}
	if err := r.Client.Patch(ctx, next, client.MergeFromWithOptions(s.cp, client.MergeFromWithOptimisticLock{}), ssa.FieldManager); err != nil {
		return err
	}
	s.cp, s.saved = next, next.DeepCopy()
	return nil
}

// setOwnAnnotation sets one of the control plane's annotations, or with no value removes it.
func (r *controlPlaneReconciler) setOwnAnnotation(ctx context.Context, s *scope, key, value string) error {
	next := s.saved.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	if value == "" {
		delete(next.Annotations, key)
	}
	if maps.Equal(next.Annotations, s.saved.Annotations) {
		return nil
	}
	if err := r.Client.Patch(ctx, next, client.MergeFromWithOptions(s.saved, client.MergeFromWithOptimisticLock{}), ssa.FieldManager); err != nil {
		return err
	}
	s.cp.ObjectMeta, s.saved = *next.ObjectMeta.DeepCopy(), next
	return nil
}

func (r *controlPlaneReconciler) saveStatus(ctx context.Context, s *scope) error {
	if err := r.PatchStatus(ctx, s.saved, s.cp); err != nil {
		return err
	}
	s.saved = s.cp.DeepCopy()
	return nil
}

func (s *scope) key() client.ObjectKey { return client.ObjectKeyFromObject(s.cp) }

// ownObject returns the metadata by which one of a control plane's objects is looked up.
func (s *scope) ownObject(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.tenant.Namespace, Name: name}
}
