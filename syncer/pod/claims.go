package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/pod/translate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// recheckClaims refuses a pod that has lost a claim since its copy was made. Only a bound pod keeps a claim from being
// deleted, so until its binding the copy alone holds the claim's copy, and a new claim of that name could never replace it.
func recheckClaims(ctx context.Context, t *engine.Tenant, original *corev1.Pod) error {
	for _, ref := range translate.References(original) {
		if ref.Kind != resources.Claims.Kind {
			continue
		}
		// A binding is late when the tenant was out of reach, which is also when the cache is behind.
		claim, exists, err := resources.Claims.In(t.Above).Fetch(ctx, ref.Namespace, ref.Name)
		if err != nil {
			return err
		}
		copied, sent := resources.Claims.In(t.Below).Get(t.Namespace(ref.Namespace), ref.Name)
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
	return engine.IsCopy(copied, claim) || claim.Spec.VolumeName != "" && claim.Spec.VolumeName == copied.Spec.VolumeName
}
