package kinds

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

var persistentVolumes = engine.Resource[*corev1.PersistentVolume]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("persistentvolumes"), Kind: "PersistentVolume",
	Scope: engine.Shared,
	Serves: func(below *corev1.PersistentVolume, ours func(string) bool) bool {
		return below.Labels[keys.RetainedFor] != "" || below.Spec.ClaimRef != nil && ours(below.Spec.ClaimRef.Namespace)
	},
}

// volumes come up, under their own names, for as long as one of the tenant's claims is bound to them. None goes down.
var volumes = engine.Kind{
	Name: persistentVolumes.Kind,
	Watches: []engine.Watch{
		persistentVolumes.Above(persistentVolumes.EnqueueSelf),
		persistentVolumes.Below(superVolumeChanged),
		resources.Claims.Above(enqueueVolume),
		resources.Claims.Below(enqueueVolume),
	},
	Reconcile: reconcileVolume,
}

// superVolumeChanged passes over the volumes of everyone else.
func superVolumeChanged(t *engine.Tenant, c engine.Change[*corev1.PersistentVolume]) {
	for _, below := range []*corev1.PersistentVolume{c.Old, c.Now} {
		if below == nil || below.Spec.ClaimRef == nil {
			continue
		}
		ref := below.Spec.ClaimRef
		if namespace, ok := engine.Namespaces.In(t.Below).Get("", ref.Namespace); ok && namespace.Labels[keys.Tenant] == t.ID {
			t.Enqueue(persistentVolumes.Key("", below.Name))
			t.Enqueue(resources.Claims.Key(namespace.Annotations[keys.Namespace], ref.Name))
		}
	}
}

func enqueueVolume(t *engine.Tenant, c engine.Change[*corev1.PersistentVolumeClaim]) {
	if name := c.Last.Spec.VolumeName; name != "" {
		t.Enqueue(persistentVolumes.Key("", name))
	}
}

func reconcileVolume(ctx context.Context, t *engine.Tenant, key engine.Key) error {
	above := persistentVolumes.In(t.Above)
	view, exists := above.Get("", key.Name)
	if exists && t.SourceOf(view) != t.TargetName() {
		return nil
	}
	if exists && !engine.IsManaged(view) {
		return persistentVolumes.Report(ctx, t, view, policy.Refuse(
			"a PersistentVolume that is made in this cluster is never bound; make a claim of one of `kubectl get storageclasses`"))
	}
	below, claim := boundVolume(t, key.Name)
	switch {
	case below == nil && exists:
		return removeVolume(ctx, t, view)
	case below == nil:
		return nil
	case below.Labels[keys.RetainedFor] == t.ID:
		// Its event brings us back.
		return endRetention(ctx, t, below)
	case exists && view.DeletionTimestamp != nil:
		// As in a plain cluster, it stays while it is bound.
		return nil
	}
	if reclaim := below.Spec.PersistentVolumeReclaimPolicy; exists && view.Spec.PersistentVolumeReclaimPolicy != reclaim {
		// A tenant that has asked for Retain must not believe its data safe.
		_ = persistentVolumes.Report(ctx, t, view, policy.Refuse(
			"spec.persistentVolumeReclaimPolicy: only the super cluster can change it, and it is %s", reclaim))
	}
	put, err := above.Put(ctx, inTarget(t.Settings, translateVolume(below, claim)), func(existing, want *corev1.PersistentVolume) { existing.Spec = want.Spec })
	if exists && apierrors.IsInvalid(err) {
		// What has changed is immutable here.
		return removeVolume(ctx, t, view)
	}
	if err != nil {
		return err
	}
	return setVolumePhase(ctx, t, put, corev1.VolumeBound)
}

// boundVolume returns a super volume and the tenant's claim that is bound to it, or neither.
func boundVolume(t *engine.Tenant, name string) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	below, ok := persistentVolumes.In(t.Below).Get("", name)
	if !ok || below.Spec.ClaimRef == nil {
		return nil, nil
	}
	holder, ok := resources.Claims.In(t.Below).Get(below.Spec.ClaimRef.Namespace, below.Spec.ClaimRef.Name)
	if !ok || holder.UID != below.Spec.ClaimRef.UID || holder.Spec.VolumeName != name {
		return nil, nil
	}
	namespace, _, ours := t.Original(holder)
	claim, ok := resources.Claims.In(t.Above).Get(namespace, holder.Name)
	if !ours || !ok || !holdsDataOf(holder, claim) {
		return nil, nil
	}
	return below, claim
}

// removeVolume first releases the view: the tenant's protection controller keeps its finalizer on one that is Bound.
func removeVolume(ctx context.Context, t *engine.Tenant, view *corev1.PersistentVolume) error {
	if err := setVolumePhase(ctx, t, view, corev1.VolumeReleased); err != nil || view.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return persistentVolumes.In(t.Above).Delete(ctx, view)
}

func setVolumePhase(ctx context.Context, t *engine.Tenant, view *corev1.PersistentVolume, phase corev1.PersistentVolumePhase) error {
	if view.Status.Phase == phase {
		return nil
	}
	changed := view.DeepCopy()
	changed.Status.Phase = phase
	_, err := persistentVolumes.In(t.Above).Patch(ctx, view, changed, "status")
	return err
}

// translateVolume returns what a scheduler and a user need of a volume. Its source, with its paths, servers, handles
// and secrets, stays below: nothing in the tenant mounts it.
func translateVolume(below *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	source := &corev1.CSIPersistentVolumeSource{Driver: strings.TrimSuffix(keys.Prefix, "/"), VolumeHandle: below.Name}
	if csi := below.Spec.CSI; csi != nil {
		source.Driver, source.FSType, source.ReadOnly = csi.Driver, csi.FSType, csi.ReadOnly
	}
	view := &corev1.PersistentVolume{ObjectMeta: engine.ManagedMeta("", below.Name), Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: source},
		Capacity:                      below.Spec.Capacity,
		AccessModes:                   below.Spec.AccessModes,
		VolumeMode:                    below.Spec.VolumeMode,
		StorageClassName:              below.Spec.StorageClassName,
		PersistentVolumeReclaimPolicy: below.Spec.PersistentVolumeReclaimPolicy,
		NodeAffinity:                  below.Spec.NodeAffinity,
		ClaimRef: &corev1.ObjectReference{
			APIVersion: "v1", Kind: resources.Claims.Kind, Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
		},
	}}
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
func inTarget(s engine.Settings, view *corev1.PersistentVolume) *corev1.PersistentVolume {
	if s.Target == nil {
		return view
	}
	view = view.DeepCopy()
	view.Labels[keys.Target] = s.Target.Name
	terms := []corev1.NodeSelectorTerm{{}}
	if affinity := view.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		terms = affinity.Required.NodeSelectorTerms
	}
	for i, term := range terms {
		for _, requirement := range term.MatchExpressions {
			for j, value := range requirement.Values {
				if requirement.Key == corev1.LabelHostname {
					requirement.Values[j] = mapping.Hostname(s.Target.Name, value)
				}
			}
		}
		terms[i].MatchExpressions = append(term.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: keys.Target, Operator: corev1.NodeSelectorOpIn, Values: []string{s.Target.Name}})
	}
	view.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	return view
}
