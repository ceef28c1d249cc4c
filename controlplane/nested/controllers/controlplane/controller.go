// Package controlplane is the main controller of NestedControlPlane. Each concern is a phase, in a subdirectory of its own.
// The controller runs the phases in the order of phases.go, collects their errors and writes the status.
package controlplane

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/apiconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/certificates"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/encryption"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/exposure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/externaletcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/firststart"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/kubeconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/protection"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/restore"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rollout"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rolloutbudget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rootkeys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rotation"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/sleep"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/syncstate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/teardown"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/userca"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/enqueue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Options are the settings of single phases.
type Options struct {
	// Budget limits how many control planes move to a new build of the provider at once.
	Budget *rolloutbudget.Budget
	// Addresses knows the super cluster's own address ranges.
	Addresses *netpol.AddressWatcher
	// WakerPorts gives out the waker's ports, and Waker calls it.
	WakerPorts *sleep.Ports
	Waker      waker.Client
	// ImageRegistry is the default of spec.images.registry.
	ImageRegistry string
	// MaxDeletedTenants is the number of deleted tenants at which a namespace gets no new one.
	MaxDeletedTenants int
}

// Reconciler gives a NestedControlPlane its Services, certificates, components and kubeconfig.
type Reconciler struct {
	phase.Clients
	mapper enqueue.Mapper

	apiConfig     apiconfig.Reconciler
	certificates  certificates.Reconciler
	encryption    encryption.Reconciler
	exposure      exposure.Reconciler
	externalEtcd  externaletcd.Reconciler
	firstStart    firststart.Reconciler
	kubeconfig    kubeconfig.Reconciler
	networkPolicy networkpolicy.Reconciler
	protection    protection.Reconciler
	restore       restore.Reconciler
	rollout       rollout.Reconciler
	rolloutBudget rolloutbudget.Reconciler
	rootKeys      rootkeys.Reconciler
	rotation      rotation.Reconciler
	service       service.Reconciler
	sleep         sleep.Reconciler
	syncState     syncstate.Reconciler
	teardown      teardown.Reconciler
	userCA        userca.Reconciler
}

