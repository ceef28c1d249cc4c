package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

func (a *app) removeTargetCommand() *cobra.Command {
	var o waitOptions
	var far farFlags
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Drain a target and delete it; claims there keep their data", Example: "  kubectl nested target remove gpu --target-context gpu-admin",
		Args: oneTarget, ValidArgsFunction: a.completing(namesOf(targetList)),
		RunE: func(cmd *cobra.Command, args []string) error { return a.removeTarget(cmd.Context(), args[0], far, o) },
	}
	far.addFlags(cmd.Flags(), " With it the command waits, and then removes the provider's account there.")
	o.addFlags(cmd.Flags(), "Return when the Target is gone.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) removeTarget(ctx context.Context, name string, far farFlags, o waitOptions) error {
	super, target, err := a.openTarget(ctx, name, o)
	if err != nil {
		return err
	}
	var there client.Client
	if far.given() {
		var server *rest.Config
		var identity types.UID
		if there, server, identity, err = a.openFar(ctx, far); err != nil {
			return err
		}
		if same, err := isClusterOf(ctx, super, target, server, identity); err != nil {
			return err
		} else if !same {
			return fmt.Errorf("that kubeconfig does not lead to the cluster of the target %q", name)
		}
		var all infrav1.TargetList
		if err := super.List(ctx, &all); err != nil {
			return err
		}
		// A duplicate has the account of the Target that it repeats.
		if slices.ContainsFunc(all.Items, func(other infrav1.Target) bool { return other.Name != name && other.Status.Identity == identity }) {
			there = nil
		}
		o.enabled = true
	}
	if err := super.Delete(ctx, target); err != nil {
		return err
	}
	if err := a.announce(fmt.Sprintf("target %q is being removed", name)); err != nil || !a.waits(o) {
		return err
	}
	if err := a.awaitTarget(ctx, super, name, "", o); err != nil || there == nil {
		return err
	}
	for _, obj := range slices.Backward(targetcluster.AccessObjects()) {
		err = errors.Join(err, client.IgnoreNotFound(there.Delete(ctx, obj)))
	}
	return err
}

// isClusterOf reports whether the server is the Target's. One that was never accepted has no identity, so the server is
// asked whether it has issued the stored token.
func isClusterOf(ctx context.Context, super client.Reader, target *infrav1.Target, server *rest.Config, identity types.UID) (bool, error) {
	if target.Status.Identity != "" {
		return target.Status.Identity == identity, nil
	}
	namespace, err := providerNamespace(ctx, super)
	if err != nil {
		return false, err
	}
	var secret corev1.Secret
	if err := super.Get(ctx, client.ObjectKey{Namespace: namespace, Name: target.Spec.KubeconfigSecret}, &secret); err != nil {
		return false, err
	}
	stored, err := targetcluster.Config(secret.Data[targetcluster.SecretKey])
	if err != nil {
		return false, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	// A server with another CA is not shown the token.
	if err := rest.LoadTLSFiles(server); err != nil || stored.BearerToken == "" || !bytes.Equal(server.CAData, stored.CAData) {
		return false, err
	}
	// The review stores nothing, so it is made in a dry run too.
	there, err := client.New(server, client.Options{Scheme: scheme})
	if err != nil {
		return false, err
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: stored.BearerToken}}
	err = there.Create(ctx, review)
	return review.Status.Authenticated, err
}
