package cache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DryRunCreate returns the object as Create would have it stored.
func (s Store[T]) DryRunCreate(ctx context.Context, obj T) (T, error) {
	return s.dryRun(ctx, nil, obj, s.c.request(s.c.api.Post(), obj.GetNamespace()).Body(obj))
}

// DryRunPatchItems returns the object as PatchItems would have it stored.
func (s Store[T]) DryRunPatchItems(ctx context.Context, read, changed T, subresource ...string) (T, error) {
	patch := client.StrategicMergeFrom(read, client.MergeFromWithOptimisticLock{})
	data, err := patch.Data(changed)
	if err != nil {
		return read, err
	}
	return s.dryRun(ctx, read, changed, s.c.request(s.c.api.Patch(patch.Type()), read.GetNamespace()).Name(read.GetName()).SubResource(subresource...).Body(data))
}

// dryRun is admitted like a write, because it costs the server and its webhooks nearly as much.
func (s Store[T]) dryRun(ctx context.Context, old, now client.Object, request *rest.Request) (T, error) {
	reply := s.c.typ.New().(T)
	if s.c.options.Admit != nil {
		cancel, err := s.c.options.Admit(old, now)
		if err != nil {
			return reply, err
		}
		cancel()
	}
	return reply, request.Param("dryRun", metav1.DryRunAll).Do(ctx).Into(reply)
}
