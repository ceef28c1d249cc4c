package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// A claim gets a volume that the tenant owns in a binder's order: the view's claimRef, the claim's volumeName, and only then the super
// volume's claimRef and the claim's copy.

// claimRefIndex has each volume under the NAMESPACE/NAME of its claimRef, or under noClaimRef.
const claimRefIndex, noClaimRef = "claimRef", "-"

func indexClaimRef(v *corev1.PersistentVolume) []string {
	if ref := v.Spec.ClaimRef; ref != nil {
		return []string{path.Join(ref.Namespace, ref.Name)}
	}
	return []string{noClaimRef}
}

// enqueuePendingClaims enqueues each pending claim in the session that owns it.
func enqueuePendingClaims(s *engine.Session, placer Placer) {
	for _, claim := range resources.Claims.In(s.Tenant).List("") {
		if claim.Status.Phase == corev1.ClaimPending {
			enqueueAtOwner(s, placer, claim)
		}
	}
}

func enqueueAtOwner(s *engine.Session, placer Placer, claim *corev1.PersistentVolumeClaim) {
	if owner := placer.Owner(s, claim); owner != nil {
		owner.Enqueue(resources.Claims.Key(claim.Namespace, claim.Name))
	}
}

// mayTakeVolume reports whether the session owns a claim that is not yet getting a volume. The copy may be nil.
func (r reconciler) mayTakeVolume(s *engine.Session, original, copied *corev1.PersistentVolumeClaim) bool {
	return original.Status.Phase == corev1.ClaimPending && original.DeletionTimestamp == nil && r.placer.Owns(s, original) &&
		(copied == nil || translate.IsCopy(copied, original) && !MayHaveVolume(s, copied)) && !r.placer.HasVolumeElsewhere(s, original)
}

// takeAvailableVolume binds a claim, in the tenant, to a volume of the tenant's that suits it, if there is one. It returns the claim
// as it then is.
func (r reconciler) takeAvailableVolume(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	view, err := r.availableVolume(ctx, s, original)
	if view == nil {
		return original, err
	}
	if copied != nil {
		return original, Withdraw(ctx, s, copied)
	}
	if !refersTo(view, original) {
		taken := view.DeepCopy()
		taken.Spec.ClaimRef = claimRef(original.Namespace, original.Name, original.UID)
		if _, err := Volumes.In(s.Tenant).Patch(ctx, view, taken); err != nil {
			return original, err
		}
	}
	changed := original.DeepCopy()
	if changed.Spec.VolumeName == "" {
		changed.Spec.VolumeName = view.Name
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, volume.AnnBoundByController, "yes")
	}
	r.placer.AssignWithVolume(s, changed, view)
	if equality.Semantic.DeepEqual(changed, original) {
		return original, nil
	}
	reply, err := resources.Claims.In(s.Tenant).Patch(ctx, original, changed)
	if err != nil {
		return original, err
	}
	return reply, nil
}

// availableVolume returns the view that a binder would choose for a claim, or nil: one that is reserved for it, or else
// the smallest that fits.
func (r reconciler) availableVolume(ctx context.Context, s *engine.Session, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	views := Volumes.In(s.Tenant)
	free := views.ByIndex(claimRefIndex, noClaimRef)
	slices.SortFunc(free, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
	})
	for _, view := range slices.Concat(views.ByIndex(claimRefIndex, path.Join(claim.Namespace, claim.Name)), free) {
		named := claim.Spec.VolumeName == view.Name
		if !translate.IsManaged(view) || !named && claim.Spec.VolumeName != "" || !unclaimed(view) && !refersTo(view, claim) {
			continue
		}
		if owner := r.placer.Owner(s, view); owner != nil && unclaimed(view) && view.Status.Phase != corev1.VolumeAvailable {
			// Either it has only just been freed, or it is still bound and gets its claimRef back.
			if err := owner.Sync(ctx, Volumes.Key("", view.Name)); err != nil {
				return nil, err
			}
		}
		// The index may lack the syncer's latest writes.
		view, ok := views.Get("", view.Name)
		if !ok || !shownRetained(view) || view.DeletionTimestamp != nil || !offeredTo(view, claim) {
			continue
		}
		switch why := mismatch(view, claim); {
		case why != "" && named:
			return nil, policy.Refuse("spec.volumeName: the volume %q %s", view.Name, why)
		case why == "" && (named || view.Spec.ClaimRef != nil || r.matchesUnreserved(s, view, claim)):
			return view, nil
		}
	}
	return nil, nil
}

