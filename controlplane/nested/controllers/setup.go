// Package controllers sets up the controllers that run control planes. Three of them reconcile NestedControlPlane, each
// with status fields of its own: controlplane, lifetime and backupschedule. The package backup reconciles NestedBackup,
// the package component the four kinds of component, and the package pool TenantPool and TenantClaim.
package controllers

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/backupschedule"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rolloutbudget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/sleep"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/etcdcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lifetime"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/pool"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// DefaultMaxRolling is the default of Options.MaxRolling.
const DefaultMaxRolling = 5

// DefaultMaxDeletedTenants is the default of Options.MaxDeletedTenants.
const DefaultMaxDeletedTenants = 20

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

	// AgentImage is the manager's image, which backups and restores run.
	AgentImage string
	// ImageRegistry is the default of spec.images.registry.
	ImageRegistry string
	// Build identifies this release of the provider.
	Build string
	// MaxRolling is how many control planes move to a new Build at once.
	MaxRolling int
	// MaxDeletedTenants is the number of deleted tenants at which a namespace gets no new one.
	MaxDeletedTenants int
	// Connect returns a client of a tenant. The default is client.New.
	Connect func(*rest.Config, client.Options) (client.Client, error)
	// DialWaker opens the connections to the waker's pod. The default is the system's dialer.
	DialWaker waker.DialFunc
}

// Setup adds the controllers to a manager whose cache was made with the same options' Cache.
func Setup(mgr ctrl.Manager, o Options) error {
	return newWiring(mgr, o).setup(mgr)
}

// wiring builds the reconcilers, and holds the state that they keep between reconciles.
type wiring struct {
	ssa.Writer
	Options
	events                       events.EventRecorder
	controlPlaneTasks, etcdTasks *async.Runner
	budget                       *rolloutbudget.Budget
	addresses                    *netpol.AddressWatcher
	wakerPorts                   *sleep.Ports
	waker                        waker.Client
}

func newWiring(mgr ctrl.Manager, o Options) wiring {
	if o.Connect == nil {
		o.Connect = client.New
	}
	if o.DialWaker == nil {
		o.DialWaker = new(net.Dialer).DialContext
	}
	w := wiring{
		Writer: ssa.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}, Options: o,
		events:            mgr.GetEventRecorder(string(ssa.FieldManager)),
		controlPlaneTasks: &async.Runner{}, etcdTasks: &async.Runner{},
		budget: &rolloutbudget.Budget{Limit: cmp.Or(o.MaxRolling, DefaultMaxRolling)}, addresses: netpol.NewAddressWatcher(mgr),
	}
	w.wakerPorts, w.waker = &sleep.Ports{}, sleep.NewWakerClient(w.phaseClients(), o.DialWaker)
	return w
}

func (w wiring) setup(mgr ctrl.Manager) error {
	for _, k := range component.Kinds {
		if err := w.component(k).SetupWithManager(mgr); err != nil {
			return fmt.Errorf("setting up the %s controller: %w", k.Name, err)
		}
	}
	return errors.Join(
		w.controlPlane().SetupWithManager(mgr),
		(&lifetime.Reconciler{Base: w.base()}).SetupWithManager(mgr),
		(&backupschedule.Reconciler{Base: w.base()}).SetupWithManager(mgr),
		(&backup.Reconciler{Base: w.base()}).SetupWithManager(mgr),
		(&pool.Reconciler{Base: w.base()}).SetupWithManager(mgr),
		(&pool.ClaimReconciler{Base: w.base()}).SetupWithManager(mgr),
	)
}

func (w wiring) base() reconciler.Base {
	return reconciler.Base{
		Writer: w.Writer, Events: w.events, Clock: w.Clock, Scope: w.Scope, Concurrency: w.Concurrency,
		OwnNamespace: w.OwnNamespace, AgentImage: w.AgentImage, Build: w.Build,
	}
}

func (w wiring) component(k component.Kind) *component.Reconciler {
	workloads := component.Workloads{Base: w.base()}
	var driver component.Driver = component.Stateless{Workloads: workloads}
	if k.Name == names.Etcd {
		driver = &etcdcluster.Driver{Workloads: workloads, Tasks: w.etcdTasks}
	}
	return &component.Reconciler{Workloads: workloads, Kind: k, Driver: driver}
}

func (w wiring) phaseClients() phase.Clients {
	return phase.Clients{Base: w.base(), Tasks: w.controlPlaneTasks, Connect: w.Connect}
}

func (w wiring) controlPlane() *controlplane.Reconciler {
	return controlplane.New(w.phaseClients(), controlplane.Options{
		WakerPorts: w.wakerPorts, Waker: w.waker,
		Budget: w.budget, Addresses: w.addresses, ImageRegistry: w.ImageRegistry, MaxDeletedTenants: cmp.Or(w.MaxDeletedTenants, DefaultMaxDeletedTenants),
	})
}
