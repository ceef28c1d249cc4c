// Package daemon is the start-up that the provider's long-running programs share: Cluster API's standard flags,
// logging, health, diagnostics and leader election.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // The images have no CAs, and clouds and buckets are reached with TLS.
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // For --logging-format=json.
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-api/util/flags"
	"sigs.k8s.io/cluster-api/util/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/decodable"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// maxVerbosity is the last level before client-go logs the bodies of requests.
const maxVerbosity = 7

// registryPattern is that of a control plane's spec.images.registry.
var registryPattern = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*$`)

// Daemon holds the settings of one program. Its fields are valid once Run has parsed the flags.
type Daemon struct {
	// Scope is what --namespace and --watch-filter select.
	Scope Scope
	// OwnNamespace is the namespace that the provider is installed in.
	OwnNamespace string
	// ImageRegistry is where upstream's images come from.
	ImageRegistry string
	// Election is what the --leader-elect flags say.
	Election Election
	// TLS is for each server that the program starts itself.
	TLS TLS
	// RecordsEvents is set by a program that may write events in every namespace.
	RecordsEvents bool

	name          string
	logs          *logs.Options
	diagnostics   flags.ManagerOptions
	metrics       metricsserver.Options
	healthAddress string
	qps           float32
	burst         int
	profiler      string
}

// Election holds the settings of leader election.
type Election struct {
	Enabled                                   bool
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// New adds the shared flags to pflag.CommandLine, where the caller may add its own. The name, such as
// "nested-manager", is the program's user agent and the default name of its lease.
func New(name string) *Daemon {
	// A leader that exits loses its caches, so these defaults are long enough to outlast a stall of the super API
	// server.
	return NewWithElection(name, Election{LeaseDuration: time.Minute, RenewDeadline: 50 * time.Second, RetryPeriod: 2 * time.Second})
}

// NewWithElection is New with other defaults for the --leader-elect flags.
func NewWithElection(name string, e Election) *Daemon {
	d := &Daemon{name: name, logs: logs.NewOptions()}
	fs := pflag.CommandLine
	fs.AddGoFlagSet(flag.CommandLine) // controller-runtime puts --kubeconfig there.
	logsv1.AddFlags(d.logs, fs)
	flags.AddManagerOptions(fs, &d.diagnostics)
	fs.StringVar(&d.Scope.Namespace, "namespace", "", "Serve only the Clusters in this namespace. The default is all.")
	fs.StringVar(&d.Scope.WatchFilter, "watch-filter", "", "Serve only objects whose label cluster.x-k8s.io/watch-filter has this value.")
	fs.StringVar(&d.ImageRegistry, "image-registry", names.Registry, "Where upstream's images come from, such as registry.example.com/team.")
	fs.StringVar(&d.healthAddress, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&d.profiler, "profiler-address", "", "Address of Go's profiler, such as localhost:6060. It asks for no credentials. The default is none.")
	fs.Float32Var(&d.qps, "kube-api-qps", 200, "Requests a second to the super cluster, for each kind.")
	fs.IntVar(&d.burst, "kube-api-burst", 400, "Requests in one burst to the super cluster, for each kind.")
	fs.BoolVar(&d.Election.Enabled, "leader-elect", e.Enabled, "Act only while holding a lease, so that several replicas can run.")
	fs.DurationVar(&d.Election.LeaseDuration, "leader-elect-lease-duration", e.LeaseDuration, "How long a standby waits for a silent leader.")
	fs.DurationVar(&d.Election.RenewDeadline, "leader-elect-renew-deadline", e.RenewDeadline, "How long a leader tries to renew before it exits.")
	fs.DurationVar(&d.Election.RetryPeriod, "leader-elect-retry-period", e.RetryPeriod, "Time between attempts to take or renew the lease.")
	return d
}

// Run parses the flags, sets up logging and calls run with a context that ends on SIGTERM or SIGINT. On an error it
// exits with status 1.
func (d *Daemon) Run(run func(ctx context.Context) error) {
	pflag.Parse()
	err := d.prepare()
	if err == nil {
		err = run(ctrl.SetupSignalHandler())
	}
	klog.Flush()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", d.name, err)
		os.Exit(1)
	}
}

func (d *Daemon) prepare() (err error) {
	if pflag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", pflag.Arg(0))
	}
	if d.OwnNamespace = os.Getenv("POD_NAMESPACE"); d.OwnNamespace == "" {
		return errors.New("POD_NAMESPACE must name the namespace that the provider is installed in")
	}
	if !registryPattern.MatchString(d.ImageRegistry) {
		return fmt.Errorf("--image-registry must be a host with an optional port and path, not %q", d.ImageRegistry)
	}
	serving, metrics, err := flags.GetManagerOptions(d.diagnostics)
	if err != nil {
		return err
	}
	d.TLS, d.metrics = serving, *metrics
	if d.logs.Verbosity > maxVerbosity {
		fmt.Fprintf(os.Stderr, "%s: logging at -v=%d, as more would show the content of Secrets\n", d.name, maxVerbosity)
		d.logs.Verbosity = maxVerbosity
	}
	for i, module := range d.logs.VModule {
		d.logs.VModule[i].Verbosity = min(module.Verbosity, maxVerbosity)
	}
	if err := logsv1.ValidateAndApply(d.logs, nil); err != nil {
		return err
	}
	ctrl.SetLogger(klog.Background())
	return nil
}

// Config returns the connection to the super cluster.
func (d *Daemon) Config() (*rest.Config, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the super cluster: %w", err)
	}
	config.QPS, config.Burst, config.UserAgent = d.qps, d.burst, d.name
	return config, nil
}

// OwnImage returns the image of the pod that POD_NAME names.
func (d *Daemon) OwnImage(ctx context.Context) (string, error) {
	config, err := d.Config()
	if err != nil {
		return "", err
	}
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return "", err
	}
	self, err := api.Pods(d.OwnNamespace).Get(ctx, os.Getenv("POD_NAME"), metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("finding the image of %s: %w", d.name, err)
	}
	// A webhook may have put a sidecar first.
	own := slices.IndexFunc(self.Spec.Containers, func(c corev1.Container) bool { return c.Name == "manager" })
	return self.Spec.Containers[max(own, 0)].Image, nil
}

// NewManager completes the options with health, diagnostics and leader election, and returns a manager that gives up
// its lease when it stops. The cache is left to the caller, as not every kind lives in the Scope's namespace.
// The manager skips objects that do not decode into the options' Scheme, and is ready while its caches are synced.
func (d *Daemon) NewManager(options ctrl.Options) (ctrl.Manager, error) {
	e := d.Election
	options.LeaderElection, options.LeaderElectionReleaseOnCancel = e.Enabled, true
	options.LeaderElectionNamespace, options.LeaderElectionID = d.OwnNamespace, cmp.Or(options.LeaderElectionID, d.name)
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &e.LeaseDuration, &e.RenewDeadline, &e.RetryPeriod
	return d.NewUnelectedManager(options)
}

// NewUnelectedManager is NewManager for a program that holds its own election.
func (d *Daemon) NewUnelectedManager(options ctrl.Options) (ctrl.Manager, error) {
	config, err := d.Config()
	if err != nil {
		return nil, err
	}
	options.Metrics = d.metrics
	options.HealthProbeBindAddress = d.healthAddress
	options.PprofBindAddress = d.profiler
	config.Wrap(decodable.Filter(cmp.Or(options.Scheme, clientgoscheme.Scheme)))
	reporter, health := &undecodableReporter{}, &cacheHealth{refusals: map[*toolscache.Reflector]refusal{}}
	options.NewCache, options.Cache.NewInformer, options.Cache.DefaultWatchErrorHandler = newSkippingCache, reporter.newInformer, health.watchFailed
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, err
	}
	if d.RecordsEvents {
		reporter.events = mgr.GetEventRecorder(d.name)
	}
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", health.checker(mgr.GetCache())))
}

// Scope selects the Cluster API objects that one installation serves. The zero value selects all.
type Scope struct {
	Namespace   string
	WatchFilter string
}

// Has reports whether the object is to be served.
func (s Scope) Has(obj metav1.Object) bool {
	return (s.Namespace == "" || obj.GetNamespace() == s.Namespace) &&
		(s.WatchFilter == "" || labels.HasWatchLabel(obj, s.WatchFilter))
}

// Namespaces returns the scope's namespace as a cache wants it: nil for all.
func (s Scope) Namespaces() map[string]cache.Config {
	if s.Namespace == "" {
		return nil
	}
	return map[string]cache.Config{s.Namespace: {}}
}
