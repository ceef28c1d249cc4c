package tenants

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/remote"
)

// awayPoll is how soon it is noticed that a target has come back.
const awayPoll = 10 * time.Second

// place is a cluster in which a tenant that has no session may have objects.
type place struct {
	client.Reader
	client.Writer
}

// targets returns those that answer, and names one that has objects of the tenant's and does not.
func (r *Registry) targets(ctx context.Context, tenant mapping.Tenant) (places []place, away string, err error) {
	var roster corev1.ConfigMap
	if len(r.Engine.Targets()) > 0 {
		err = client.IgnoreNotFound(r.Live.Get(ctx, remote.RosterKey(tenant), &roster))
	}
	for _, target := range r.Engine.Targets() {
		if link := target.Link; link != nil && !link.Silent.Load() {
			places = append(places, place{link, link})
		} else if remote.Roster(roster.Data).Has(target.Name) {
			away = target.Name
		}
	}
	return places, away, err
}

func (r *Registry) home() place { return place{r.Live, r.Client} }
