package engine

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// SuperNamespace returns the super namespace of a tenant's namespace, once objects can be made in it.
func (t *Session) SuperNamespace(ctx context.Context, namespace string) (*corev1.Namespace, error) {
	if err := t.Sync(ctx, Namespaces.Key("", namespace)); err != nil {
		return nil, err
	}
	if t.Target != nil {
		if err := t.extend(ctx, namespace); err != nil {
			return nil, err
		}
	}
	below, ok := Namespaces.In(t.Super).Get("", t.Namespace(namespace))
	if !ok || below.DeletionTimestamp != nil {
		return nil, fmt.Errorf("%w for the namespace %q", ErrWait, namespace)
	}
	return below, nil
}

// extend makes a namespace in a target, where there are only those that something needs. The one at home comes first,
// as it counts against quota.
func (t *Session) extend(ctx context.Context, namespace string) error {
	defer t.locks.lock(Namespaces.Key("", namespace))()
	original, ok := Namespaces.In(t.Tenant).Get("", namespace)
	if _, made := Namespaces.In(t.Super).Get("", t.Namespace(namespace)); made || !ok {
		return nil
	}
	if !t.Allowed() {
		return t.Policy.Forbid("annotation "+keys.Placement, "that target")
	}
	if _, err := t.home.SuperNamespace(ctx, namespace); err != nil {
		return err
	}
	_, err := Namespaces.In(t.Super).Put(ctx, t.NamespaceFor(namespace, original.Labels), nil)
	return err
}
