// Package cmdutil holds what all commands share: the clients that kubectl's flags select, --dry-run, --wait, the checks
// of arguments, and shell completion.
package cmdutil

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/provider"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/decodable"
)

// FieldOwner is the field manager of everything that the commands write.
const FieldOwner = "kubectl-nested"

// Scheme has every kind that the commands use.
var Scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(errors.Join(
		clientgoscheme.AddToScheme(s), metricsv1.AddToScheme(s), clusterv1.AddToScheme(s), infrav1.AddToScheme(s), controlplanev1.AddToScheme(s),
	))
	return s
}()

// Factory gives a command its streams, and clients that follow the command line's flags.
type Factory struct {
	genericiooptions.IOStreams
	ConfigFlags *genericclioptions.ConfigFlags
	// DryRun limits the writes of every client that the Factory returns.
	DryRun DryRun
	// Dial opens the connections to tenants.
	Dial access.DialFunc

	// super and config are kept, so that a command discovers the API once.
	super  client.WithWatch
	config *rest.Config
}

// NewFactory returns a Factory whose flags have their defaults.
func NewFactory(streams genericiooptions.IOStreams, dial access.DialFunc) *Factory {
	return &Factory{IOStreams: streams, ConfigFlags: genericclioptions.NewConfigFlags(true), DryRun: DryRunNone, Dial: dial}
}

// UncheckedClient returns a client of the current cluster, which may lack the provider.
func (f *Factory) UncheckedClient() (client.Client, *rest.Config, error) {
	super, err := f.WatchClient()
	if err != nil {
		return nil, nil, err
	}
	return f.DryRun.Wrap(client.WithFieldOwner(super, FieldOwner)), f.config, nil
}

// WatchClient returns a client of the current cluster that can watch. It is for reading, as --dry-run does not limit it.
func (f *Factory) WatchClient() (client.WithWatch, error) {
	if f.super != nil {
		return f.super, nil
	}
	config, err := f.ConfigFlags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = 50, 100
	config.Wrap(decodable.Filter(Scheme))
	config.WarningHandler = rest.NewWarningWriter(f.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	super, err := client.NewWithWatch(config, client.Options{Scheme: Scheme})
	if err != nil {
		return nil, err
	}
	f.super, f.config = super, config
	return super, nil
}

// SuperClient returns a client of the super cluster, after checking that the provider is installed there.
func (f *Factory) SuperClient() (client.Client, error) {
	super, config, err := f.UncheckedClient()
	if err != nil {
		return nil, err
	}
	for _, kind := range []schema.GroupVersionKind{tenant.NestedClusterKind, tenant.ControlPlaneKind, tenant.ClusterKind} {
		_, err := super.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("the provider is not installed in the cluster at %s, which has no kind %s in %s: "+
				"choose the super cluster with --context, or run '%s'", config.Host, kind.Kind, kind.GroupVersion(), provider.InstallCommand)
		}
		if err != nil {
			return nil, fmt.Errorf("reaching the cluster at %s: %w", config.Host, err)
		}
	}
	return super, nil
}

// Namespace returns the namespace that --namespace or the context names.
func (f *Factory) Namespace() (string, error) {
	namespace, _, err := f.ConfigFlags.ToRawKubeConfigLoader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return metav1.NamespaceDefault, nil
	}
	return namespace, err
}

// Key returns the key of the object with that name in the current namespace.
func (f *Factory) Key(name string) (client.ObjectKey, error) {
	namespace, err := f.Namespace()
	return client.ObjectKey{Namespace: namespace, Name: name}, err
}

// Resolve returns the results of SuperClient and Key, with which most commands begin.
func (f *Factory) Resolve(name string) (client.Client, client.ObjectKey, error) {
	key, err := f.Key(name)
	if err != nil {
		return nil, key, err
	}
	super, err := f.SuperClient()
	return super, key, err
}

// Tenant returns a client of the super cluster, and a tenant that exists in the current namespace.
func (f *Factory) Tenant(ctx context.Context, name string) (client.Client, *tenant.Tenant, error) {
	super, key, err := f.Resolve(name)
	if err != nil {
		return nil, nil, err
	}
	t, err := tenant.Get(ctx, super, key)
	return super, t, err
}

// Connector returns a Connector for the super cluster's tenants, which warns of forwarded connections that fail.
func (f *Factory) Connector(super client.Client) access.Connector {
	return access.Connector{
		Super: super, SuperConfig: f.ConfigFlags.ToRESTConfig, Dial: f.Dial,
		OnForwardError: func(err error) { f.Notef("Warning: forwarding a connection: %v", err) },
	}
}

// Notef writes a line to standard error. There is nowhere to report a failure to do so.
func (f *Factory) Notef(format string, args ...any) {
	_, _ = fmt.Fprintf(f.ErrOut, format+"\n", args...)
}

// PrintResult writes the line that says what a command has done, marked if it was a dry run.
func (f *Factory) PrintResult(format string, args ...any) error {
	_, err := fmt.Fprintln(f.Out, fmt.Sprintf(format, args...)+f.DryRun.Suffix())
	return err
}
