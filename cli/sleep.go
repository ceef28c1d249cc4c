package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func (a *app) sleepCommand() *cobra.Command {
	var o waitOptions
	cmd := &cobra.Command{
		Use:     "sleep NAME",
		Short:   "Stop all of a tenant's pods until a user's next request",
		Example: "  kubectl nested sleep team-a --wait",
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.setAsleep(cmd.Context(), args[0], true, o) },
	}
	o.addFlags(cmd.Flags(), "Return when the API server has stopped.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) wakeCommand() *cobra.Command {
	var o waitOptions
	cmd := &cobra.Command{
		Use:     "wake NAME",
		Short:   "Start a sleeping tenant",
		Example: "  kubectl nested wake team-a --wait",
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.setAsleep(cmd.Context(), args[0], false, o) },
	}
	o.addFlags(cmd.Flags(), "Return when the tenant's pods can run and its DNS answers.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) setAsleep(ctx context.Context, name string, asleep bool, o waitOptions) error {
	key, err := a.key(name)
	if err := errors.Join(err, o.validate()); err != nil {
		return err
	}
	super, err := a.changeControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		if delete(cp.Annotations, keys.Asleep); asleep {
			if cp.Spec.Etcd.Storage.Ephemeral {
				return fmt.Errorf("tenant %q cannot sleep: its etcd has no disk, and would lose its data", name)
			}
			metav1.SetMetaDataAnnotation(&cp.ObjectMeta, keys.Asleep, "true")
		}
		return nil
	})
	if err != nil {
		return err
	}
	state := map[bool]string{true: "falling asleep", false: "waking up"}[asleep]
	if err := a.announce(fmt.Sprintf("tenant %q is %s", name, state)); err != nil || !a.waits(o) {
		return err
	}
	if !asleep {
		return a.awaitReady(ctx, super, key, o.timeout)
	}
	return a.awaitControlPlane(ctx, super, key, fmt.Sprintf("tenant %q to sleep", name), o, func(cp *controlplanev1.NestedControlPlane) (outlook, error) {
		switch {
		case !metav1.HasAnnotation(cp.ObjectMeta, keys.Asleep):
			return outlook{}, fmt.Errorf("%w: a user's request has woken it", errFailed)
		case cp.Status.AsleepSince.IsZero():
			return waitingAt("Waiting for the waker", fault(cp)), nil
		case ptr.Deref(cp.Status.Replicas, 0) > 0:
			return waitingAt("Waiting for the API server to stop", ""), nil
		}
		return outlook{}, nil
	})
}
