package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// recheckClaims refuses a pod that has lost a claim since its copy was made. Only a bound pod keeps a claim from being
// deleted, so until its binding the copy alone holds the claim's copy, and a new claim of that name could never replace it.
func recheckClaims(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	for _, ref := range podtranslate.References(original) {
		if ref.Controller != resources.Claims.Kind {
			continue
		}
		// A binding is late when the tenant was out of reach, which is also when the cache is behind.
		claim, exists, err := resources.Claims.In(s.Tenant).Fetch(ctx, ref.Namespace, ref.Name)
		if err != nil {
			return err
		}
		copied, sent := resources.Claims.In(s.Super).Get(s.Namespace(ref.Namespace), ref.Name)
		switch {
		case !exists:
			return policy.Refuse("persistentvolumeclaim %q not found", ref.Name)
		case claim.DeletionTimestamp != nil, sent && (copied.DeletionTimestamp != nil || !sameData(copied, claim)):
			return policy.Refuse("persistentvolumeclaim %q is being deleted", ref.Name)
		}
	}
	return nil
}

func sameData(copied, claim *corev1.PersistentVolumeClaim) bool {
	return translate.IsCopy(copied, claim) || claim.Spec.VolumeName != "" && claim.Spec.VolumeName == copied.Spec.VolumeName
}
