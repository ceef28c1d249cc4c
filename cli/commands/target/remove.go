package target

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/provider"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

type removeOptions struct {
	admin adminFlags
	wait  cmdutil.WaitFlags
}

func removeCommand(f *cmdutil.Factory) *cobra.Command {
	var o removeOptions
	cmd := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Drain a target and delete it; claims there keep their data",
		Example:           "  kubectl nested target remove gpu --target-context gpu-admin",
		Args:              oneTargetName,
		ValidArgsFunction: completeTargets(f),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	o.admin.addFlags(cmd.Flags(), " With it the command waits, and then removes the provider's account there.")
	o.wait.AddFlags(cmd.Flags(), "Return when the Target is gone.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func (o removeOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	home, target, err := getTarget(ctx, f, name)
	if err != nil {
		return err
	}
	var admin *adminConnection
	var deleteAccount bool
	if o.admin.given() {
		if admin, err = o.admin.connect(ctx, f); err != nil {
			return err
		}
		if deleteAccount, err = mayDeleteAccount(ctx, home, target, admin); err != nil {
			return err
		}
		// The provider needs its account until the Target is gone.
		o.wait.Enabled = true
	}
	if err := home.Delete(ctx, target); err != nil {
		return err
	}
	if err := f.PrintResult("target %q is being removed", name); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	if err := awaitGone(ctx, f.Waiter(o.wait), home, name); err != nil || !deleteAccount {
		return err
	}
	return admin.deleteAccount(ctx)
}

// mayDeleteAccount fails if the admin's cluster is not the Target's. It returns false if another Target is registered for
// the same cluster, because the two share the provider's account.
func mayDeleteAccount(ctx context.Context, home client.Reader, target *infrav1.Target, admin *adminConnection) (bool, error) {
	same, err := isClusterOf(ctx, home, target, admin)
	if err != nil {
		return false, err
	}
	if !same {
		return false, fmt.Errorf("that kubeconfig does not lead to the cluster of the target %q", target.Name)
	}
	var all infrav1.TargetList
	if err := home.List(ctx, &all); err != nil {
		return false, err
	}
	shared := slices.ContainsFunc(all.Items, func(other infrav1.Target) bool {
		return other.Name != target.Name && other.Status.Identity == admin.identity
	})
	return !shared, nil
}

// isClusterOf reports whether the admin's cluster is the Target's. A Target that the manager never accepted has no identity,
// so the cluster is asked whether it issued the Target's token.
func isClusterOf(ctx context.Context, home client.Reader, target *infrav1.Target, admin *adminConnection) (bool, error) {
	if target.Status.Identity != "" {
		return target.Status.Identity == admin.identity, nil
	}
	namespace, err := provider.Namespace(ctx, home)
	if err != nil {
		return false, err
	}
	var stored corev1.Secret
	if err := home.Get(ctx, client.ObjectKey{Namespace: namespace, Name: target.Spec.KubeconfigSecret}, &stored); err != nil {
		return false, err
	}
	account, err := targetcluster.Config(stored.Data[targetcluster.SecretKey])
	if err != nil {
		return false, fmt.Errorf("the Secret %s: %w", stored.Name, err)
	}
	if err := rest.LoadTLSFiles(admin.config); err != nil {
		return false, err
	}
	// The token is never sent to a server with another CA.
	if account.BearerToken == "" || !bytes.Equal(admin.config.CAData, account.CAData) {
		return false, nil
	}
	// A TokenReview stores nothing, so it uses a client that --dry-run does not limit.
	reviewer, err := client.New(admin.config, client.Options{Scheme: cmdutil.Scheme})
	if err != nil {
		return false, err
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: account.BearerToken}}
	err = reviewer.Create(ctx, review)
	return review.Status.Authenticated, err
}
