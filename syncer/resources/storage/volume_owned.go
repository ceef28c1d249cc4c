package storage

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// A tenant still owns a retained volume when its claim has gone. Only the view ever loses its claimRef: the super
// volume always names a claim in one of the tenant's namespaces, so no one else's can bind it.

// ownedByTenant reports whether a super volume is the tenant's with or without a claim.
func ownedByTenant(s *engine.Session, superVolume *corev1.PersistentVolume) bool {
	return superVolume.Labels[keys.Tenant] == s.ID
}

// lastClaim returns the tenant's names of the claim that an owned volume's claimRef stands for.
func lastClaim(superVolume *corev1.PersistentVolume) (namespace, name string) {
	namespace, name, _ = strings.Cut(superVolume.Annotations[keys.LastClaim], "/")
	return namespace, name
}

// takenBack reports whether the super cluster's admin has cleared an owned volume's claimRef, or given it to another.
func takenBack(s *engine.Session, superVolume *corev1.PersistentVolume) bool {
	return superVolume.Annotations[keys.LastClaim] == "" || retained.TakenBack(superVolume, s.ID)
}

func disown(ctx context.Context, s *engine.Session, superVolume *corev1.PersistentVolume) error {
	_, err := Volumes.In(s.Super).Patch(ctx, superVolume, retained.Disowned(superVolume))
	return err
}

// reconcileKept handles a volume that was kept while its tenant was deleted. Each write triggers the next reconcile.
func (v *volumeState) reconcileKept(ctx context.Context, s *engine.Session) error {
	switch {
	case v.claim != nil:
		return endRetention(ctx, s, v.superVolume)
	case v.superVolume.Labels[keys.RetainedIn] != s.Source.Namespace:
	case v.boundCopy == nil && retained.TakenBack(v.superVolume, s.ID):
		return disown(ctx, s, v.superVolume)
	case ownedByTenant(s, v.superVolume) && v.superVolume.Annotations[keys.ReclaimPolicy] == string(reclaimRetain):
		return endRetention(ctx, s, v.superVolume)
	}
	if v.view != nil && claimOfView(s, v.view) != nil {
		// Its claim is about to get it back, and the view may have a Retain that has yet to reach the super cluster.
		return nil
	}
	return removeVolume(ctx, s, v.view)
}

// claimOfView returns the claim that a view's claimRef is to, or nil.
func claimOfView(s *engine.Session, view *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	if ref := view.Spec.ClaimRef; ref != nil {
		if claim, ok := resources.Claims.In(s.Tenant).Get(ref.Namespace, ref.Name); ok && claim.UID == ref.UID {
			return claim
		}
	}
	return nil
}

// showUnbound does for an owned volume what the tenant's binder would, which is switched off.
func (v *volumeState) showUnbound(ctx context.Context, s *engine.Session) error {
	namespace, name := lastClaim(v.superVolume)
	last, awaited := resources.Claims.In(s.Tenant).Get(namespace, name)
	awaited = awaited && last.Spec.VolumeName == v.superVolume.Name
	if v.superVolume.Spec.ClaimRef.UID == "" && !awaited {
		// The claim for which it was reserved has gone. With any UID it is Released again, so that it can be deleted.
		changed := v.superVolume.DeepCopy()
		changed.Spec.ClaimRef.UID = changed.UID
		if err := v.patchSuperVolume(ctx, s, changed); err != nil {
			return err
		}
	}
	switch {
	case v.view == nil && awaited && last.Status.Phase != corev1.ClaimPending:
		return v.show(ctx, s, claimRef(namespace, name, last.UID), corev1.VolumeBound)
	case v.view == nil:
		err := v.show(ctx, s, claimRef(namespace, name, cmp.Or(v.superVolume.Spec.ClaimRef.UID, v.superVolume.UID)), corev1.VolumeReleased)
		if err == nil && v.superVolume.Spec.PersistentVolumeReclaimPolicy == reclaimRetain {
			Volumes.Warn(ctx, s, v.view, "StillRetained",
				"the volume keeps its data and counts against quota until it is Released with the reclaim policy Delete; deleting this object does not end that")
		}
		return err
	case v.view.DeletionTimestamp != nil:
		return removeVolume(ctx, s, v.view)
	}
	ref, phase := v.view.Spec.ClaimRef, corev1.VolumeReleased
	switch {
	case v.superVolume.Status.Phase == corev1.VolumeFailed:
		phase = corev1.VolumeFailed
	case unclaimed(v.view) && v.boundCopy != nil && unconfirmed(s, v.boundCopy):
		// A restore brought the view back from before it was bound. A claim that took it would never get it.
	case unclaimed(v.view):
		phase = corev1.VolumeAvailable
	case claimOfView(s, v.view) != nil:
		phase = corev1.VolumeBound
	}
	if err := v.show(ctx, s, ref, phase); err != nil {
		return err
	}
	if phase == corev1.VolumeAvailable {
		enqueuePendingClaims(s, v.placer)
	} else if claim := claimOfView(s, v.view); claim != nil {
		enqueueAtOwner(s, v.placer, claim)
	}
	return nil
}

// countWithVolume keeps a claim's copy from counting against quota a second time what its owned volume counts for.
func countWithVolume(s *engine.Session, claim *corev1.PersistentVolumeClaim, volumeName string) {
	if superVolume, ok := Volumes.In(s.Super).Get("", volumeName); ok && ownedByTenant(s, superVolume) {
		claim.Annotations[keys.CountedWithVolume] = superVolume.Spec.Capacity.Storage().String()
	}
}
