package target

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// renewToken replaces a token that 'kubectl nested target add' has made. The provider renews no other credentials.
func (r *Reconciler) renewToken(ctx context.Context, target *v1alpha1.Target, conn *connection) error {
	secret, err := r.kubeconfigSecret(ctx, target)
	if err != nil || secret.Annotations[keys.RenewToken] != "true" || !conn.Uses(secret.Data[targetcluster.SecretKey]) || !targetcluster.RenewalDue(conn.Config.BearerToken, r.Clock.Now()) {
		return client.IgnoreNotFound(err)
	}
	if secret.Data[targetcluster.SecretKey], err = targetcluster.NewKubeconfig(ctx, conn, conn.Config); err != nil {
		return fmt.Errorf("renewing its token: %w", err)
	}
	return r.Client.Update(ctx, secret)
}
