package engine

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// SuperNamespace returns the super namespace of a tenant's namespace, once objects can be made in it.
func (t *Tenant) SuperNamespace(ctx context.Context, namespace string) (*corev1.Namespace, error) {
	if err := t.Sync(ctx, Namespaces.Key("", namespace)); err != nil {
		return nil, err
	}
	below, ok := Namespaces.In(t.Below).Get("", t.Namespace(namespace))
	if !ok || below.DeletionTimestamp != nil {
		return nil, fmt.Errorf("%w for the namespace %q", ErrWait, namespace)
	}
	return below, nil
}
