package storage

import (
	"context"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Volumes are the super cluster's PersistentVolumes, and the tenant's views of them.
var Volumes = engine.Resource[*corev1.PersistentVolume]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("persistentvolumes"), Kind: "PersistentVolume",
	Scope: engine.Shared,
	KeepInTarget: func(superVolume *corev1.PersistentVolume, ours func(string) bool) bool {
		return superVolume.Labels[keys.RetainedFor] != "" || superVolume.Labels[keys.Tenant] != "" || superVolume.Spec.ClaimRef != nil && ours(superVolume.Spec.ClaimRef.Namespace)
	},
	// A volume counts once it has a tenant's label. No write to it is refused, because that would lose data that exists.
	Quota:   engine.QuotaRules{CountShared: true, Exempt: func(_, _ client.Object) bool { return true }},
	Indexes: map[string]func(*corev1.PersistentVolume) []string{claimRefIndex: indexClaimRef},
}

// volumeController gives the tenant a view of a volume, under the volume's own name, for as long as one of the tenant's
// claims is bound to it, and after that if it is retained. No volume is copied to the super cluster. Of a view, the tenant
// sets only the reclaim policy and, once the volume is released, claimRef.
func (r reconciler) volumeController() engine.Controller {
	return engine.Controller{
		Name: Volumes.Kind,
		Watches: []engine.Watch{
			Volumes.WatchTenant(Volumes.EnqueueSelf),
			Volumes.WatchSuper(superVolumeChanged),
			resources.Claims.WatchTenant(enqueueVolume),
			resources.Claims.WatchTenant(enqueueReservedVolumes),
			resources.Claims.WatchSuper(enqueueVolume),
		},
		Reconcile: r.reconcileVolume,
	}
}

// superVolumeChanged ignores the volumes that are not the tenant's.
func superVolumeChanged(s *engine.Session, c engine.Change[*corev1.PersistentVolume]) {
	for _, superVolume := range []*corev1.PersistentVolume{c.Old, c.Now} {
		if superVolume != nil && superVolume.Labels[keys.Tenant] == s.ID {
			s.Enqueue(Volumes.Key("", superVolume.Name))
			s.Enqueue(resources.Claims.Key(lastClaim(superVolume)))
		}
		if superVolume == nil || superVolume.Spec.ClaimRef == nil {
			continue
		}
		ref := superVolume.Spec.ClaimRef
		if namespace, ok := engine.Namespaces.In(s.Super).Get("", ref.Namespace); ok && namespace.Labels[keys.Tenant] == s.ID {
			s.Enqueue(Volumes.Key("", superVolume.Name))
			s.Enqueue(resources.Claims.Key(namespace.Annotations[keys.Namespace], ref.Name))
		}
	}
}

func enqueueVolume(s *engine.Session, c engine.Change[*corev1.PersistentVolumeClaim]) {
	if name := c.Last.Spec.VolumeName; name != "" {
		s.Enqueue(Volumes.Key("", name))
	}
}

func enqueueReservedVolumes(s *engine.Session, c engine.Change[*corev1.PersistentVolumeClaim]) {
	if !c.Added && !c.Gone {
		return
	}
	for _, view := range Volumes.In(s.Tenant).Names(claimRefIndex, path.Join(c.Last.Namespace, c.Last.Name)) {
		s.Enqueue(Volumes.Key("", view.Name))
	}
}

func (r reconciler) reconcileVolume(ctx context.Context, s *engine.Session, key engine.Key) error {
	view, exists := Volumes.In(s.Tenant).Get("", key.Name)
	if exists && !r.placer.Owns(s, view) {
		return nil
	}
	if exists && !translate.IsManaged(view) {
		return Volumes.Report(ctx, s, view, policy.Refuse(
			"a PersistentVolume that is made in this cluster is never bound; make a claim of one of `kubectl get storageclasses`"))
	}
	superVolume, ok := Volumes.In(s.Super).Get("", key.Name)
	if !ok {
		return removeVolume(ctx, s, view)
	}
	v := volumeState{placer: r.placer, view: view, superVolume: superVolume, boundCopy: boundCopyOf(s, superVolume)}
	if err := v.findClaim(ctx, s); err != nil {
		return err
	}
	switch {
	case superVolume.Labels[keys.RetainedFor] == s.ID:
		return v.reconcileKept(ctx, s)
	case v.boundCopy == nil && !ownedByTenant(s, superVolume):
		return removeVolume(ctx, s, view)
	case v.boundCopy == nil && takenBack(s, superVolume):
		return disown(ctx, s, superVolume)
	}
	if err := v.syncReclaimPolicy(ctx, s); err != nil {
		return err
	}
	switch {
	case v.claim == nil && !ownedByTenant(s, v.superVolume):
		return removeVolume(ctx, s, v.view)
	case v.claim == nil:
		return v.showUnbound(ctx, s)
	case exists && view.DeletionTimestamp != nil:
		// As in a plain cluster, it stays while it is bound.
		return nil
	}
	return v.show(ctx, s, claimRef(v.claim.Namespace, v.claim.Name, v.claim.UID), corev1.VolumeBound)
}

// volumeState is a super volume and what goes with it. The view and the claims may be nil.
type volumeState struct {
	placer            Placer
	view, superVolume *corev1.PersistentVolume
	// boundCopy is the copy that is bound to the volume, and claim the tenant's claim whose data that holds.
	boundCopy, claim *corev1.PersistentVolumeClaim
}

