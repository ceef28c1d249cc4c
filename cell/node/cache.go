package node

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// CacheOptions keep only the virtual node's pods, and of Secrets and ConfigMaps only the names and versions.
func CacheOptions() cache.Options {
	return cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Field: fields.OneTermEqualSelector("spec.nodeName", names.CellNode)}},
		DefaultTransform: func(item any) (any, error) {
			switch obj := item.(type) {
			case *metav1.PartialObjectMetadata:
				// An annotation of kubectl's may hold a whole Secret.
				obj.ObjectMeta = metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, UID: obj.UID, ResourceVersion: obj.ResourceVersion}
			case metav1.Object:
				obj.SetManagedFields(nil)
			}
			return item, nil
		},
	}
}
