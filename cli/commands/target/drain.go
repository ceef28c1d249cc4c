package target

import (
	"context"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

type drainOptions struct {
	undo bool
	wait cmdutil.WaitFlags
}

func drainCommand(f *cmdutil.Factory) *cobra.Command {
	var o drainOptions
	cmd := &cobra.Command{
		Use:               "drain NAME",
		Short:             "Move the tenants' pods out of a target, within their disruption budgets",
		Example:           "  kubectl nested target drain gpu --wait",
		Args:              oneTargetName,
		ValidArgsFunction: completeTargets(f),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	cmd.Flags().BoolVar(&o.undo, "undo", false, "Let pods come again.")
	o.wait.AddFlags(cmd.Flags(), "Return when only DaemonSets' pods are left.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func (o drainOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	home, target, err := getTarget(ctx, f, name)
	if err != nil {
		return err
	}
	changed := target.DeepCopy()
	changed.Spec.Drain = !o.undo
	if err := home.Patch(ctx, changed, client.MergeFrom(target)); err != nil {
		return err
	}
	state, conditionType := "is being drained", infrav1.DrainedCondition
	if o.undo {
		state, conditionType = "takes pods", infrav1.ReadyCondition
	}
	if err := f.PrintResult("target %q %s", name, state); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	return awaitCondition(ctx, f.Waiter(o.wait), home, name, conditionType)
}
