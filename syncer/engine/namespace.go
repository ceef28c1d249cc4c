package engine

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// SuperNamespace returns the super namespace of a tenant's namespace, once objects can be created in it.
func (s *Session) SuperNamespace(ctx context.Context, namespace string) (*corev1.Namespace, error) {
	key := Namespaces.Key("", namespace)
	if err := s.Sync(ctx, key); err != nil {
		return nil, err
	}
	if err := s.createOnDemand(ctx, key); err != nil {
		return nil, err
	}
	super, ok := Namespaces.In(s.Super).Get("", s.Namespace(namespace))
	if !ok || super.DeletionTimestamp != nil {
		return nil, fmt.Errorf("%w for the namespace %q", ErrWait, namespace)
	}
	return super, nil
}

func (s *Session) createOnDemand(ctx context.Context, key Key) error {
	create := s.Controllers.get(key.Controller).CreateOnDemand
	if create == nil {
		return nil
	}
	defer s.locks.lock(key)()
	return create(ctx, s, key)
}
