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

// A retained volume is held for its tenant when its claim has gone. Only the view ever loses its claimRef: the super
// volume always names a claim in one of the tenant's namespaces, so no one else's can bind it.

// held reports whether a super volume is the tenant's with or without a claim.
func held(s *engine.Session, below *corev1.PersistentVolume) bool {
	return below.Labels[keys.Tenant] == s.ID
}

// lastClaim returns the tenant's names of the claim that a held volume's claimRef stands for.
func lastClaim(below *corev1.PersistentVolume) (namespace, name string) {
	namespace, name, _ = strings.Cut(below.Annotations[keys.LastClaim], "/")
	return namespace, name
}

// takenBack reports whether the super cluster's admin has cleared a held volume's claimRef, or given it to another.
func takenBack(s *engine.Session, below *corev1.PersistentVolume) bool {
	return below.Annotations[keys.LastClaim] == "" || retained.TakenBack(below, s.ID)
}

func letGo(ctx context.Context, s *engine.Session, below *corev1.PersistentVolume) error {
	_, err := Volumes.In(s.Super).Patch(ctx, below, retained.Disowned(below))
	return err
}

// comeBack handles a volume that was kept while its tenant was deleted. The event of each write brings us back.
func (v *volumeState) comeBack(ctx context.Context, s *engine.Session) error {
	switch {
	case v.claim != nil:
		return endRetention(ctx, s, v.below)
	case v.below.Labels[keys.RetainedIn] != s.Source.Namespace:
	case v.holder == nil && retained.TakenBack(v.below, s.ID):
		return letGo(ctx, s, v.below)
	case held(s, v.below) && v.below.Annotations[keys.ReclaimPolicy] == string(reclaimRetain):
		return endRetention(ctx, s, v.below)
	}
	if v.view != nil && claimOfView(s, v.view) != nil {
		// Its claim is about to get it back, and the view may have a Retain that has yet to go down.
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

// showUnbound does for a held volume what the tenant's binder would, which is switched off.
func (v *volumeState) showUnbound(ctx context.Context, s *engine.Session) error {
	namespace, name := lastClaim(v.below)
	last, awaited := resources.Claims.In(s.Tenant).Get(namespace, name)
	awaited = awaited && last.Spec.VolumeName == v.below.Name
	if v.below.Spec.ClaimRef.UID == "" && !awaited {
		// The claim for which it was reserved has gone. With any UID it is Released again, so that it can be deleted.
		changed := v.below.DeepCopy()
		changed.Spec.ClaimRef.UID = changed.UID
		if err := v.patchBelow(ctx, s, changed); err != nil {
			return err
		}
	}
	switch {
	case v.view == nil && awaited && last.Status.Phase != corev1.ClaimPending:
		return v.show(ctx, s, claimRef(namespace, name, last.UID), corev1.VolumeBound)
	case v.view == nil:
		err := v.show(ctx, s, claimRef(namespace, name, cmp.Or(v.below.Spec.ClaimRef.UID, v.below.UID)), corev1.VolumeReleased)
		if err == nil && v.below.Spec.PersistentVolumeReclaimPolicy == reclaimRetain {
			Volumes.Warn(ctx, s, v.view, "StillRetained",
				"the volume keeps its data and counts against quota until it is Released with the reclaim policy Delete; deleting this object does not end that")
		}
		return err
	case v.view.DeletionTimestamp != nil:
		return removeVolume(ctx, s, v.view)
	}
	ref, phase := v.view.Spec.ClaimRef, corev1.VolumeReleased
	switch {
	case v.below.Status.Phase == corev1.VolumeFailed:
		phase = corev1.VolumeFailed
	case unclaimed(v.view) && v.holder != nil && forgotten(s, v.holder):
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
		enqueuePendingClaims(s)
	} else if claim := claimOfView(s, v.view); claim != nil {
		enqueueAtHolder(s, claim)
	}
	return nil
}

// countWithVolume keeps a claim's copy from counting against quota a second time what its held volume counts for.
func countWithVolume(s *engine.Session, claim *corev1.PersistentVolumeClaim, volumeName string) {
	if below, ok := Volumes.In(s.Super).Get("", volumeName); ok && held(s, below) {
		claim.Annotations[keys.CountedWithVolume] = below.Spec.Capacity.Storage().String()
	}
}
