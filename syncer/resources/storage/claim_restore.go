package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// unconfirmed reports whether the tenant has not been seen to have a claim since its last restore. If the claim is
// missing, the restore may have lost it, and nobody has asked for the volume to go.
func unconfirmed(s *engine.Session, copied *corev1.PersistentVolumeClaim) bool {
	return copied.DeletionTimestamp == nil && (metav1.HasLabel(copied.ObjectMeta, keys.SetAside) || copied.Annotations[keys.Restore] != s.Restore)
}

// setAside keeps an unconfirmed copy, for an admin or for the tenant's next new claim of its name. Original may be nil.
func setAside(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) error {
	if original != nil && original.Spec.VolumeName == "" && !mayBeDeleting(s, original, copied) {
		return resources.Claims.Report(ctx, s, original, syncClaim(ctx, s, original, copied))
	}
	if !metav1.HasLabel(copied.ObjectMeta, keys.SetAside) {
		changed := copied.DeepCopy()
		changed.Labels[keys.SetAside] = "true"
		if _, err := resources.Claims.In(s.Super).Patch(ctx, copied, changed); err != nil {
			return err
		}
	}
	if original == nil {
		return nil
	}
	if original.Spec.VolumeName == "" {
		return resources.Claims.Report(ctx, s, original, policy.Refuse("a later claim of this name has been set aside: delete this one and make it again to get that data"))
	}
	refusal := policy.Refuse("the claim's volume %q is gone. A later claim of this name has been set aside: delete this one and make it "+
		"again to get that one's data", original.Spec.VolumeName)
	return errors.Join(showClaimStatus(ctx, s, original, nil), resources.Claims.Report(ctx, s, original, refusal))
}

// mayBeDeleting reports whether a claim's deletion may be under way. A backup can hold one that is half done, which the
// tenant's controllers finish after a restore, and that must not take a later claim's data along.
func mayBeDeleting(s *engine.Session, original, copied *corev1.PersistentVolumeClaim) bool {
	namespace, known := engine.Namespaces.In(s.Tenant).Get("", original.Namespace)
	// The garbage collector deletes it if the backup has lost its owner.
	restoredDependent := len(original.OwnerReferences) > 0 && original.CreationTimestamp.Before(&copied.CreationTimestamp)
	return original.DeletionTimestamp != nil || (known && namespace.DeletionTimestamp != nil) || restoredDependent
}

// HasUnconfirmedClaims reports whether deleting a super namespace would delete data that nobody has asked to go.
func HasUnconfirmedClaims(s *engine.Session, namespace string) bool {
	return slices.ContainsFunc(resources.Claims.In(s.Super).List(namespace), func(claim *corev1.PersistentVolumeClaim) bool {
		_, _, ours := s.Original(claim)
		return ours && unconfirmed(s, claim)
	})
}

// reserveKept reserves a volume that was kept while the tenant was deleted for the claim's new copy.
func reserveKept(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	superVolume, ok := Volumes.In(s.Super).Get("", original.Spec.VolumeName)
	if !ok || superVolume.Labels[keys.RetainedFor] != s.ID || superVolume.Annotations[keys.Namespace] != original.Namespace || superVolume.Annotations[keys.Name] != original.Name {
		return nil
	}
	if superVolume.Labels[keys.RetainedIn] != s.Source.Namespace {
		return policy.Refuse("spec.volumeName: the volume %q is not kept for this tenant's namespace in the super cluster. If it is "+
			"this tenant's, an admin can give it the label %s=%s", superVolume.Name, keys.RetainedIn, s.Source.Namespace)
	}
	if retained.TakenBack(superVolume, s.ID) {
		return nil
	}
	want := corev1.ObjectReference{APIVersion: "v1", Kind: resources.Claims.Kind, Namespace: s.Namespace(original.Namespace), Name: original.Name}
	switch ref := superVolume.Spec.ClaimRef; {
	case ref != nil && *ref == want:
		return nil
	case superVolume.Status.Phase == corev1.VolumeBound:
		return fmt.Errorf("%w for the volume %q to be released", engine.ErrWait, superVolume.Name)
	}
	changed := superVolume.DeepCopy()
	changed.Spec.ClaimRef = &want
	_, err := Volumes.In(s.Super).Patch(ctx, superVolume, changed)
	return err
}

// endRetention gives a volume that is in use again the reclaim policy that it had.
func endRetention(ctx context.Context, s *engine.Session, superVolume *corev1.PersistentVolume) error {
	_, err := Volumes.In(s.Super).Patch(ctx, superVolume, retained.Returned(superVolume))
	return err
}
