package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

var targetList = infrav1.GroupVersion.WithKind("TargetList")

// maxTargetName is the API's limit.
const maxTargetName = 40

func (a *app) targetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "target", Short: "Add, drain or remove another super cluster; 'kubectl get targets' lists them", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(a.addTargetCommand(), a.drainTargetCommand(), a.removeTargetCommand(), &cobra.Command{
		Use: "rbac", Short: "Print the account, rights and policies that 'add' makes in a target", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.Out, targetcluster.AccessManifest)
			return err
		},
	})
	return cmd
}

func oneTarget(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, fmt.Errorf("exactly one NAME is required, got %d", len(args)))
	}
	if len(validation.IsDNS1123Label(args[0])) > 0 || len(args[0]) > maxTargetName {
		return fmt.Errorf("%q cannot name a target: use up to %d lower-case letters, digits and inner dashes", args[0], maxTargetName)
	}
	return nil
}

func (a *app) drainTargetCommand() *cobra.Command {
	var o waitOptions
	var undo bool
	cmd := &cobra.Command{
		Use: "drain NAME", Short: "Move the tenants' pods out of a target, within their disruption budgets", Example: "  kubectl nested target drain gpu --wait",
		Args: oneTarget, ValidArgsFunction: a.completing(namesOf(targetList)),
		RunE: func(cmd *cobra.Command, args []string) error { return a.drainTarget(cmd.Context(), args[0], !undo, o) },
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "Let pods come again.")
	o.addFlags(cmd.Flags(), "Return when only DaemonSets' pods are left.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) drainTarget(ctx context.Context, name string, drain bool, o waitOptions) error {
	super, target, err := a.openTarget(ctx, name, o)
	if err != nil {
		return err
	}
	changed := target.DeepCopy()
	changed.Spec.Drain = drain
	if err := super.Patch(ctx, changed, client.MergeFrom(target)); err != nil {
		return err
	}
	state, awaited := "is being drained", infrav1.DrainedCondition
	if !drain {
		state, awaited = "takes pods", infrav1.ReadyCondition
	}
	if err := a.announce(fmt.Sprintf("target %q %s", name, state)); err != nil || !a.waits(o) {
		return err
	}
	return a.awaitTarget(ctx, super, name, awaited, o)
}

func (a *app) openTarget(ctx context.Context, name string, o waitOptions) (client.Client, *infrav1.Target, error) {
	if err := o.validate(); err != nil {
		return nil, nil, err
	}
	super, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	target := &infrav1.Target{}
	return super, target, super.Get(ctx, client.ObjectKey{Name: name}, target)
}

// awaitTarget waits for a condition to be true, or with none for the Target to be gone.
func (a *app) awaitTarget(ctx context.Context, super client.Reader, name, condition string, o waitOptions) error {
	return a.await(ctx, fmt.Sprintf("target %q to be %s", name, strings.ToLower(cmp.Or(condition, "gone"))), o.timeout, func(ctx context.Context) (outlook, error) {
		target := &infrav1.Target{}
		switch err := super.Get(ctx, client.ObjectKey{Name: name}, target); {
		case apierrors.IsNotFound(err) && condition == "":
			return outlook{}, nil
		case apierrors.IsNotFound(err):
			return outlook{}, errGone
		case err != nil:
			return outlook{}, err
		}
		obstacle := "Waiting for the manager"
		for _, c := range target.Status.Conditions {
			switch {
			case c.ObservedGeneration != target.Generation:
			case c.Type == condition && c.Status == metav1.ConditionTrue:
				return outlook{}, nil
			case c.Status != metav1.ConditionTrue:
				obstacle = because(c.Reason, c.Message)
			}
		}
		return outlook{lines: []string{obstacle}, obstacle: obstacle}, nil
	})
}