// New returns a Reconciler with all of its phases.
func New(clients phase.Clients, o Options) *Reconciler {
	store := rootkeys.Store{Clients: clients}
	r := &Reconciler{
		Clients: clients, mapper: enqueue.Mapper{Client: clients.Client},

		certificates:  certificates.Reconciler{Clients: clients},
		encryption:    encryption.Reconciler{Clients: clients},
		exposure:      exposure.Reconciler{Clients: clients},
		externalEtcd:  externaletcd.Reconciler{Clients: clients},
		firstStart:    firststart.Reconciler{Clients: clients, Keys: store, MaxDeletedTenants: o.MaxDeletedTenants},
		kubeconfig:    kubeconfig.Reconciler{Clients: clients},
		networkPolicy: networkpolicy.Reconciler{Clients: clients, Addresses: o.Addresses},
		protection:    protection.Reconciler{Clients: clients},
		restore:       restore.Reconciler{Clients: clients, Keys: store},
		rollout:       rollout.Reconciler{Clients: clients, ImageRegistry: o.ImageRegistry},
		rolloutBudget: rolloutbudget.Reconciler{Clients: clients, Budget: o.Budget},
		rotation:      rotation.Reconciler{Clients: clients},
		service:       service.Reconciler{Clients: clients},
		sleep:         sleep.Reconciler{Clients: clients, Ports: o.WakerPorts, Waker: o.Waker},
		syncState:     syncstate.Reconciler{Clients: clients},
		userCA:        userca.Reconciler{Clients: clients},
	}
	r.apiConfig = apiconfig.Reconciler{Clients: clients, Encryption: r.encryption}
	r.rootKeys = rootkeys.Reconciler{Store: store, Rotation: r.rotation}
	r.teardown = teardown.Reconciler{Clients: clients, Keys: store, Protection: r.protection, ExternalEtcd: r.externalEtcd}
	return r
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cp := &v1alpha1.NestedControlPlane{}
	// It is read past the cache, as its status records steps that must not be taken twice.
	if err := r.Live.Get(ctx, req.NamespacedName, cp); err != nil || !r.Scope.Has(cp) {
		if client.IgnoreNotFound(err) == nil {
			r.Tasks.Forget(req.NamespacedName)
			r.rolloutBudget.Release(req.NamespacedName)
			r.sleep.Ports.Release(req.NamespacedName)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster, err := util.GetOwnerCluster(ctx, r.Client, cp.ObjectMeta)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if isPaused, patched, err := r.EnsurePausedCondition(ctx, cluster, cp); err != nil || isPaused || patched {
		if isPaused {
			r.Tasks.Forget(req.NamespacedName)
			err = cmp.Or(err, r.sleep.DropStaleRoutes(ctx, cp))
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s := &scope.Scope{ControlPlane: cp, Saved: cp.DeepCopy(), Cluster: cluster, Timer: reconciler.NewTimer(r.Clock.Now())}
	if s.NestedCluster, err = lookup.NestedCluster(ctx, r.Client, cluster); err != nil {
		return ctrl.Result{}, err
	}
	s.Tenant = workload.Tenant{Namespace: cp.Namespace, Cluster: cp.Labels[clusterv1.ClusterNameLabel], ControlPlane: cp.Name}
	if cluster != nil {
		s.Tenant.Cluster = cluster.Name
	}
	switch {
	case s.TearingDown():
		return requeue.After(r.teardown.Reconcile(ctx, s))
	case cluster == nil:
		waiting := health.Problem{Reason: v1alpha1.WaitingForClusterReason, Message: "No Cluster names this control plane in its spec.controlPlaneRef"}
		health.SetCondition(cp, v1alpha1.AvailableCondition, waiting)
		health.SetCondition(cp, v1alpha1.ReadyCondition, waiting)
		return requeue.After(0, r.SaveStatus(ctx, s))
	}

	if err := r.rollout.FindComponents(ctx, s); err != nil {
		return ctrl.Result{}, err
	}
	err = r.runPhases(ctx, s)
	if requeue.IsStale(err) {
		return requeue.After(0, err)
	}
	report(s, err)
	if health.IsWait(err) {
		err = nil
	}
	return requeue.After(s.Delay(), errors.Join(err, r.SaveStatus(ctx, s)))
}

// initialize sets the finalizer, the block-move annotation and the endpoint, before anything is created.
func (r *Reconciler) initialize(ctx context.Context, s *scope.Scope) error {
	next := s.ControlPlane.DeepCopy()
	controllerutil.AddFinalizer(next, keys.ControlPlaneFinalizer)
	annotations.AddAnnotations(next, map[string]string{
		clusterctlv1.BlockMoveAnnotation: "clusterctl move carries no volume, so the tenant would arrive empty. Move it with " +
			"'kubectl nested backup' here and 'kubectl nested restore' there: see docs/backup.md",
	})
	if endpoint := &next.Spec.ControlPlaneEndpoint; !endpoint.IsValid() {
		*endpoint = s.Cluster.Spec.ControlPlaneEndpoint
		if !endpoint.IsValid() {
			*endpoint = clusterv1.APIEndpoint{Host: s.Tenant.Host(names.APIServer), Port: workload.APIServerPort}
		}
	}
	if equality.Semantic.DeepEqual(s.ControlPlane, next) {
		return nil
	}
	if err := r.Client.Patch(ctx, next, client.MergeFromWithOptions(s.ControlPlane, client.MergeFromWithOptimisticLock{}), ssa.FieldManager); err != nil {
		return err
	}
	s.ControlPlane, s.Saved = next, next.DeepCopy()
	return nil
}
