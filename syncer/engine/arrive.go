package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	relabelWorkers = 8
	relabelPause   = 500 * time.Millisecond
)

// bringOver gives the tenant's super objects this shard's label, and returns when the caches have them all. Until then
// a copy that runs would look lost.
func (t *Session) bringOver(ctx context.Context, stores []*store) error {
	api, err := metadata.NewForConfigAndClient(t.Super.config, t.Super.http)
	if err != nil {
		return err
	}
	var left []*store
	for _, s := range stores {
		if s.super && s.scope.counts() && !slices.Contains(left, s) {
			left = append(left, s)
		}
	}
	return wait.PollUntilContextCancel(ctx, relabelPause, true, func(ctx context.Context) (bool, error) {
		left = slices.DeleteFunc(left, func(s *store) bool {
			done, err := t.relabel(ctx, api, s)
			if err != nil {
				t.awaited.Store(new("moving to this shard: " + err.Error()))
			}
			return done && err == nil
		})
		return len(left) == 0, nil
	})
}

// relabel reports whether the cache had all that we made for the tenant already.
func (t *Session) relabel(ctx context.Context, api metadata.Interface, s *store) (done bool, err error) {
	found, err := api.Resource(s.GroupVersionResource).List(ctx, metav1.ListOptions{LabelSelector: keys.Tenant + "=" + t.ID + "," + keys.Shard})
	if err != nil {
		return false, err
	}
	var patches errgroup.Group
	patches.SetLimit(relabelWorkers)
	done = true
	for _, obj := range found.Items {
		// What has inherited our labels is not waited for: its controller may put them back until its parent has moved.
		ours := metav1.HasAnnotation(obj.ObjectMeta, keys.Namespace) &&
			!slices.ContainsFunc(obj.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind != Namespaces.Kind })
		cached, ok := s.get(cache.MetaObjectToName(&obj))
		foreign := obj.Labels[keys.Shard] != t.Shard
		if ours && (foreign || !ok || version(cached) < version(&obj)) {
			done = false
		}
		if foreign {
			patches.Go(func() error {
				if err := s.setShard(ctx, &obj, t.Shard); ours {
					return err
				}
				return nil
			})
		}
	}
	return done, patches.Wait()
}

func (s *store) setShard(ctx context.Context, obj client.Object, shard string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "labels": {%q: %q}}}`, obj.GetUID(), keys.Shard, shard)
	request := Store[client.Object]{s}.at(s.api.Patch(types.MergePatchType), obj.GetNamespace())
	return client.IgnoreNotFound(request.Name(obj.GetName()).Body(patch).Do(ctx).Error())
}
