package vnagent

import (
	"context"
	"errors"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// Indexes of the NestedClusters.
const (
	byKey = "status.kubeletClientKeys"
	byID  = "spec.tenantID"
)

// callers identifies tenants by the pinned public keys of their client certificates. It ignores a certificate's issuer
// and names: a CA can be shared, and a tenant's admin can issue any name under its own.
type callers struct {
	// clusters includes the NestedClusters outside the scope, because one of them may be the rightful owner of a key or
	// an id.
	clusters client.Reader
	scope    daemon.Scope
}

func newCallers(ctx context.Context, clusters cache.Cache, scope daemon.Scope) (*callers, error) {
	return &callers{clusters: clusters, scope: scope}, errors.Join(
		clusters.IndexField(ctx, &v1alpha1.NestedCluster{}, byKey, func(obj client.Object) []string {
			return obj.(*v1alpha1.NestedCluster).Status.KubeletClientKeys
		}),
		clusters.IndexField(ctx, &v1alpha1.NestedCluster{}, byID, func(obj client.Object) []string {
			return []string{obj.(*v1alpha1.NestedCluster).Spec.TenantID}
		}),
	)
}

// identify returns the tenant that made the request.
func (c *callers) identify(r *http.Request) (*v1alpha1.NestedCluster, error) {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil, refuse(http.StatusUnauthorized, "a client certificate is required")
	}
	leaf := r.TLS.PeerCertificates[0]
	if now := time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return nil, refuse(http.StatusUnauthorized, "the client certificate has expired or is not yet valid")
	}
	unknown := refuse(http.StatusUnauthorized, "the client certificate's key is not that of a tenant's API server")
	cluster, err := c.owner(r.Context(), byKey, pubkeypin.Of(leaf))
	if err != nil {
		return nil, err
	}
	if cluster == nil || cluster.Spec.TenantID == "" || !c.scope.Has(cluster) {
		return nil, unknown
	}
	idOwner, err := c.owner(r.Context(), byID, cluster.Spec.TenantID)
	if err != nil {
		return nil, err
	}
	if idOwner == nil || idOwner.UID != cluster.UID {
		return nil, unknown
	}
	return cluster, nil
}

func tenantOf(cluster *v1alpha1.NestedCluster) mapping.Tenant {
	return mapping.Tenant{Name: cluster.Name, ID: cluster.Spec.TenantID}
}

// owner returns the NestedCluster that takes precedence for a key or an id, or nil if none has it.
func (c *callers) owner(ctx context.Context, index, value string) (*v1alpha1.NestedCluster, error) {
	var list v1alpha1.NestedClusterList
	err := c.clusters.List(ctx, &list, client.MatchingFields{index: value})
	return list.Foremost(), err
}
