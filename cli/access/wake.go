package access

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// wake wakes the tenant if it sleeps. A forwarded port cannot lead to the waker, whose pod is in the provider's namespace.
func (s *APIServer) wake(ctx context.Context) error {
	t, err := tenant.Read(ctx, s.connector.Super, s.key)
	if err != nil || !t.Asleep() {
		return err
	}
	awake := t.ControlPlane.DeepCopy()
	delete(awake.Annotations, keys.Asleep)
	if err := s.connector.Super.Patch(ctx, awake, client.MergeFrom(&t.ControlPlane)); err != nil {
		return fmt.Errorf("waking the tenant: %w", err)
	}
	return nil
}

// asleep is false if the tenant cannot be read.
func (s *APIServer) asleep(ctx context.Context) bool {
	t, err := tenant.Read(ctx, s.connector.Super, s.key)
	return err == nil && t.Asleep()
}
