package operate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

type rotateOptions struct {
	authorities, tokenKey bool
	overlap               time.Duration
	overlapGiven          bool
	wait                  cmdutil.WaitFlags
}

func rotateCommand(f *cmdutil.Factory) *cobra.Command {
	var o rotateOptions
	cmd := &cobra.Command{
		Use:     "rotate NAME [--ca] [--service-account-key]",
		Short:   "Replace a tenant's CAs or the key that signs its tokens",
		Example: "  kubectl nested rotate team-a --ca --overlap 24h --wait",
		Args:    cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.overlapGiven = cmd.Flags().Changed("overlap")
			return o.run(cmd.Context(), f, args[0])
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.authorities, "ca", false, "Replace the CAs. Users then need new kubeconfigs.")
	flags.BoolVar(&o.tokenKey, "service-account-key", false, "Replace the key that signs ServiceAccount tokens.")
	flags.DurationVar(&o.overlap, "overlap", 0, "How long old credentials stay valid. The default is spec.rotation.overlapSeconds, or an hour.")
	o.wait.AddFlags(flags, "Return when the new keys sign.")
	f.DryRun.AddFlag(flags)
	return cmd
}

func (o rotateOptions) validate() error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	if !o.authorities && !o.tokenKey {
		return errors.New("give --ca, --service-account-key or both")
	}
	if o.overlap < 0 || o.overlap.Seconds() > math.MaxInt32 {
		return fmt.Errorf("--overlap must be from 0 to 68 years, not %s", o.overlap)
	}
	return nil
}

func (o rotateOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.validate(); err != nil {
		return err
	}
	var requested controlplanev1.Rotation
	super, key, err := f.PatchControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		now := nowAfter(cp.CreationTimestamp, cp.Status.Rotation.AuthoritiesAfter, cp.Status.Rotation.ServiceAccountKeyAfter)
		if o.authorities {
			cp.Spec.Rotation.AuthoritiesAfter, requested.AuthoritiesAfter = now, now
		}
		if o.tokenKey {
			cp.Spec.Rotation.ServiceAccountKeyAfter, requested.ServiceAccountKeyAfter = now, now
		}
		if o.overlapGiven {
			cp.Spec.Rotation.OverlapSeconds = new(int32(o.overlap.Seconds()))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := f.PrintResult("tenant %q is getting new keys", name); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	return f.Waiter(o.wait).ControlPlane(ctx, super, key, "the new keys", func(cp *controlplanev1.NestedControlPlane) (await.Progress, error) {
		switch status := cp.Status.Rotation; {
		case status.AuthoritiesAfter.Before(&requested.AuthoritiesAfter), status.ServiceAccountKeyAfter.Before(&requested.ServiceAccountKeyAfter):
			return await.InPhase("", tenant.ControlPlaneFailure(cp)), nil
		case len(status.Secrets) == 0:
			return await.Progress{}, fmt.Errorf("%w: the provider does not change Secrets that you brought", await.ErrFailed)
		case status.Phase == controlplanev1.Trusting, status.Phase == controlplanev1.Switching:
			return await.InPhase(string(status.Phase), tenant.ControlPlaneFailure(cp)), nil
		}
		return await.Progress{}, nil
	})
}

// nowAfter returns the current time, or a second after the latest of the given times if that is later. This machine's clock
// may be behind, and the manager ignores a request that is no newer than the last one.
func nowAfter(others ...metav1.Time) metav1.Time {
	now := metav1.Now().Rfc3339Copy()
	for _, other := range others {
		if !now.After(other.Time) {
			now.Time = other.Add(time.Second)
		}
	}
	return now
}
