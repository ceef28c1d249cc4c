package kinds

import (
	"context"
	"errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Network holds the kinds that lead traffic to pods, beyond Services.
var Network = []engine.Controller{endpointSlices, dnsEndpoints, ingresses, ingressClasses}

// followedBy adds a last step to a kind's reconcile.
func followedBy(kind engine.Controller, step func(context.Context, *engine.Session, engine.Key) error) engine.Controller {
	first := kind.Reconcile
	kind.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		if err := first(ctx, s, key); err != nil {
			return err
		}
		return step(ctx, s, key)
	}
	return kind
}

// onRefusal adds a step for when a kind's reconcile is refused, which leaves the object's copy as it was.
func onRefusal(kind engine.Controller, step func(context.Context, *engine.Session, engine.Key) error) engine.Controller {
	first := kind.Reconcile
	kind.Reconcile = func(ctx context.Context, s *engine.Session, key engine.Key) error {
		err := first(ctx, s, key)
		if engine.Refused(err) {
			return errors.Join(err, step(ctx, s, key))
		}
		return err
	}
	return kind
}
