package engine

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// SuperNamespace returns the super namespace of a tenant's namespace, once objects can be created in it.
func (s *Session) SuperNamespace(ctx context.Context, namespace string) (*corev1.Namespace, error) {
	if err := s.Sync(ctx, Namespaces.Key("", namespace)); err != nil {
		return nil, err
	}
	if s.InTarget() {
		if err := createOnDemand(ctx, s, namespace); err != nil {
			return nil, err
		}
	}
	super, ok := Namespaces.In(s.Super).Get("", s.Namespace(namespace))
	if !ok || super.DeletionTimestamp != nil {
		return nil, fmt.Errorf("%w for the namespace %q", ErrWait, namespace)
	}
	return super, nil
}

// createOnDemand creates a super namespace in a target, which has only those that something needs. The one in the home
// cluster comes first, because only that one counts against quota.
func createOnDemand(ctx context.Context, s *Session, namespace string) error {
	defer s.locks.lock(Namespaces.Key("", namespace))()
	original, ok := Namespaces.In(s.Tenant).Get("", namespace)
	if _, exists := Namespaces.In(s.Super).Get("", s.Namespace(namespace)); exists || !ok {
		return nil
	}
	if !s.Allowed() {
		return s.Policy.Forbid("annotation "+keys.Placement, "that target")
	}
	if _, err := s.Sessions().Home().SuperNamespace(ctx, namespace); err != nil {
		return err
	}
	_, err := Namespaces.In(s.Super).Put(ctx, s.NamespaceFor(namespace, original.Labels), nil)
	return err
}
