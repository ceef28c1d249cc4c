package kinds

import (
	"context"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Network holds the kinds that lead traffic to pods, beyond Services.
var Network = []engine.Kind{endpointSlices, dnsEndpoints, ingresses, ingressClasses}

// followedBy adds a last step to a kind's reconcile.
func followedBy(kind engine.Kind, step func(context.Context, *engine.Tenant, engine.Key) error) engine.Kind {
	first := kind.Reconcile
	kind.Reconcile = func(ctx context.Context, t *engine.Tenant, key engine.Key) error {
		if err := first(ctx, t, key); err != nil {
			return err
		}
		return step(ctx, t, key)
	}
	return kind
}
