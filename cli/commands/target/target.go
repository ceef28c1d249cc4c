// Package target holds the commands that add, drain and remove targets.
package target

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// maxNameLength is the API's limit for a Target's name.
const maxNameLength = 40

// Command returns `kubectl nested target`, with its subcommands.
func Command(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "target",
		Short: "Add, drain or remove another super cluster; 'kubectl get targets' lists them",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(addCommand(f), drainCommand(f), removeCommand(f), rbacCommand(f))
	return cmd
}

func rbacCommand(f *cmdutil.Factory) *cobra.Command {
	return &cobra.Command{
		Use:   "rbac",
		Short: "Print the account, rights and policies that 'add' makes in a target",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(f.Out, targetcluster.AccessManifest)
			return err
		},
	}
}

func oneTargetName(cmd *cobra.Command, args []string) error {
	if err := cmdutil.OneName(cmd, args); err != nil {
		return err
	}
	if len(validation.IsDNS1123Label(args[0])) > 0 || len(args[0]) > maxNameLength {
		return fmt.Errorf("%q cannot name a target: use up to %d lower-case letters, digits and inner dashes", args[0], maxNameLength)
	}
	return nil
}

func completeTargets(f *cmdutil.Factory) cobra.CompletionFunc {
	return cmdutil.CompleteNames(f, infrav1.GroupVersion.WithKind("TargetList"))
}

// getTarget returns a client of the home cluster, and a Target. With a NotFound error it returns the client and an empty Target.
func getTarget(ctx context.Context, f *cmdutil.Factory, name string) (client.Client, *infrav1.Target, error) {
	home, err := f.SuperClient()
	if err != nil {
		return nil, nil, err
	}
	target := &infrav1.Target{}
	return home, target, home.Get(ctx, client.ObjectKey{Name: name}, target)
}

// awaitCondition waits until a condition of the Target is true.
func awaitCondition(ctx context.Context, waiter await.Waiter, home client.Reader, name, conditionType string) error {
	return waiter.Until(ctx, fmt.Sprintf("target %q to be %s", name, strings.ToLower(conditionType)), func(ctx context.Context) (await.Progress, error) {
		target := &infrav1.Target{}
		err := home.Get(ctx, client.ObjectKey{Name: name}, target)
		if apierrors.IsNotFound(err) {
			return await.Progress{}, await.ErrGone
		}
		if err != nil {
			return await.Progress{}, err
		}
		c := meta.FindStatusCondition(target.Status.Conditions, conditionType)
		if c != nil && c.ObservedGeneration == target.Generation && c.Status == metav1.ConditionTrue {
			return await.Progress{}, nil
		}
		return progressOf(target), nil
	})
}

// awaitGone waits until the Target no longer exists.
func awaitGone(ctx context.Context, waiter await.Waiter, home client.Reader, name string) error {
	return waiter.Until(ctx, fmt.Sprintf("target %q to be gone", name), func(ctx context.Context) (await.Progress, error) {
		target := &infrav1.Target{}
		if err := home.Get(ctx, client.ObjectKey{Name: name}, target); err != nil {
			return await.Progress{}, client.IgnoreNotFound(err)
		}
		return progressOf(target), nil
	})
}

// progressOf reports the Target's last condition that is up to date and not true.
func progressOf(target *infrav1.Target) await.Progress {
	for _, c := range slices.Backward(target.Status.Conditions) {
		if c.ObservedGeneration == target.Generation && c.Status != metav1.ConditionTrue {
			return await.BlockedBy(message.Join(c.Reason, c.Message))
		}
	}
	return await.BlockedBy("Waiting for the manager")
}
