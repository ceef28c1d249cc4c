// Package controllers runs control planes: one controller for NestedControlPlane, one for NestedBackup, and one, the same
// for every kind, for the components.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// DefaultMaxRolling is the default of Options.MaxRolling.
const DefaultMaxRolling = 5

// Options configure the controllers.
type Options struct {
	// Scope selects the control planes to run.
	Scope daemon.Scope
	// OwnNamespace holds the provider's serving CA.
	OwnNamespace string
	// Concurrency is how many objects of one kind are reconciled at once.
	Concurrency int
	// Clock decides when certificates and scheduled rollouts are due.
	Clock clock.PassiveClock

	// AgentImage is the manager's image, which backups, restores and wakers run.
	AgentImage string
	// ImageRegistry is the default of spec.images.registry.
	ImageRegistry string
	// Build tells this program from that of any other release.
	Build string
	// MaxRolling is how many control planes move to a new Build at once.
	MaxRolling int
	// MaxDeletedTenants is the number of kept tenants at which a namespace gets no new one.
	MaxDeletedTenants int
	// Connect returns a client of a tenant. The default is client.New.
	Connect func(*rest.Config, client.Options) (client.Client, error)
}

// reconciler is what all controllers are made of.
type reconciler struct {
	ssa.Writer
	Options
	events events.EventRecorder
	// controlPlaneTasks are the NestedControlPlane controller's, and etcdErrands the NestedEtcd controller's.
	controlPlaneTasks, etcdTasks *async.Runner
	budget                       *rolloutBudget
	addresses                    *netpol.AddressWatcher
}

// Setup adds the controllers to a manager whose cache was made with the same options' Cache.
func Setup(mgr ctrl.Manager, o Options) error {
	return newReconciler(mgr, o).setupAll(mgr)
}

func newReconciler(mgr ctrl.Manager, o Options) reconciler {
	if o.Connect == nil {
		o.Connect = client.New
	}
	return reconciler{
		Writer: ssa.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}, Options: o,
		events:            mgr.GetEventRecorder(string(ssa.FieldManager)),
		controlPlaneTasks: &async.Runner{}, etcdTasks: &async.Runner{},
		budget: &rolloutBudget{limit: cmp.Or(o.MaxRolling, DefaultMaxRolling)}, addresses: netpol.NewAddressWatcher(mgr),
	}
}

func (r reconciler) setupAll(mgr ctrl.Manager) error {
	for _, k := range kinds {
		if err := (&componentReconciler{reconciler: r, kind: k}).setup(mgr); err != nil {
			return fmt.Errorf("setting up the %s controller: %w", k.name, err)
		}
	}
	return errors.Join((&controlPlaneReconciler{r}).setup(mgr), (&backupReconciler{r}).setup(mgr))
}

// Cache limits a manager's cache to the control planes' own objects, Cluster API's Secrets and the provider's Secrets.
func (o Options) Cache() (cache.Options, error) {
	ours, err := labels.NewRequirement(keys.ControlPlane, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	ofCluster, err := labels.NewRequirement(clusterv1.ClusterNameLabel, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	secrets := map[string]cache.Config{o.Scope.Namespace: {LabelSelector: labels.NewSelector().Add(*ofCluster)}}
	secrets[o.OwnNamespace] = cache.Config{LabelSelector: labels.Everything()}
	labelled := cache.ByObject{Label: labels.NewSelector().Add(*ours)}
	return cache.Options{
		DefaultNamespaces:           o.Scope.Namespaces(),
		DefaultTransform:            cache.TransformStripManagedFields(),
		ReaderFailOnMissingInformer: true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Namespaces: secrets},
			// A tenant's roster is in a namespace of the syncer's making.
			&corev1.ConfigMap{}:             {Label: labelled.Label, Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
			&corev1.Service{}:               labelled,
			&corev1.Pod{}:                   labelled,
			&corev1.PersistentVolumeClaim{}: labelled,
			&appsv1.StatefulSet{}:           labelled,
			&appsv1.Deployment{}:            labelled,
			&corev1.Node{}:                  {Transform: netpol.TrimNode},
			&networkingv1.NetworkPolicy{}:   labelled,
			&networkingv1.Ingress{}:         labelled,
			&policyv1.PodDisruptionBudget{}: labelled,
		},
	}, nil
}

// patchStatus writes a status under an optimistic lock, and succeeds if the object is gone.
func (r reconciler) patchStatus(ctx context.Context, before, obj client.Object) error {
	return client.IgnoreNotFound(ssa.PatchStatus(ctx, r.Client, before, obj))
}
