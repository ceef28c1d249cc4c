package operate

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

func revokeCommand(f *cmdutil.Factory) *cobra.Command {
	// Unlike the other commands, revoke waits by default, so that its success means that the credentials are refused.
	waitFlags := cmdutil.WaitFlags{Enabled: true}
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke every kubeconfig and client certificate that people have for a tenant",
		Example: `  kubectl nested revoke team-a
  (umask 077; kubectl nested kubeconfig team-a > team-a.kubeconfig)`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error { return runRevoke(cmd.Context(), f, args[0], waitFlags) },
	}
	waitFlags.AddFlags(cmd.Flags(), "Return when the old credentials are refused, and new ones work.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func runRevoke(ctx context.Context, f *cmdutil.Factory, name string, waitFlags cmdutil.WaitFlags) error {
	if err := waitFlags.Validate(); err != nil {
		return err
	}
	var requested metav1.Time
	super, key, err := f.PatchControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		// The new request must be newer than one that is under way. One that is scheduled for much later is replaced.
		last, pending := cp.Status.Rotation.UserCredentialsAfter, cp.Spec.Rotation.UserCredentialsAfter
		if time.Until(pending.Time) < time.Minute && pending.After(last.Time) {
			last = pending
		}
		requested = nowAfter(last)
		cp.Spec.Rotation.UserCredentialsAfter = requested
		return nil
	})
	if err != nil {
		return err
	}
	if err := f.PrintResult("tenant %q is revoking its users' credentials", name); err != nil || !f.ShouldWait(waitFlags) {
		return err
	}
	err = f.Waiter(waitFlags).ControlPlane(ctx, super, key, "the revocation", func(cp *controlplanev1.NestedControlPlane) (await.Progress, error) {
		switch status := cp.Status.Rotation; {
		case !requested.After(status.UserCredentialsAfter.Time):
			return await.Progress{}, nil
		case status.Active():
			return await.InPhase("Rotating keys: "+string(status.Phase), tenant.ControlPlaneFailure(cp)), nil
		}
		return await.InPhase("Revoking", tenant.ControlPlaneFailure(cp)), nil
	})
	if err != nil {
		return err
	}
	f.Notef("Earlier kubeconfigs of tenant %q are refused. Open sessions, and any ServiceAccount tokens, role bindings, pods and webhooks\n"+
		"that a holder made, still work. To end those, see \"If the holder was hostile\" in docs/credentials.md.", name)
	// The error is ignored, because a user who may revoke need not be allowed to read the Secret.
	apiServer, err := f.Connector(super).Lookup(ctx, key)
	if err == nil && pki.HasUnmarked(access.CurrentCluster(apiServer.Kubeconfig).CertificateAuthorityData) {
		f.Notef("Warning: you brought the tenant's CA. What that signed stays valid until you replace it, such as a kubeconfig from before the tenant had a CA for users.")
	}
	return nil
}
