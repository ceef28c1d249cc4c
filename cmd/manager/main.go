// Command manager runs tenants' control planes in the super cluster.
package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	controlplane "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
)

func main() {
	d := daemon.New("nested-manager")
	concurrency := pflag.Int("concurrency", 10, "How many objects of one kind are reconciled at once.")
	d.Run(func(ctx context.Context) error {
		if *concurrency < 1 {
			return errors.New("--concurrency must be at least 1")
		}
		return run(ctx, d, controlplane.Options{Scope: d.Scope, OwnNamespace: d.OwnNamespace, Concurrency: *concurrency, Clock: clock.RealClock{}})
	})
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
	mgr, err := d.NewManager(ctrl.Options{Scheme: scheme, Cache: cache})
	if err != nil {
		return err
	}
	clusters := &controllers.NestedClusterReconciler{Client: mgr.GetClient(), Scope: o.Scope, Concurrency: o.Concurrency}
	if err := errors.Join(
		certs.SetupWithManager(mgr),
		mgr.Add(controllers.ShippedProfiles{Client: mgr.GetClient()}),
		clusters.SetupWithManager(mgr),
		controlplane.Setup(mgr, o),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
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
