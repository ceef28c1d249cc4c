// Package follow has namespaces and disruption budgets follow a tenant's pods into targets.
package follow

import (
	"context"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/namespace"
)

// Namespaces returns the controller of namespaces in a target, which gets one only when something there needs it.
func Namespaces() engine.Controller {
	c := namespace.Controller.OnlyIf(hasSuperNamespace)
	c.CreateOnDemand = createNamespace
	return c
}

func hasSuperNamespace(s *engine.Session, key engine.Key) bool {
	_, exists := engine.Namespaces.In(s.Super).Get("", s.Namespace(key.Name))
	return exists
}

// createNamespace creates the super namespace in the home cluster first, because only that one counts against quota.
func createNamespace(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, ok := engine.Namespaces.In(s.Tenant).Get("", key.Name)
	if !ok || hasSuperNamespace(s, key) {
		return nil
	}
	if !s.Allowed() {
		return s.Policy.Forbid("annotation "+keys.Placement, "that target")
	}
	if _, err := s.Sessions().Home().SuperNamespace(ctx, key.Name); err != nil {
		return err
	}
	_, err := engine.Namespaces.In(s.Super).Put(ctx, s.NamespaceFor(key.Name, original.Labels), nil)
	return err
}
