// Package controllers adds the manager's controllers for the infrastructure kinds. Each has a directory of its own:
//
//	nestedcluster   gives a tenant its id and shard, and fulfils Cluster API's contract
//	ownership       makes a new Cluster the owner of its objects, sooner than Cluster API does
//	retention       keeps, undeletes and purges the data of deleted tenants
//	target          checks each Target, renews its token and cleans up after it
//	agenttargets    copies the kubeconfigs of reachable Targets to the vn-agent's Secret
//	servingcerts    issues the certificates of the syncer and the vn-agent
//	profiles        creates the shipped TenantProfiles
//	readyevents     records an event when a Ready condition changes
//	statemetrics    exports the state of tenants and Targets as metrics
//
// The tests that need an API server are in this package, so that they share one.
package controllers

import (
	"context"
	"errors"

	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/agenttargets"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/nestedcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/ownership"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/profiles"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/readyevents"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/retention"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/servingcerts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/statemetrics"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/target"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Options configure the controllers.
type Options struct {
	// Scope selects the tenants to serve.
	Scope daemon.Scope
	// OwnNamespace is the provider's namespace.
	OwnNamespace string
	// Concurrency is how many objects of one kind are reconciled at once.
	Concurrency int
	Clock       clock.PassiveClock
}

// Setup adds the controllers to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) error {
	cached := mgr.GetClient()
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	clusters := &nestedcluster.Reconciler{
		Client: cached, Scope: o.Scope, Concurrency: o.Concurrency,
		Shards: nestedcluster.ShardPicker{Client: cached, Leases: client.NewNamespacedClient(live, o.OwnNamespace)},
	}
	deletedTenants := &retention.Controller{
		Client: cached, Live: live, Scope: o.Scope, Namespace: o.OwnNamespace, Clock: o.Clock, Concurrency: o.Concurrency,
	}
	return errors.Join(
		clusters.SetupWithManager(mgr),
		(&ownership.Reconciler{Client: cached, Scope: o.Scope}).SetupWithManager(mgr),
		deletedTenants.SetupWithManager(ctx, mgr),
		(&target.Reconciler{Client: cached, Live: live, Namespace: o.OwnNamespace, Clock: o.Clock}).SetupWithManager(mgr),
		(&agenttargets.Reconciler{Client: cached, Namespace: o.OwnNamespace}).SetupWithManager(mgr),
		(&servingcerts.Reconciler{Client: live, Namespace: o.OwnNamespace, Clock: o.Clock}).SetupWithManager(mgr),
		mgr.Add(profiles.Installer{Client: cached}),
		mgr.Add(readyevents.Watcher{Cache: mgr.GetCache(), Recorder: mgr.GetEventRecorder(names.Manager), Scope: o.Scope}),
		mgr.Add(statemetrics.Collector{Cache: mgr.GetCache(), Scope: o.Scope}),
	)
}
