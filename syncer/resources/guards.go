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
// only restrict, and deletes it if it would admit callers that the original keeps out all the same.
func KeepGuarded[T client.Object](ctx context.Context, s *engine.Session, copies cache.Store[T], original, below T) (deleted bool, err error) {
	have, want := below.GetAnnotations(), original.GetAnnotations()
	if annotations := policy.Restricted(have, want); !s.Policy.LacksGuard(annotations, want) {
		if maps.Equal(annotations, have) {
			return false, nil
		}
		restricted := below.DeepCopyObject().(T)
		restricted.SetAnnotations(annotations)
		if _, err := copies.Patch(ctx, below, restricted); !engine.Refused(err) || !s.Policy.LacksGuard(have, want) {
			return false, err
		}
	}
	err = copies.Delete(ctx, below)
	return err == nil, err
}
