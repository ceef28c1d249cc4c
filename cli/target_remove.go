package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/remote"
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
		var identity types.UID
		if there, _, identity, err = a.openFar(ctx, far); err != nil {
			return err
		} else if target.Status.Identity != identity {
			return fmt.Errorf("that kubeconfig does not lead to the cluster of the target %q", name)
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
	for _, obj := range slices.Backward(remote.AccessObjects()) {
		err = errors.Join(err, client.IgnoreNotFound(there.Delete(ctx, obj)))
	}
	return err
}
