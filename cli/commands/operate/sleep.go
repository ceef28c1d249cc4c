package operate

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func sleepCommand(f *cmdutil.Factory) *cobra.Command {
	var waitFlags cmdutil.WaitFlags
	var keepPods bool
	cmd := &cobra.Command{
		Use:     "sleep NAME",
		Short:   "Stop a tenant's control plane and pods until a user's next request",
		Example: "  kubectl nested sleep team-a --wait\n  kubectl nested sleep team-a --keep-pods",
		Args:    cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("keep-pods") {
				return runSleep(cmd.Context(), f, args[0], nil, waitFlags)
			}
			return runSleep(cmd.Context(), f, args[0], &keepPods, waitFlags)
		},
	}
	cmd.Flags().BoolVar(&keepPods, "keep-pods", false, "Stop only the control plane, and leave the tenant's pods and DNS serving. The default is its spec.sleep.keepPods.")
	waitFlags.AddFlags(cmd.Flags(), "Return when the API server has stopped.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

// runSleep goes by the tenant's spec if keepPods is nil.
func runSleep(ctx context.Context, f *cmdutil.Factory, name string, keepPods *bool, waitFlags cmdutil.WaitFlags) error {
	if err := waitFlags.Validate(); err != nil {
		return err
	}
	super, key, err := f.PatchControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		if cp.Spec.Etcd.Storage.Ephemeral {
			return fmt.Errorf("tenant %q cannot sleep: its etcd has no disk, and would lose its data", name)
		}
		value := "true"
		if ptr.Deref(keepPods, cp.Spec.Sleep != nil && cp.Spec.Sleep.KeepPods) {
			value = keys.KeepPods
		}
		if ptr.Deref(keepPods, false) && !cp.Status.AsleepSince.IsZero() && !cp.Status.KeepsPods {
			return fmt.Errorf("tenant %q sleeps, and its pods are stopped: wake it first", name)
		}
		metav1.SetMetaDataAnnotation(&cp.ObjectMeta, keys.Asleep, value)
		return nil
	})
	if err != nil {
		return err
	}
	if err := f.PrintResult("tenant %q is falling asleep", name); err != nil || !f.ShouldWait(waitFlags) {
		return err
	}
	return f.Waiter(waitFlags).ControlPlane(ctx, super, key, fmt.Sprintf("tenant %q to sleep", name), sleepProgress)
}

func sleepProgress(cp *controlplanev1.NestedControlPlane) (await.Progress, error) {
	switch {
	case !metav1.HasAnnotation(cp.ObjectMeta, keys.Asleep):
		return await.Progress{}, fmt.Errorf("%w: it has been woken, or cannot sleep now: see the events of its NestedControlPlane", await.ErrFailed)
	case cp.Status.AsleepSince.IsZero():
		return await.InPhase("Waiting for the waker", tenant.ControlPlaneFailure(cp)), nil
	case ptr.Deref(cp.Status.Replicas, 0) > 0:
		return await.InPhase("Waiting for the API server to stop", ""), nil
	}
	return await.Progress{}, nil
}

func wakeCommand(f *cmdutil.Factory) *cobra.Command {
	var waitFlags cmdutil.WaitFlags
	cmd := &cobra.Command{
		Use:     "wake NAME",
		Short:   "Start a sleeping tenant",
		Example: "  kubectl nested wake team-a --wait",
		Args:    cmdutil.OneTenantName,
		RunE:    func(cmd *cobra.Command, args []string) error { return runWake(cmd.Context(), f, args[0], waitFlags) },
	}
	waitFlags.AddFlags(cmd.Flags(), "Return when the tenant's pods can run and its DNS answers.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func runWake(ctx context.Context, f *cmdutil.Factory, name string, waitFlags cmdutil.WaitFlags) error {
	if err := waitFlags.Validate(); err != nil {
		return err
	}
	super, key, err := f.PatchControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		delete(cp.Annotations, keys.Asleep)
		return nil
	})
	if err != nil {
		return err
	}
	if err := f.PrintResult("tenant %q is waking up", name); err != nil || !f.ShouldWait(waitFlags) {
		return err
	}
	return f.Waiter(waitFlags).TenantAwake(ctx, super, key)
}
