// Command syncer runs tenants' pods in the super cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/headroom"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/hosts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/netprobe"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/tenants"
)

type options struct {
	syncer.Options
	certDir      string
	port, shards int
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == netprobe.Command {
		os.Exit(netprobe.Main(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == hosts.Command {
		if err := hosts.Write(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	d := daemon.NewWithElection("nested-syncer", daemon.Election{LeaseDuration: 10 * time.Second, RenewDeadline: 50 * time.Second, RetryPeriod: time.Second})
	var o options
	pflag.IntVar(&o.port, "webhook-port", webhook.DefaultPort, "Port of the Service webhook.")
	pflag.StringVar(&o.certDir, "cert-dir", "/tls", "Directory with the webhook's tls.crt, tls.key, ca.crt and hmac.key.")
	pflag.StringVar(&o.Shard, "shard", names.FirstShard, "Serve the NestedClusters whose shard label has this value.")
	pflag.IntVar(&o.shards, "shards", 1, "Serve whichever of the shards from 0 to this less one has no leader. Run one replica more than that.")
	pflag.StringVar(&o.DNSImage, "dns-image", dns.DefaultImage, "Image of each tenant's CoreDNS.")
	pflag.StringVar(&o.HelperImage, "helper-image", "", "Image of the init container that names a pod with a subdomain. The default is the syncer's own.")
	d.Run(func(ctx context.Context) error { return run(ctx, d, o) })
}

func run(ctx context.Context, d *daemon.Daemon, o options) error {
	candidate, err := candidacy(d, o)
	if err != nil {
		return err
	}
	go headroom.Adjust(ctx)
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := d.NewUnelectedManager(ctrl.Options{
		Scheme:        scheme,
		Cache:         tenants.CacheOptions(d.Scope),
		WebhookServer: webhook.NewServer(webhook.Options{CertDir: o.certDir, Port: o.port, TLSOpts: d.TLS}),
	})
	if err != nil {
		return err
	}
	o.Scope, o.Namespace, o.Metrics = d.Scope, d.OwnNamespace, metrics.Registry
	o.DNSImage = names.Mirrored(o.DNSImage, d.ImageRegistry)
	o.Agent = node.Agent{Host: "nested-vn-agent." + d.OwnNamespace + ".svc", Port: 10250}
	o.Webhook = service.Endpoint{URL: "https://nested-syncer." + d.OwnNamespace + ".svc", CAFile: filepath.Join(o.certDir, "ca.crt")}
	if o.Webhook.Key, err = os.ReadFile(filepath.Join(o.certDir, "hmac.key")); err != nil {
		return err
	}
	if o.HelperImage == "" {
		if o.HelperImage, err = d.OwnImage(ctx); err != nil {
			return fmt.Errorf("%w; set POD_NAME or --helper-image", err)
		}
	}
	if err := mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()); err != nil {
		return err
	}
	if d.Election.Enabled {
		return runElected(ctx, mgr, o.Options, candidate)
	}
	if err := syncer.Setup(ctx, mgr, o.Options); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
