package storage

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// Both the tenant and the super cluster's admin may change a reclaim policy. A view notes the one that it was last shown,
// which tells whose change a difference is.

const (
	reclaimRetain, reclaimDelete = corev1.PersistentVolumeReclaimRetain, corev1.PersistentVolumeReclaimDelete
	// shownChanging stands for the shown policy while a tenant's Delete is being applied to the super volume. A Retain that the tenant sets
	// meanwhile would otherwise look like no change.
	shownChanging = "Changing"
)

func shownPolicy(view *corev1.PersistentVolume) corev1.PersistentVolumeReclaimPolicy {
	return corev1.PersistentVolumeReclaimPolicy(view.Annotations[keys.ShownReclaimPolicy])
}

// shownRetained reports whether the super volume had Retain when its view, which may be nil, was last written.
func shownRetained(view *corev1.PersistentVolume) bool {
	return view != nil && (shownPolicy(view) == reclaimRetain || shownPolicy(view) == shownChanging)
}

// deleteWaits reports whether the tenant has taken back its Retain, and the super volume still has it.
func (v *volumeState) deleteWaits() bool {
	return shownRetained(v.view) && v.view.Spec.PersistentVolumeReclaimPolicy == reclaimDelete &&
		v.superVolume.Spec.PersistentVolumeReclaimPolicy == reclaimRetain && metav1.HasAnnotation(v.superVolume.ObjectMeta, keys.SuperReclaimPolicy)
}

// syncReclaimPolicy applies the tenant's choice to the super volume, and warns of a difference that showing the view will undo.
func (v *volumeState) syncReclaimPolicy(ctx context.Context, s *engine.Session) error {
	if v.boundCopy == nil && v.superVolume.Status.Phase == corev1.VolumeBound {
		// The binder has yet to see that the copy is gone, or has bound a claim that the cache has yet to show.
		return nil
	}
	if err := v.retain(ctx, s); err != nil || v.view == nil {
		return err
	}
	if v.deleteWaits() {
		return v.stopRetaining(ctx, s)
	}
	actual := v.superVolume.Spec.PersistentVolumeReclaimPolicy
	switch v.view.Spec.PersistentVolumeReclaimPolicy {
	case actual:
	case corev1.PersistentVolumeReclaimRecycle:
		_ = Volumes.Report(ctx, s, v.view, policy.Refuse("spec.persistentVolumeReclaimPolicy: it can be Retain or Delete, and is %s", actual))
	default:
		_ = Volumes.Report(ctx, s, v.view, policy.Refuse(
			"spec.persistentVolumeReclaimPolicy: the super cluster has set %s, and only its admin can take that back", actual))
	}
	return nil
}

// retain gives the super volume a Retain that the tenant has asked for. One that has Retain, whoever set it, is marked as
// the tenant's, as its claim will not say so for ever.
func (v *volumeState) retain(ctx context.Context, s *engine.Session) error {
	changed := v.superVolume.DeepCopy()
	asked := v.view != nil && v.view.Spec.PersistentVolumeReclaimPolicy == reclaimRetain && shownPolicy(v.view) != reclaimRetain
	switch actual := v.superVolume.Spec.PersistentVolumeReclaimPolicy; {
	case actual == reclaimRetain && asked:
		// An earlier Delete may be in flight, or have been applied since the volume was read. Of that write and this one,
		// the later fails with a conflict.
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.RetainAsked, v.view.ResourceVersion)
	case actual == reclaimRetain:
	case asked:
		changed.Spec.PersistentVolumeReclaimPolicy = reclaimRetain
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.SuperReclaimPolicy, string(actual))
	default:
		delete(changed.Annotations, keys.SuperReclaimPolicy)
	}
	if v.boundCopy != nil && (changed.Spec.PersistentVolumeReclaimPolicy == reclaimRetain || ownedByTenant(s, changed)) {
		namespace, _, _ := s.Original(v.boundCopy)
		metav1.SetMetaDataLabel(&changed.ObjectMeta, keys.Tenant, s.ID)
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.LastClaim, path.Join(namespace, v.boundCopy.Name))
	}
	return v.patchSuperVolume(ctx, s, changed)
}

// stopRetaining gives the super volume back the policy that it had. That destroys a released one, so it waits while the
// view is Available, which a plain cluster does not delete either.
func (v *volumeState) stopRetaining(ctx context.Context, s *engine.Session) error {
	if v.claim == nil {
		ref := v.view.Spec.ClaimRef
		if ref == nil || ref.UID == "" {
			return nil
		}
		claim, exists, err := resources.Claims.In(s.Tenant).Fetch(ctx, ref.Namespace, ref.Name)
		if err != nil || exists && claim.UID == ref.UID {
			return err
		}
	}
	if err := s.VerifyRemoval(ctx); err != nil {
		return err
	}
	// This write also proves that the view is current.
	marked := v.view.DeepCopy()
	marked.Annotations[keys.ShownReclaimPolicy] = shownChanging
	marked, err := Volumes.In(s.Tenant).Patch(ctx, v.view, marked)
	if err != nil {
		return err
	}
	v.view = marked
	changed := v.superVolume.DeepCopy()
	changed.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimPolicy(changed.Annotations[keys.SuperReclaimPolicy])
	delete(changed.Annotations, keys.SuperReclaimPolicy)
	return v.patchSuperVolume(ctx, s, changed)
}

func (v *volumeState) patchSuperVolume(ctx context.Context, s *engine.Session, changed *corev1.PersistentVolume) error {
	if equality.Semantic.DeepEqual(changed, v.superVolume) {
		return nil
	}
	reply, err := Volumes.In(s.Super).Patch(ctx, v.superVolume, changed)
	if err == nil {
		v.superVolume = reply
	}
	return err
}

// ProtectVolume applies a pending Retain to a claim's volume. Call it before anything that deletes the claim's copy.
// It asks both servers, because the tenant may have set Retain a moment before it deleted the claim.
func ProtectVolume(ctx context.Context, s *engine.Session, boundCopy *corev1.PersistentVolumeClaim) error {
	if _, _, ours := s.Original(boundCopy); !ours || boundCopy.Spec.VolumeName == "" {
		return nil
	}
	superVolume, exists, err := Volumes.In(s.Super).Fetch(ctx, "", boundCopy.Spec.VolumeName)
	if !exists || !refersTo(superVolume, boundCopy) {
		return err
	}
	v := volumeState{superVolume: superVolume, boundCopy: boundCopy}
	view, exists, err := Volumes.In(s.Tenant).Fetch(ctx, "", superVolume.Name)
	if err != nil {
		return err
	}
	if exists {
		v.view = view
	}
	return v.retain(ctx, s)
}
