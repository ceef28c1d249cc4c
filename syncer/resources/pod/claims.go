package pod

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
)

// checkClaim holds a pod back for the reasons that a scheduler would.
func checkClaim(s *engine.Session, pod *corev1.Pod, name string) error {
	claim, ok := resources.Claims.In(s.Tenant).Get(pod.Namespace, name)
	ephemeral := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Ephemeral != nil && podtranslate.EphemeralClaim(pod.Name, v) == name
	})
	switch {
	case !ok && ephemeral:
		return fmt.Errorf("%w for the ephemeral volume's claim %q", engine.ErrWait, name)
	case !ok:
		return claimNotFound(name)
	case claim.DeletionTimestamp != nil:
		return claimBeingDeleted(name)
	case ephemeral && !metav1.IsControlledBy(claim, pod):
		return policy.Refuse("persistentvolumeclaim %q was not created for this pod", name)
	}
	return nil
}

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
		if !exists {
			return claimNotFound(ref.Name)
		}
		copied, sent := resources.Claims.In(s.Super).Get(s.Namespace(ref.Namespace), ref.Name)
		if claim.DeletionTimestamp != nil || sent && (copied.DeletionTimestamp != nil || !storage.HoldsDataOf(copied, claim)) {
			return claimBeingDeleted(ref.Name)
		}
	}
	return nil
}

func claimNotFound(name string) error {
	return policy.Refuse("persistentvolumeclaim %q not found", name)
}

func claimBeingDeleted(name string) error {
	return policy.Refuse("persistentvolumeclaim %q is being deleted", name)
}
