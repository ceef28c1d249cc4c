package tenant

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// ReadClaim returns a TenantClaim, or its zero value if there is none.
func ReadClaim(ctx context.Context, super client.Reader, key client.ObjectKey) (controlplanev1.TenantClaim, error) {
	var claim controlplanev1.TenantClaim
	err := super.Get(ctx, key, &claim)
	return claim, client.IgnoreNotFound(ignoreNoClaims(err))
}

// listBoundClaims returns the claims that have a tenant, by the key of its Cluster.
func listBoundClaims(ctx context.Context, super client.Reader, namespace string) (map[client.ObjectKey]controlplanev1.TenantClaim, error) {
	var claims controlplanev1.TenantClaimList
	err := ignoreNoClaims(super.List(ctx, &claims, client.InNamespace(namespace)))
	byCluster := map[client.ObjectKey]controlplanev1.TenantClaim{}
	for _, claim := range claims.Items {
		if claim.Bound() {
			byCluster[client.ObjectKey{Namespace: claim.Namespace, Name: claim.Spec.ClusterName}] = claim
		}
	}
	return byCluster, err
}

// ignoreNoClaims lets those who use no pool do without the right to read claims, and without their CRD.
func ignoreNoClaims(err error) error {
	if apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

// ClaimStatus returns the reason and the explanation of a claim's Ready condition.
func ClaimStatus(claim *controlplanev1.TenantClaim) (reason, explanation string) {
	ready := meta.FindStatusCondition(claim.Status.Conditions, controlplanev1.ReadyCondition)
	if ready == nil {
		ready = new(notReported(ClaimKind.Kind, controlplanev1.ReadyCondition, "the provider's manager").Condition)
	}
	return ready.Reason, message.OneLine(ready.Message)
}

// CheckClaimed refuses a pool's unclaimed tenant, which must stay unused until someone claims it.
func (t *Tenant) CheckClaimed() error {
	if !t.ControlPlane.Unclaimed() {
		return nil
	}
	return fmt.Errorf("tenant %q is unclaimed: get one of your own with 'kubectl nested create NAME --pool %s'", t.Name(), t.Pool())
}
