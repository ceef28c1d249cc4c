package tenants

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// silentTargetPoll is how soon it is noticed that a target has come back.
const silentTargetPoll = 10 * time.Second

// superCluster is a cluster in which a tenant that has no connection may have objects.
type superCluster struct {
	client.Reader
	client.Writer
}

// targets returns the targets in which the tenant has objects, and names one of them that does not answer.
func (r *Registry) targets(ctx context.Context, tenant mapping.Tenant) (clusters []superCluster, silentTarget string, err error) {
	var peers corev1.ConfigMap
	if len(r.Engine.Clusters().Targets()) > 0 {
		err = client.IgnoreNotFound(r.Live.Get(ctx, targetcluster.PeerAddressesKey(tenant), &peers))
	}
	for _, target := range r.Engine.Clusters().Targets() {
		switch listed, answers := targetcluster.PeerAddresses(peers.Data).Has(target.Name), target.Answers(); {
		case answers && (listed || hasNamespaces(ctx, target.Link.Live, tenant.ID)):
			clusters = append(clusters, superCluster{target.Link.Live, target.Link.Live})
		case listed:
			silentTarget = target.Name
		}
	}
	return clusters, silentTarget, err
}

// hasNamespaces finds namespaces that the peer addresses miss: those made just before the tenant was disconnected, and
// those that have outlasted the addresses. A target that fails here must not hold up the tenants that were never there.
func hasNamespaces(ctx context.Context, target client.Reader, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var namespaces corev1.NamespaceList
	return target.List(ctx, &namespaces, client.MatchingLabels{keys.Tenant: id}) == nil && len(namespaces.Items) > 0
}

func (r *Registry) home() superCluster { return superCluster{r.Live, r.Client} }
