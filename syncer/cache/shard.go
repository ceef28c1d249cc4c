package cache

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// A cache of copies selects by the shard label, so it does not see the objects that still have another shard's label.

// ListMetadata asks the server for the objects that match a label selector, whatever the cache's own selector is.
func (c *Cache) ListMetadata(ctx context.Context, selector string) (*metav1.PartialObjectMetadataList, error) {
	api, err := metadata.NewForConfigAndClient(c.client.config, c.client.http)
	if err != nil {
		return nil, err
	}
	return api.Resource(c.typ.GroupVersionResource).List(ctx, metav1.ListOptions{LabelSelector: selector})
}

// SetShard changes an object's shard label. It is no error if the object is gone.
func (c *Cache) SetShard(ctx context.Context, obj client.Object, shard string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "labels": {%q: %q}}}`, obj.GetUID(), keys.Shard, shard)
	request := c.request(c.api.Patch(types.MergePatchType), obj.GetNamespace())
	return client.IgnoreNotFound(request.Name(obj.GetName()).Body(patch).Do(ctx).Error())
}
