package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// adminFlags name the credentials of the target cluster's administrator.
type adminFlags struct{ kubeconfig, context string }

// addFlags adds the flags. The effect ends the help text of each.
func (a *adminFlags) addFlags(flags *pflag.FlagSet, effect string) {
	flags.StringVar(&a.kubeconfig, "target-kubeconfig", "", "The kubeconfig of the target's admin."+effect)
	flags.StringVar(&a.context, "target-context", "", "The context of the target's admin."+effect)
}

func (a *adminFlags) given() bool { return *a != adminFlags{} }

// adminConnection is the administrator's connection to a target cluster.
type adminConnection struct {
	client client.Client
	config *rest.Config
	// identity is the UID of the cluster's kube-system namespace.
	identity types.UID
}

func (a *adminFlags) connect(ctx context.Context, f *cmdutil.Factory) (*adminConnection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(a.kubeconfig, *f.ConfigFlags.KubeConfig)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: a.context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the target's kubeconfig: %w", err)
	}
	config.Timeout, config.QPS = targetcluster.RequestTimeout, -1
	admin, err := client.New(config, client.Options{Scheme: cmdutil.Scheme, FieldOwner: cmdutil.FieldOwner})
	if err != nil {
		return nil, err
	}
	identity, err := clusterIdentity(ctx, admin)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("credentials that are confined to a namespace will not do, as each tenant gets namespaces of its own: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the target at %s: %w", config.Host, err)
	}
	return &adminConnection{client: f.DryRun.Wrap(admin), config: config, identity: identity}, nil
}

func clusterIdentity(ctx context.Context, cluster client.Reader) (types.UID, error) {
	var system corev1.Namespace
	err := cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)
	return system.UID, err
}

// awaitOldNamespace waits until the account's namespace is not terminating, as it is for a while after a removal.
func (c *adminConnection) awaitOldNamespace(ctx context.Context, waiter await.Waiter) error {
	return waiter.Until(ctx, "the provider's earlier account to go", func(ctx context.Context) (await.Progress, error) {
		var namespace corev1.Namespace
		if err := c.client.Get(ctx, client.ObjectKey{Name: targetcluster.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp == nil {
			return await.Progress{}, client.IgnoreNotFound(err)
		}
		return await.InPhase("Deleting", "the target's namespace "+namespace.Name), nil
	})
}

// createAccount creates the provider's ServiceAccount in the target, with its roles and policies, and returns a kubeconfig for it.
func (c *adminConnection) createAccount(ctx context.Context) ([]byte, error) {
	for _, obj := range targetcluster.AccessObjects() {
		if err := c.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.ForceOwnership); err != nil {
			return nil, err
		}
	}
	return targetcluster.NewKubeconfig(ctx, c.client, c.config)
}

// deleteAccount deletes what createAccount has created.
func (c *adminConnection) deleteAccount(ctx context.Context) error {
	var errs []error
	for _, obj := range slices.Backward(targetcluster.AccessObjects()) {
		errs = append(errs, client.IgnoreNotFound(c.client.Delete(ctx, obj)))
	}
	return errors.Join(errs...)
}
