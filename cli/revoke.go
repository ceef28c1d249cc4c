package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

func (a *app) revokeCommand() *cobra.Command {
	var o waitOptions
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke every kubeconfig and client certificate that people have for a tenant",
		Example: `  kubectl nested revoke team-a
  (umask 077; kubectl nested kubeconfig team-a > team-a.kubeconfig)`,
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error { return a.revoke(cmd.Context(), args[0], o) },
	}
	// Unlike the other commands it waits by default, so that its success means that the credentials are refused.
	cmd.Flags().BoolVar(&o.enabled, "wait", true, "Return when the old credentials are refused, and new ones work.")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long --wait waits before it gives up.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) revoke(ctx context.Context, name string, o waitOptions) error {
	key, err := a.key(name)
	if err := errors.Join(err, o.validate()); err != nil {
		return err
	}
	var asked metav1.Time
	super, err := a.changeControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		// A request that is under way counts. One that is scheduled for much later is replaced.
		last := cp.Status.Rotation.UserCredentialsAfter
		if pending := cp.Spec.Rotation.UserCredentialsAfter; time.Until(pending.Time) < time.Minute && pending.After(last.Time) {
			last = pending
		}
		asked = nowAfter(last)
		cp.Spec.Rotation.UserCredentialsAfter = asked
		return nil
	})
	if err != nil {
		return err
	}
	if err := a.announce(fmt.Sprintf("tenant %q is revoking its users' credentials", name)); err != nil || !a.waits(o) {
		return err
	}
	err = a.awaitControlPlane(ctx, super, key, "the revocation", o, func(cp *controlplanev1.NestedControlPlane) (outlook, error) {
		switch status := cp.Status.Rotation; {
		case !asked.After(status.UserCredentialsAfter.Time):
			return outlook{}, nil
		case status.Active():
			return waitingAt("Rotating keys: "+string(status.Phase), fault(cp)), nil
		}
		return waitingAt("Revoking", fault(cp)), nil
	})
	if err != nil {
		return err
	}
	a.notef("Earlier kubeconfigs of tenant %q are refused. Open sessions, and any ServiceAccount tokens, role bindings, pods and webhooks\n"+
		"that a holder made, still work. To end those, see \"If the holder was hostile\" in docs/credentials.md.", name)
	// Whoever may revoke need not be allowed to read the Secret.
	if x, err := readAccess(ctx, super, key); err == nil && pki.HasUnmarked(x.cluster().CertificateAuthorityData) {
		a.notef("Warning: you brought the tenant's CA. What that signed stays valid until you replace it, such as a kubeconfig from before the tenant had a CA for users.")
	}
	return nil
}
