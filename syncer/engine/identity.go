package engine

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// ErrReplaced is wrapped by the Health of a tenant whose API server is not the cluster that was synced, as when its etcd
// has come up empty. Every copy would look like an orphan.
var ErrReplaced = errors.New("the API server holds another cluster's data, or none")

// SeenIdentity returns the identity of the cluster that last answered. A session whose Settings have none does no more
// than find it out.
func (t *Tenant) SeenIdentity() types.UID {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen
}

// Verify asks the tenant whether it is still the cluster that was synced.
func (t *Tenant) Verify(ctx context.Context) error {
	api, err := t.Above.restClient(corev1.SchemeGroupVersion, false)
	// This namespace cannot be deleted, and a restored snapshot keeps its UID.
	var system corev1.Namespace
	if err == nil {
		err = api.Get().Resource(Namespaces.Resource).Name(metav1.NamespaceSystem).MaxRetries(0).Do(ctx).Into(&system)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch t.seen = system.UID; t.Identity {
	case system.UID:
		return nil
	case "":
		return ErrStarting
	}
	return ErrReplaced
}

// VerifyRemoval is Verify, and also makes sure that the tenant has not been restored since the session began. Call it
// before destroying data, after the read that found the original gone.
func (t *Tenant) VerifyRemoval(ctx context.Context) error {
	if err := t.Verify(ctx); err != nil || t.Source.Name == "" {
		return err
	}
	api, err := t.Below.restClient(corev1.SchemeGroupVersion, false)
	var source corev1.Secret
	if err == nil {
		err = api.Get().Namespace(t.Source.Namespace).Resource("secrets").Name(t.Source.Name).Do(ctx).Into(&source)
	}
	if err == nil && source.Annotations[keys.Restore] != t.Restore {
		return fmt.Errorf("%w for the session that follows a restore", ErrWait)
	}
	return err
}
