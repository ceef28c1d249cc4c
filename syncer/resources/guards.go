package resources

import (
	"context"
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// KeepGuarded is for the copy of an Ingress or a route whose original is refused. It gives the copy the annotations that
// only restrict access, and deletes the copy if it would still admit callers that the original keeps out.
func KeepGuarded[T client.Object](ctx context.Context, s *engine.Session, copies cache.Store[T], original, copied T) error {
	have, want := copied.GetAnnotations(), original.GetAnnotations()
	if annotations := policy.Restricted(have, want); !s.Policy.LacksGuard(annotations, want) {
		if maps.Equal(annotations, have) {
			return nil
		}
		restricted := copied.DeepCopyObject().(T)
		restricted.SetAnnotations(annotations)
		if _, err := copies.Patch(ctx, copied, restricted); !engine.Refused(err) || !s.Policy.LacksGuard(have, want) {
			return err
		}
	}
	return copies.Delete(ctx, copied)
}
