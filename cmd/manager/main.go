// Command manager runs tenants' control planes in the super cluster. It is also the program of backup pods and of the waker.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"log"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/servingcerts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	controlplane "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == workload.AgentCommand {
		os.Exit(agent.Main(ctrl.SetupSignalHandler(), os.Args[2:]))
	}
	if len(os.Args) == 2 && os.Args[1] == wakerCommand {
		if err := runWaker(ctrl.SetupSignalHandler()); err != nil {
			log.Fatal(err)
		}
		return
	}
	d := daemon.New("nested-manager")
	o := controlplane.Options{Clock: clock.RealClock{}}
	pflag.IntVar(&o.Concurrency, "concurrency", 10, "How many objects of one kind are reconciled at once.")
	pflag.IntVar(&o.MaxRolling, "max-rolling", controlplane.DefaultMaxRolling, "How many control planes move to a new version of the provider at once.")
	pflag.IntVar(&o.MaxDeletedTenants, "max-deleted-tenants", controlplane.DefaultMaxDeletedTenants, "A namespace that keeps this many deleted tenants gets no new one.")
	pflag.StringVar(&o.AgentImage, "agent-image", "", "Image of the pods that take and restore backups. The default is the manager's own.")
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
				ctrl.Log.Error(err, "Backups will not work: set POD_NAME or --agent-image")
			}
		}
		return run(ctx, d, o)
	})
}

// ownBuild returns a digest of this program, because two different builds can have the same version. The digest covers
// the image registry, so that a change of registry is also rolled out within the rollout budget.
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
	// This comes first, because the other programs' pods wait for these Secrets.
	if err := ensureServingCerts(ctx, d, o); err != nil {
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
	// A standby caches these kinds too. A new replica that cannot read them is then not ready, and does not replace one
	// that can.
	for _, kind := range []client.Object{&clusterv1.Cluster{}, &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	infrastructure := controllers.Options{Scope: o.Scope, OwnNamespace: o.OwnNamespace, Concurrency: o.Concurrency, Clock: o.Clock}
	if err := errors.Join(controllers.Setup(ctx, mgr, infrastructure), controlplane.Setup(mgr, o)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func ensureServingCerts(ctx context.Context, d *daemon.Daemon, o controlplane.Options) error {
	config, err := d.Config()
	if err != nil {
		return err
	}
	live, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	certs := &servingcerts.Reconciler{Client: live, Namespace: o.OwnNamespace, Clock: o.Clock}
	return retry.OnError(retry.DefaultBackoff, requeue.IsStale, func() error { return certs.Ensure(ctx) })
}
