package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/provider"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

type addOptions struct {
	admin               adminFlags
	server              string
	routed, routedGiven bool
	labels              map[string]string
	wait                cmdutil.WaitFlags
}

func addCommand(f *cmdutil.Factory) *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Make an account in another cluster, and register that as a Target; run again, it gives a new token",
		Example: `  # Both clusters are in your kubeconfig, and their pods reach each other
  kubectl nested target add gpu --target-context gpu-admin --routed --labels region=eu --wait`,
		Args: oneTargetName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !o.admin.given() {
				return cmdutil.UsageError(cmd, errors.New("--target-context or --target-kubeconfig is required"))
			}
			o.routedGiven = cmd.Flags().Changed("routed")
			return o.run(cmd.Context(), f, args[0])
		},
	}
	o.admin.addFlags(cmd.Flags(), " It is used now, and not stored.")
	cmd.Flags().StringVar(&o.server, "target-server", "", "The URL at which this cluster's pods reach the target's API server. The default is the kubeconfig's.")
	cmd.Flags().BoolVar(&o.routed, "routed", false, "The pods of both clusters reach each other under their own addresses.")
	cmd.Flags().StringToStringVar(&o.labels, "labels", nil, "Labels of the Target, by which profiles can select it.")
	o.wait.AddFlags(cmd.Flags(), "Return when the Target is ready.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func (o addOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	home, existing, err := getTarget(ctx, f, name)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	namespace, err := provider.Namespace(ctx, home)
	if err != nil {
		return err
	}
	admin, err := o.admin.connect(ctx, f)
	if err != nil {
		return err
	}
	if err := checkIdentity(ctx, home, existing, admin.identity); err != nil {
		return err
	}
	// From here on the config only gives the CA and the URL for the account's kubeconfig. The client keeps the admin's URL.
	if err := rest.LoadTLSFiles(admin.config); err != nil {
		return err
	}
	admin.config.Host = cmp.Or(o.server, admin.config.Host)
	if len(admin.config.CAData) == 0 || !strings.HasPrefix(admin.config.Host, "https://") {
		return errors.New("the target's kubeconfig must name a CA, and its server must begin with https://")
	}
	target := o.desiredTarget(name, existing)
	// The dry run comes first, so that an invalid Target leaves nothing behind in the other cluster.
	if err := saveTarget(ctx, client.NewDryRunClient(home), existing, target.DeepCopy()); err != nil {
		return err
	}
	if f.DryRun == cmdutil.DryRunNone {
		if err := admin.awaitOldNamespace(ctx, f.Waiter(o.wait)); err != nil {
			return err
		}
		kubeconfig, err := admin.createAccount(ctx)
		if err != nil {
			return fmt.Errorf("in the target: %w", err)
		}
		if err := saveTarget(ctx, home, existing, target); err != nil {
			return err
		}
		if err := storeKubeconfig(ctx, home, namespace, target, kubeconfig); err != nil {
			return err
		}
	}
	if err := f.PrintResult("target %q is added", name); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	return awaitCondition(ctx, f.Waiter(o.wait), home, name, infrav1.ReadyCondition)
}

// desiredTarget applies the flags to the existing Target, which is empty if there is none.
func (o addOptions) desiredTarget(name string, existing *infrav1.Target) *infrav1.Target {
	target := existing.DeepCopy()
	target.Name = name
	target.Labels = labels.Merge(target.Labels, o.labels)
	target.Spec.KubeconfigSecret = cmp.Or(target.Spec.KubeconfigSecret, "nested-target-"+name)
	if o.routedGiven {
		target.Spec.Routed = o.routed
	}
	return target
}

func saveTarget(ctx context.Context, home client.Client, existing, target *infrav1.Target) error {
	if existing.UID == "" {
		return home.Create(ctx, target)
	}
	return home.Patch(ctx, target, client.MergeFrom(existing))
}

// checkIdentity checks that the cluster with that identity may be registered as the Target.
func checkIdentity(ctx context.Context, home client.Reader, target *infrav1.Target, identity types.UID) error {
	switch homeIdentity, err := clusterIdentity(ctx, home); {
	case err != nil:
		return err
	case homeIdentity == identity:
		return errors.New("the target's kubeconfig leads to the super cluster itself")
	case target.DeletionTimestamp != nil:
		return fmt.Errorf("the target %q is being removed", target.Name)
	case target.Status.Identity != "" && target.Status.Identity != identity:
		return fmt.Errorf("the target %q is another cluster: choose another name, or remove that one first", target.Name)
	}
	return nil
}

// storeKubeconfig writes the Target's Secret. The Target owns it, so that both are deleted together.
func storeKubeconfig(ctx context.Context, home client.Client, namespace string, target *infrav1.Target, kubeconfig []byte) error {
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: target.Spec.KubeconfigSecret}}
	_, err := controllerutil.CreateOrUpdate(ctx, home, stored, func() error {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, keys.RenewToken, "true")
		stored.Data = map[string][]byte{targetcluster.SecretKey: kubeconfig}
		return controllerutil.SetOwnerReference(target, stored, cmdutil.Scheme)
	})
	return err
}
