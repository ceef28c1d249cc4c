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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Volumes are the super cluster's PersistentVolumes, and the tenant's views of them.
var Volumes = engine.Resource[*corev1.PersistentVolume]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("persistentvolumes"), Kind: "PersistentVolume",
	Scope: engine.Shared,
	KeepInTarget: func(below *corev1.PersistentVolume, ours func(string) bool) bool {
		return below.Labels[keys.RetainedFor] != "" || below.Labels[keys.Tenant] != "" || below.Spec.ClaimRef != nil && ours(below.Spec.ClaimRef.Namespace)
	},
	// A volume counts once it has a tenant's label. No write to it is refused, because that would lose data that exists.
	Quota:   engine.QuotaRules{CountShared: true, Exempt: func(_, _ client.Object) bool { return true }},
	Indexes: map[string]func(*corev1.PersistentVolume) []string{claimRefIndex: indexClaimRef},
}

// volumes come up, under their own names, for as long as one of the tenant's claims is bound to them, and after that
// if they are retained. None goes down: of a view, the tenant sets only the reclaim policy and, once it is released, claimRef.
var volumes = engine.Controller{
	Name:  Volumes.Kind,
	Reads: []engine.CacheRef{resources.StorageClasses.SuperCache()},
	Watches: []engine.Watch{
		Volumes.WatchTenant(Volumes.EnqueueSelf),
		Volumes.WatchSuper(superVolumeChanged),
		resources.Claims.WatchTenant(enqueueVolume),
		resources.Claims.WatchTenant(enqueueReservedVolumes),
		resources.Claims.WatchSuper(enqueueVolume),
	},
	Reconcile: reconcileVolume,
}