func unclaimed(view *corev1.PersistentVolume) bool {
	return view.Spec.ClaimRef == nil || view.Spec.ClaimRef.UID == ""
}

func offeredTo(view *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	ref := view.Spec.ClaimRef
	return refersTo(view, claim) || view.Status.Phase == corev1.VolumeAvailable &&
		(ref == nil || ref.UID == "" && ref.Namespace == claim.Namespace && ref.Name == claim.Name)
}

// mismatch says why a volume cannot serve a claim, or nothing. The super cluster's binder checks little of a reserved volume.
func mismatch(view *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) string {
	switch class := volume.GetPersistentVolumeClaimClass(claim); {
	case view.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0:
		return "has only " + view.Spec.Capacity.Storage().String()
	case volume.CheckVolumeModeMismatches(&claim.Spec, &view.Spec):
		return "has another volumeMode"
	case !volume.CheckAccessModes(claim, view):
		return fmt.Sprint("has only the access modes ", view.Spec.AccessModes)
	case class != "" && class != view.Spec.StorageClassName && view.Spec.ClaimRef == nil:
		return fmt.Sprintf("is of the class %q", view.Spec.StorageClassName)
	}
	return ""
}

// matchesUnreserved reports whether a claim gets a volume although neither names the other.
func (r reconciler) matchesUnreserved(s *engine.Session, view *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	if claim.Spec.Selector != nil {
		if selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector); err != nil || !selector.Matches(labels.Set(view.Labels)) {
			return false
		}
	}
	// A node that a tenant's scheduler has chosen is for a new volume.
	return r.placer.Colocated(s, claim, view) && volume.GetPersistentVolumeClaimClass(claim) == view.Spec.StorageClassName &&
		policy.DataSource(claim) == nil && claim.Annotations[volume.AnnSelectedNode] == ""
}

// reserveOwned reserves a volume that the tenant owns for the copy of the claim that its view is bound to. Only the super
// cluster is trusted on whose volume it is.
func reserveOwned(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	superVolume, ok := Volumes.In(s.Super).Get("", original.Spec.VolumeName)
	if !ok || !ownedByTenant(s, superVolume) || takenBack(s, superVolume) || superVolume.Spec.PersistentVolumeReclaimPolicy != reclaimRetain {
		return nil
	}
	if superVolume.Labels[keys.RetainedFor] != "" {
		// It was kept while the tenant was deleted, and has not been given back.
		return nil
	}
	want := claimRef(s.Namespace(original.Namespace), original.Name, "")
	if ref := superVolume.Spec.ClaimRef; ref.UID == "" && ref.Namespace == want.Namespace && ref.Name == want.Name {
		return nil
	}
	boundCopy := boundCopyOf(s, superVolume)
	if boundCopy != nil && metav1.HasLabel(boundCopy.ObjectMeta, keys.SetAside) {
		return policy.Refuse("spec.volumeName: the volume %q is bound to the claim %s, which a restore has set aside; make that claim "+
			"again, with no volumeName, to get the data", superVolume.Name, superVolume.Annotations[keys.LastClaim])
	}
	if view, ok := Volumes.In(s.Tenant).Get("", superVolume.Name); !ok || !refersTo(view, original) {
		return policy.Refuse("spec.volumeName: the volume %q is another claim's; once it is Released, remove its spec.claimRef", superVolume.Name)
	}
	if boundCopy != nil || superVolume.Status.Phase == corev1.VolumeBound {
		return fmt.Errorf("%w for the volume %q to be released", engine.ErrWait, superVolume.Name)
	}
	changed := superVolume.DeepCopy()
	changed.Spec.ClaimRef = want
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.LastClaim, path.Join(original.Namespace, original.Name))
	_, err := Volumes.In(s.Super).Patch(ctx, superVolume, changed)
	return err
}
