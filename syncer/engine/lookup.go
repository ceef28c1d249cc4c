package engine

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// OriginalOf returns a reference to the tenant's object of which the referenced super object is a copy, if it is one.
func (t *Session) OriginalOf(below corev1.ObjectReference) (corev1.ObjectReference, bool) {
	s := t.Super.storeOf(below.GroupVersionKind().GroupKind())
	if s == nil {
		return below, false
	}
	obj, ok := s.get(cache.NewObjectName(below.Namespace, below.Name))
	if !ok || obj.GetUID() != below.UID {
		return below, false
	}
	original := below
	original.Namespace, original.Name, ok = t.Original(obj)
	original.UID, original.ResourceVersion = types.UID(obj.GetAnnotations()[keys.UID]), ""
	return original, ok
}
