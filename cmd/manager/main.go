// Command manager runs tenants' control planes in the super cluster.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/retention"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	controlplane "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == workload.AgentCommand {
		os.Exit(agent.Main(ctrl.SetupSignalHandler(), os.Args[2:]))
	}
	d := daemon.New("nested-manager")
	o := controlplane.Options{Clock: clock.RealClock{}}
	pflag.IntVar(&o.Concurrency, "concurrency", 10, "How many objects of one kind are reconciled at once.")
	pflag.IntVar(&o.MaxRolling, "max-rolling", controlplane.DefaultMaxRolling, "How many control planes move to a new version of the provider at once.")
	pflag.IntVar(&o.MaxDeletedTenants, "max-deleted-tenants", controlplane.DefaultMaxDeletedTenants, "A namespace that keeps this many deleted tenants gets no new one.")
	pflag.StringVar(&o.AgentImage, "agent-image", "", "Image of the pods that take and restore backups, and of wakers. The default is the manager's own.")
	d.Run(func(ctx context.Context) (err error) {
		if o.Concurrency < 1 || o.MaxRolling < 1 || o.MaxDeletedTenants < 1 {
			return errors.New("--concurrency, --max-rolling and --max-deleted-tenants must be at least 1")
		}
		o.Scope, o.OwnNamespace = d.Scope, d.OwnNamespace
		if d.ImageRegistry != names.Registry {
			o.ImageRegistry = d.ImageRegistry
		}
		if o.Build, err = ownBuild(o.ImageRegistry); err != nil {
			return err
		}
		if o.AgentImage == "" {
			if o.AgentImage, err = d.OwnImage(ctx); err != nil {
				ctrl.Log.Error(err, "Backups and sleep will not work: set POD_NAME or --agent-image")
			}
		}
		return run(ctx, d, o)
	})
}

// ownBuild returns a digest of this program; a version could be given to two that differ. It covers the registry, so
// that control planes take turns to move to another.
func ownBuild(registry string) (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	_, err = io.Copy(digest, io.MultiReader(program, strings.NewReader(registry)))
	return hex.EncodeToString(digest.Sum(nil)[:8]), errors.Join(err, program.Close())
}

func run(ctx context.Context, d *daemon.Daemon, o controlplane.Options) error {
	// First of all, as the syncer's and the vn-agent's pods wait for these Secrets.
	certs, err := ensureServingCerts(ctx, d, o)
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme, controlplanev1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	cache, err := o.Cache()
	if err != nil {
		return err
	}
	d.RecordsEvents = true
	mgr, err := d.NewManager(ctrl.Options{Scheme: scheme, Cache: cache})
	if err != nil {
		return err
	}
	// A standby reads these too, so a new replica that cannot is not ready, and does not replace one that can.
	for _, kind := range []client.Object{&clusterv1.Cluster{}, &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: scheme, HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	clusters := &controllers.NestedClusterReconciler{
		Client: mgr.GetClient(), Scope: o.Scope, Concurrency: o.Concurrency, Leases: client.NewNamespacedClient(live, o.OwnNamespace),
	}
	deleted := &retention.Controller{
		Client: mgr.GetClient(), Live: live, Scope: o.Scope, Namespace: o.OwnNamespace, Clock: o.Clock, Concurrency: o.Concurrency,
	}
	if err := errors.Join(
		certs.SetupWithManager(mgr),
		mgr.Add(controllers.ShippedProfiles{Client: mgr.GetClient()}),
		clusters.SetupWithManager(mgr),
		deleted.SetupWithManager(ctx, mgr),
		(&controllers.TargetReconciler{Client: mgr.GetClient(), Live: live, Namespace: o.OwnNamespace, Clock: o.Clock}).SetupWithManager(mgr),
		controlplane.Setup(mgr, o),
		mgr.Add(controllers.ReadinessEvents{Cache: mgr.GetCache(), Recorder: mgr.GetEventRecorder(names.Manager), Scope: o.Scope}),
		mgr.Add(exported(controllers.Metrics{Cache: mgr.GetCache(), Scope: o.Scope})),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// exported registers a collector while this replica leads, so that each tenant has one set of series.
func exported(collector prometheus.Collector) manager.RunnableFunc {
	return func(ctx context.Context) error {
		if err := metrics.Registry.Register(collector); err != nil {
			return err
		}
		<-ctx.Done()
		metrics.Registry.Unregister(collector)
		return nil
	}
}

func ensureServingCerts(ctx context.Context, d *daemon.Daemon, o controlplane.Options) (*controllers.ServingCerts, error) {
	config, err := d.Config()
	if err != nil {
		return nil, err
	}
	live, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	certs := &controllers.ServingCerts{Client: live, Namespace: o.OwnNamespace, Clock: o.Clock}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return certs, retry.OnError(retry.DefaultBackoff, raced, func() error { return certs.Ensure(ctx) })
}
