package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// HasVolumeElsewhere implements [storage.VolumePlacer].
func (claimPlacer) HasVolumeElsewhere(s *engine.Session, original *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(s.Sessions().Synced(), func(other *engine.Session) bool {
		return other != s && claimAssignment.contestedIn(other, original)
	})
}

// Colocated implements [storage.VolumePlacer].
func (claimPlacer) Colocated(s *engine.Session, original *corev1.PersistentVolumeClaim, view *corev1.PersistentVolume) bool {
	cluster, pinned := pinnedCluster(s, original)
	if !pinned {
		cluster = s.TargetName
	}
	return cluster == s.Clusters().SourceOf(view)
}

// AssignWithVolume implements [storage.VolumePlacer].
func (claimPlacer) AssignWithVolume(s *engine.Session, changed *corev1.PersistentVolumeClaim, view *corev1.PersistentVolume) {
	assignClaim(changed, s.Clusters().SourceOf(view))
}

// targetClaimPlacer is the [storage.Placer] of a target.
type targetClaimPlacer struct{ claimPlacer }

// MarkView labels a view with its target, and has its node affinity name nodes as the tenant knows them.
func (targetClaimPlacer) MarkView(s *engine.Session, view *corev1.PersistentVolume) *corev1.PersistentVolume {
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
