package node

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// CacheOptions limits the cache to the virtual node's pods, and keeps only the names and versions of Secrets and
// ConfigMaps.
func CacheOptions() cache.Options {
	return cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Field: fields.OneTermEqualSelector("spec.nodeName", names.CellNode)}},
		DefaultTransform: func(item any) (any, error) {
			switch obj := item.(type) {
			case *metav1.PartialObjectMetadata:
				// kubectl's last-applied annotation can contain a Secret's data.
				obj.ObjectMeta = metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, UID: obj.UID, ResourceVersion: obj.ResourceVersion}
			case metav1.Object:
				obj.SetManagedFields(nil)
			}
			return item, nil
		},
	}
}