// boundCopyOf returns the copy of a tenant's claim that is bound to a super volume, or nil.
func boundCopyOf(s *engine.Session, superVolume *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	ref := superVolume.Spec.ClaimRef
	if ref == nil {
		return nil
	}
	boundCopy, ok := resources.Claims.In(s.Super).Get(ref.Namespace, ref.Name)
	if !ok || boundCopy.UID != ref.UID || boundCopy.Spec.VolumeName != superVolume.Name {
		return nil
	}
	if _, _, ours := s.Original(boundCopy); !ours {
		return nil
	}
	return boundCopy
}

func (v *volumeState) findClaim(ctx context.Context, s *engine.Session) (err error) {
	if v.boundCopy == nil {
		return nil
	}
	namespace, _, _ := s.Original(v.boundCopy)
	claim, ok := resources.Claims.In(s.Tenant).Get(namespace, v.boundCopy.Name)
	if ok && v.view != nil && !refersTo(v.view, claim) {
		// The tenant may have deleted the claim and then cleared claimRef, which must not be undone.
		claim, ok, err = resources.Claims.In(s.Tenant).Fetch(ctx, namespace, v.boundCopy.Name)
	}
	if ok && HoldsDataOf(v.boundCopy, claim) {
		v.claim = claim
	}
	return err
}

// show writes the tenant's view.
func (v *volumeState) show(ctx context.Context, s *engine.Session, ref *corev1.ObjectReference, phase corev1.PersistentVolumePhase) error {
	want := v.placer.MarkView(s, translateVolume(v.superVolume, ref))
	if v.deleteWaits() {
		want.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	}
	put, err := Volumes.In(s.Tenant).Put(ctx, want, func(existing, want *corev1.PersistentVolume) {
		// What the tenant has set since the view was read is left for the next reconcile.
		spec := want.Spec
		if v.view != nil && existing.Spec.PersistentVolumeReclaimPolicy != v.view.Spec.PersistentVolumeReclaimPolicy {
			spec.PersistentVolumeReclaimPolicy = existing.Spec.PersistentVolumeReclaimPolicy
		}
		if v.view != nil && !equality.Semantic.DeepEqual(existing.Spec.ClaimRef, v.view.Spec.ClaimRef) {
			spec.ClaimRef = existing.Spec.ClaimRef
		}
		existing.Spec = spec
	})
	if v.view != nil && apierrors.IsInvalid(err) {
		// What has changed is immutable here.
		return removeVolume(ctx, s, v.view)
	}
	if err != nil {
		return err
	}
	v.view = put
	return setVolumePhase(ctx, s, put, phase)
}

func claimRef(namespace, name string, uid types.UID) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: resources.Claims.Kind, Namespace: namespace, Name: name, UID: uid}
}

// refersTo reports whether a volume's claimRef is to that very claim.
func refersTo(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
}

// removeVolume first releases the view: the tenant's protection controller keeps its finalizer on one that is Bound.
func removeVolume(ctx context.Context, s *engine.Session, view *corev1.PersistentVolume) error {
	if view == nil {
		return nil
	}
	if err := setVolumePhase(ctx, s, view, corev1.VolumeReleased); err != nil || view.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return Volumes.In(s.Tenant).Delete(ctx, view)
}

func setVolumePhase(ctx context.Context, s *engine.Session, view *corev1.PersistentVolume, phase corev1.PersistentVolumePhase) error {
	if view.Status.Phase == phase {
		return nil
	}
	changed := view.DeepCopy()
	changed.Status.Phase = phase
	_, err := Volumes.In(s.Tenant).Patch(ctx, view, changed, "status")
	return err
}

// translateVolume returns what a scheduler and a user need of a volume. Its source, with its paths, servers, handles
// and secrets, stays in the super cluster: nothing in the tenant mounts it.
func translateVolume(superVolume *corev1.PersistentVolume, claimRef *corev1.ObjectReference) *corev1.PersistentVolume {
	source := &corev1.CSIPersistentVolumeSource{Driver: strings.TrimSuffix(keys.Prefix, "/"), VolumeHandle: superVolume.Name}
	if csi := superVolume.Spec.CSI; csi != nil {
		source.Driver, source.FSType, source.ReadOnly = csi.Driver, csi.FSType, csi.ReadOnly
	}
	view := &corev1.PersistentVolume{ObjectMeta: translate.ManagedMeta("", superVolume.Name), Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: source},
		Capacity:                      superVolume.Spec.Capacity,
		AccessModes:                   superVolume.Spec.AccessModes,
		VolumeMode:                    superVolume.Spec.VolumeMode,
		StorageClassName:              superVolume.Spec.StorageClassName,
		PersistentVolumeReclaimPolicy: superVolume.Spec.PersistentVolumeReclaimPolicy,
		NodeAffinity:                  superVolume.Spec.NodeAffinity,
		ClaimRef:                      claimRef,
	}}
	metav1.SetMetaDataAnnotation(&view.ObjectMeta, keys.ShownReclaimPolicy, string(superVolume.Spec.PersistentVolumeReclaimPolicy))
	// A scheduler reads these as it does node affinity.
	for _, key := range []string{
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	} {
		if value, ok := superVolume.Labels[key]; ok {
			view.Labels[key] = value
		}
	}
	return view
}
