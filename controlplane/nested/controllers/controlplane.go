package controllers

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/paused"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/owned"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// renewalCheck is the longest time between two looks at a control plane's certificates.
const renewalCheck = time.Hour

// controlPlaneReconciler gives a NestedControlPlane its Services, certificates, components and kubeconfig.
type controlPlaneReconciler struct {
	reconciler
}

// scope is the state of one reconcile. Each phase adds to it.
type scope struct {
	cp *v1alpha1.NestedControlPlane
	// saved is cp as the server has it.
	saved   *v1alpha1.NestedControlPlane
	cluster *clusterv1.Cluster
	tenant  workload.Tenant
	now     time.Time

	// components holds those that exist, by name.
	components map[string]v1alpha1.Component
	// replacing is set when a component's pods are about to be replaced.
	replacing bool

	users, internal *corev1.Service
	ca              *pki.Authority
	// certificateHashes holds the digest of each component's Secret.
	certificateHashes map[string]string
}

// Reconcile implements reconcile.Reconciler.
func (r *controlPlaneReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cp := &v1alpha1.NestedControlPlane{}
	if err := r.Client.Get(ctx, req.NamespacedName, cp); err != nil || !r.Scope.Has(cp) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster, err := util.GetOwnerCluster(ctx, r.Client, cp.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if isPaused, patched, err := paused.EnsurePausedCondition(ctx, r.Client, cluster, cp); err != nil || isPaused || patched {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s := &scope{cp: cp, saved: cp.DeepCopy(), cluster: cluster, now: r.Clock.Now()}
	switch {
	case cp.DeletionTimestamp != nil:
		return result(r.remove(ctx, s))
	case cluster == nil:
		waiting := health.Problem{Reason: v1alpha1.WaitingForClusterReason, Message: "No Cluster names this control plane in its spec.controlPlaneRef"}
		setHealth(cp, v1alpha1.AvailableCondition, waiting)
		setHealth(cp, v1alpha1.ReadyCondition, waiting)
		return result(0, r.saveStatus(ctx, s))
	}

	s.tenant = workload.Tenant{Namespace: cp.Namespace, Cluster: cluster.Name, ControlPlane: cp.Name}
	if err := r.findComponents(ctx, s); err != nil {
		return ctrl.Result{}, err
	}
	for _, phase := range []func(context.Context, *scope) error{
		r.claim, r.recordDecisions, r.ensureServices, r.ensureCertificates, r.ensureComponents, r.ensureKubeconfig,
	} {
		if err = phase(ctx, s); err != nil {
			break
		}
	}
	if stale(err) {
		return result(0, err)
	}
	s.report(err)
	return result(s.nextCheck(), errors.Join(err, r.saveStatus(ctx, s)))
}

// claim writes what is ours outside the status, before anything is made.
func (r *controlPlaneReconciler) claim(ctx context.Context, s *scope) error {
	next := s.cp.DeepCopy()
	controllerutil.AddFinalizer(next, keys.ControlPlaneFinalizer)
	annotations.AddAnnotations(next, map[string]string{
		clusterctlv1.BlockMoveAnnotation: "clusterctl move carries no volume, so the tenant would arrive empty",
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
	if err := r.Client.Patch(ctx, next, client.MergeFromWithOptions(s.cp, client.MergeFromWithOptimisticLock{}), owned.FieldManager); err != nil {
		return err
	}
	s.cp, s.saved = next, next.DeepCopy()
	return nil
}

func (r *controlPlaneReconciler) saveStatus(ctx context.Context, s *scope) error {
	if err := r.patchStatus(ctx, s.saved, s.cp); err != nil {
		return err
	}
	s.saved = s.cp.DeepCopy()
	return nil
}

func (s *scope) nextCheck() time.Duration {
	if wait := s.cp.Spec.Rollout.After.Sub(s.now); wait > 0 {
		return min(wait, renewalCheck)
	}
	return renewalCheck
}