// superVolumeChanged passes over the volumes of everyone else.
func superVolumeChanged(s *engine.Session, c engine.Change[*corev1.PersistentVolume]) {
	for _, below := range []*corev1.PersistentVolume{c.Old, c.Now} {
		if below != nil && below.Labels[keys.Tenant] == s.ID {
			s.Enqueue(Volumes.Key("", below.Name))
			s.Enqueue(resources.Claims.Key(lastClaim(below)))
		}
		if below == nil || below.Spec.ClaimRef == nil {
			continue
		}
		ref := below.Spec.ClaimRef
		if namespace, ok := engine.Namespaces.In(s.Super).Get("", ref.Namespace); ok && namespace.Labels[keys.Tenant] == s.ID {
			s.Enqueue(Volumes.Key("", below.Name))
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

func reconcileVolume(ctx context.Context, s *engine.Session, key engine.Key) error {
	above := Volumes.In(s.Tenant)
	view, exists := above.Get("", key.Name)
	if exists && s.Clusters().SourceOf(view) != s.TargetName {
		return nil
	}
	if exists && !translate.IsManaged(view) {
		return Volumes.Report(ctx, s, view, policy.Refuse(
			"a PersistentVolume that is made in this cluster is never bound; make a claim of one of `kubectl get storageclasses`"))
	}
	below, ok := Volumes.In(s.Super).Get("", key.Name)
	if !ok {
		return removeVolume(ctx, s, view)
	}
	v := volumeState{view: view, below: below, holder: holderOf(s, below)}
	if err := v.findClaim(ctx, s); err != nil {
		return err
	}
	switch {
	case below.Labels[keys.RetainedFor] == s.ID:
		return v.comeBack(ctx, s)
	case v.holder == nil && !held(s, below):
		return removeVolume(ctx, s, view)
	case v.holder == nil && takenBack(s, below):
		return letGo(ctx, s, below)
	}
	if err := v.settleReclaimPolicy(ctx, s); err != nil {
		return err
	}
	switch {
	case v.claim == nil && !held(s, v.below):
		return removeVolume(ctx, s, v.view)
	case v.claim == nil:
		return v.showUnbound(ctx, s)
	case exists && view.DeletionTimestamp != nil:
		// As in a plain cluster, it stays while it is bound.
		return nil
	}
	return v.show(ctx, s, claimRef(v.claim.Namespace, v.claim.Name, v.claim.UID), corev1.VolumeBound)
}

// volumeState is a super volume and what goes with it. All but below may be nil.
type volumeState struct {
	view, below *corev1.PersistentVolume
	// holder is the copy that is bound to the volume, and claim the tenant's claim whose data that holds.
	holder, claim *corev1.PersistentVolumeClaim
}

// holderOf returns the copy of a tenant's claim that is bound to a super volume, or nil.
func holderOf(s *engine.Session, below *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	ref := below.Spec.ClaimRef
	if ref == nil {
		return nil
	}
	holder, ok := resources.Claims.In(s.Super).Get(ref.Namespace, ref.Name)
	if !ok || holder.UID != ref.UID || holder.Spec.VolumeName != below.Name {
		return nil
	}
	if _, _, ours := s.Original(holder); !ours {
		return nil
	}
	return holder
}

func (v *volumeState) findClaim(ctx context.Context, s *engine.Session) (err error) {
	if v.holder == nil {
		return nil
	}
	namespace, _, _ := s.Original(v.holder)
	claim, ok := resources.Claims.In(s.Tenant).Get(namespace, v.holder.Name)
	if ok && v.view != nil && !refersTo(v.view, claim) {
		// The tenant may have deleted the claim and then cleared claimRef, which must not be undone.
		claim, ok, err = resources.Claims.In(s.Tenant).Fetch(ctx, namespace, v.holder.Name)
	}
	if ok && holdsDataOf(v.holder, claim) {
		v.claim = claim
	}
	return err
}

// show writes the tenant's view.
func (v *volumeState) show(ctx context.Context, s *engine.Session, ref *corev1.ObjectReference, phase corev1.PersistentVolumePhase) error {
	want := inTarget(s.Settings, translateVolume(v.below, ref))
	if v.deleteWaits() {
		want.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	}
	put, err := Volumes.In(s.Tenant).Put(ctx, want, func(existing, want *corev1.PersistentVolume) {
		// What the tenant has set since the view was read is for the next round to weigh.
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
// and secrets, stays below: nothing in the tenant mounts it.
func translateVolume(below *corev1.PersistentVolume, claimRef *corev1.ObjectReference) *corev1.PersistentVolume {
	source := &corev1.CSIPersistentVolumeSource{Driver: strings.TrimSuffix(keys.Prefix, "/"), VolumeHandle: below.Name}
	if csi := below.Spec.CSI; csi != nil {
		source.Driver, source.FSType, source.ReadOnly = csi.Driver, csi.FSType, csi.ReadOnly
	}
	view := &corev1.PersistentVolume{ObjectMeta: translate.ManagedMeta("", below.Name), Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: source},
		Capacity:                      below.Spec.Capacity,
		AccessModes:                   below.Spec.AccessModes,
		VolumeMode:                    below.Spec.VolumeMode,
		StorageClassName:              below.Spec.StorageClassName,
		PersistentVolumeReclaimPolicy: below.Spec.PersistentVolumeReclaimPolicy,
		NodeAffinity:                  below.Spec.NodeAffinity,
		ClaimRef:                      claimRef,
	}}
	metav1.SetMetaDataAnnotation(&view.ObjectMeta, keys.ShownReclaimPolicy, string(below.Spec.PersistentVolumeReclaimPolicy))
	// A scheduler reads these as it does node affinity.
	for _, key := range []string{
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	} {
		if value, ok := below.Labels[key]; ok {
			view.Labels[key] = value
		}
	}
	return view
}

// inTarget labels the view of a target's volume, and has it name nodes as the tenant knows them.
func inTarget(s translate.Settings, view *corev1.PersistentVolume) *corev1.PersistentVolume {
	if !s.InTarget() {
		return view
	}
	view = view.DeepCopy()
	view.Labels[keys.Target] = s.TargetName
	terms := []corev1.NodeSelectorTerm{{}}
	if affinity := view.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		terms = affinity.Required.NodeSelectorTerms
	}
	for i, term := range terms {
		for _, requirement := range term.MatchExpressions {
			for j, value := range requirement.Values {
				if requirement.Key == corev1.LabelHostname {
					requirement.Values[j] = mapping.Hostname(s.TargetName, value)
				}
			}
		}
		terms[i].MatchExpressions = append(terms[i].MatchExpressions,
			corev1.NodeSelectorRequirement{Key: keys.Target, Operator: corev1.NodeSelectorOpIn, Values: []string{s.TargetName}})
	}
	view.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	return view
}
