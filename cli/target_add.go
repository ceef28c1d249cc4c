package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// farFlags name an admin's access to a target.
type farFlags struct{ kubeconfig, context string }

func (f *farFlags) addFlags(flags *pflag.FlagSet, effect string) {
	flags.StringVar(&f.kubeconfig, "target-kubeconfig", "", "The kubeconfig of the target's admin."+effect)
	flags.StringVar(&f.context, "target-context", "", "The context of the target's admin."+effect)
}

func (f farFlags) given() bool { return f != farFlags{} }

// openFar returns a client of the target, how it was reached, and its identity.
func (a *app) openFar(ctx context.Context, f farFlags) (client.Client, *rest.Config, types.UID, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(f.kubeconfig, *a.flags.KubeConfig)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if err != nil {
		return nil, nil, "", fmt.Errorf("the target's kubeconfig: %w", err)
	}
	config.Timeout, config.QPS = targetcluster.RequestTimeout, -1
	there, err := client.New(config, client.Options{Scheme: scheme, FieldOwner: "kubectl-nested"})
	if err != nil {
		return nil, nil, "", err
	}
	identity, err := identityOf(ctx, there)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("credentials that are confined to a namespace will not do, as each tenant gets namespaces of its own: %w", err)
	}
	if err != nil {
		return nil, nil, "", fmt.Errorf("the target at %s: %w", config.Host, err)
	}
	return a.dryRun.limit(there), config, identity, nil
}

func identityOf(ctx context.Context, cluster client.Reader) (types.UID, error) {
	var system corev1.Namespace
	err := cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)
	return system.UID, err
}

type addTargetOptions struct {
	far    farFlags
	server string
	routed bool
	labels map[string]string
	wait   waitOptions
}

func (a *app) addTargetCommand() *cobra.Command {
	var o addTargetOptions
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Make an account in another cluster, and register that as a Target; run again, it gives a new token",
		Example: `  # Both clusters are in your kubeconfig, and their pods reach each other
  kubectl nested target add gpu --target-context gpu-admin --routed --labels region=eu --wait`,
		Args: oneTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !o.far.given() {
				return usageError(cmd, errors.New("--target-context or --target-kubeconfig is required"))
			}
			return a.addTarget(cmd.Context(), args[0], o, cmd.Flags().Changed("routed"))
		},
	}
	o.far.addFlags(cmd.Flags(), " It is used now, and not stored.")
	cmd.Flags().StringVar(&o.server, "target-server", "", "The URL at which this cluster's pods reach the target's API server. The default is the kubeconfig's.")
	cmd.Flags().BoolVar(&o.routed, "routed", false, "The pods of both clusters reach each other under their own addresses.")
	cmd.Flags().StringToStringVar(&o.labels, "labels", nil, "Labels of the Target, by which profiles can select it.")
	o.wait.addFlags(cmd.Flags(), "Return when the Target is ready.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) addTarget(ctx context.Context, name string, o addTargetOptions, setRouted bool) error {
	super, target, err := a.openTarget(ctx, name, o.wait)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	namespace, err := providerNamespace(ctx, super)
	if err != nil {
		return err
	}
	there, server, identity, err := a.openFar(ctx, o.far)
	if err != nil {
		return err
	}
	if err := checkFar(ctx, super, target, identity); err != nil {
		return err
	}
	if err := rest.LoadTLSFiles(server); err != nil {
		return err
	}
	if server.Host = cmp.Or(o.server, server.Host); len(server.CAData) == 0 || !strings.HasPrefix(server.Host, "https://") {
		return errors.New("the target's kubeconfig must name a CA, and its server must begin with https://")
	}
	read := target.DeepCopy()
	target.Name, target.Labels = name, labels.Merge(target.Labels, o.labels)
	if target.Spec.KubeconfigSecret = cmp.Or(target.Spec.KubeconfigSecret, "nested-target-"+name); setRouted {
		target.Spec.Routed = o.routed
	}
	save := func(super client.Client, target *infrav1.Target) error {
		if read.UID == "" {
			return super.Create(ctx, target)
		}
		return super.Patch(ctx, target, client.MergeFrom(read))
	}
	// A Target that would be refused leaves nothing behind in the other cluster.
	if err := save(client.NewDryRunClient(super), target.DeepCopy()); err != nil {
		return err
	}
	if a.dryRun == dryRunNone {
		kubeconfig, err := grantAccess(ctx, there, server)
		if err != nil {
			return fmt.Errorf("in the target: %w", err)
		}
		if err := save(super, target); err != nil {
			return err
		}
		if err := storeKubeconfig(ctx, super, namespace, target, kubeconfig); err != nil {
			return err
		}
	}
	if err := a.announce(fmt.Sprintf("target %q is added", name)); err != nil || !a.waits(o.wait) {
		return err
	}
	return a.awaitTarget(ctx, super, name, infrav1.ReadyCondition, o.wait)
}

func checkFar(ctx context.Context, super client.Reader, target *infrav1.Target, identity types.UID) error {
	switch home, err := identityOf(ctx, super); {
	case err != nil:
		return err
	case home == identity:
		return errors.New("the target's kubeconfig leads to the super cluster itself")
	case target.DeletionTimestamp != nil:
		return fmt.Errorf("the target %q is being removed", target.Name)
	case target.Status.Identity != "" && target.Status.Identity != identity:
		return fmt.Errorf("the target %q is another cluster: choose another name, or remove that one first", target.Name)
	}
	return nil
}

// grantAccess returns the kubeconfig of the provider's account.
func grantAccess(ctx context.Context, there client.Client, server *rest.Config) ([]byte, error) {
	for _, obj := range targetcluster.AccessObjects() {
		if err := there.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.ForceOwnership); err != nil {
			return nil, err
		}
	}
	return targetcluster.NewKubeconfig(ctx, there, server)
}

// storeKubeconfig has the Secret go with its Target.
func storeKubeconfig(ctx context.Context, super client.Client, namespace string, target *infrav1.Target, kubeconfig []byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: target.Spec.KubeconfigSecret}}
	_, err := controllerutil.CreateOrUpdate(ctx, super, secret, func() error {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, keys.RenewToken, "true")
		secret.Data = map[string][]byte{targetcluster.SecretKey: kubeconfig}
		return controllerutil.SetOwnerReference(target, secret, scheme)
	})
	return err
}

// providerNamespace finds the manager, wherever it was installed.
func providerNamespace(ctx context.Context, super client.Reader) (string, error) {
	var found appsv1.DeploymentList
	if err := super.List(ctx, &found, client.MatchingFields{"metadata.name": names.Manager}); err != nil {
		return "", err
	}
	if len(found.Items) != 1 {
		return "", fmt.Errorf("want one Deployment called %s in the super cluster, found %d", names.Manager, len(found.Items))
	}
	return found.Items[0].Namespace, nil
}
