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

// awayPoll is how soon it is noticed that a target has come back.
const awayPoll = 10 * time.Second

// place is a cluster in which a tenant that has no session may have objects.
type place struct {
	client.Reader
	client.Writer
}

// targets returns those in which the tenant has objects, and names one of them that does not answer.
func (r *Registry) targets(ctx context.Context, tenant mapping.Tenant) (places []place, away string, err error) {
	var roster corev1.ConfigMap
	if len(r.Engine.Targets()) > 0 {
		err = client.IgnoreNotFound(r.Live.Get(ctx, targetcluster.PeerAddressesKey(tenant), &roster))
	}
	for _, target := range r.Engine.Targets() {
		switch listed, answers := targetcluster.PeerAddresses(roster.Data).Has(target.Name), target.Answers(); {
		case answers && (listed || hosts(ctx, target.Link, tenant.ID)):
			places = append(places, place{target.Link, target.Link})
		case listed:
			away = target.Name
		}
	}
	return places, away, err
}

// hosts finds what was made a moment before the session ended, or has outlasted the roster. A target that fails here must
// not hold up the tenants that were never there.
func hosts(ctx context.Context, target client.Reader, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var namespaces corev1.NamespaceList
	return target.List(ctx, &namespaces, client.MatchingLabels{keys.Tenant: id}) == nil && len(namespaces.Items) > 0
}

func (r *Registry) home() place { return place{r.Live, r.Client} }
