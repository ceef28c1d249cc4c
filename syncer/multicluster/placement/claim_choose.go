package placement

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// pinnedCluster returns the only cluster in which a claim can be, if there is one. Any other claim follows its pods.
func pinnedCluster(s *engine.Session, claim *corev1.PersistentVolumeClaim) (cluster string, pinned bool) {
	assigned := OfClaim(s, claim)
	owner := s.Sessions().In(assigned)
	if owner == nil || claim.Spec.VolumeName != "" {
		return assigned, true
	}
	if copied, ok := resources.Claims.In(owner.Super).Get(s.Namespace(claim.Namespace), claim.Name); ok && translate.IsCopy(copied, claim) && storage.MayHaveVolume(owner, copied) {
		return assigned, true
	}
	if selected := claim.Annotations[volume.AnnSelectedNode]; selected != "" {
		return OfNode(s, selected), true
	}
	if source := policy.DataSource(claim); source != nil {
		// Snapshots are synced only in the home cluster.
		if cloned, ok := resources.Claims.In(s.Tenant).Get(claim.Namespace, source.Name); ok && source.Kind == resources.Claims.Kind {
			return OfClaim(s, cloned), true
		}
		return engine.Home, true
	}
	if named, ok := targetcluster.ParsePlacement(claim.Annotations[keys.Placement]); ok {
		return named, true
	}
	class, ok := resources.StorageClasses.In(s.Tenant).Get("", volume.GetPersistentVolumeClaimClass(claim))
	if !ok || storage.WaitsForPod(class) {
		return "", false
	}
	// The claim is bound at once, before any pod can have a say.
	if namespace, ok := engine.Namespaces.In(s.Tenant).Get("", claim.Namespace); ok {
		if named, ok := targetcluster.ParsePlacement(namespace.Annotations[keys.Placement]); ok {
			return named, true
		}
	}
	return s.Clusters().SourceOf(class), true
}

// claimDestination returns where a claim belongs. One that is not pinned stays while a pod here names it, and otherwise
// goes to a cluster where a pod does.
func claimDestination(s *engine.Session, claim *corev1.PersistentVolumeClaim) (string, error) {
	if cluster, pinned := pinnedCluster(s, claim); pinned {
		return cluster, checkOpen(s, cluster)
	}
	key := resources.Claims.Key(claim.Namespace, claim.Name)
	for _, session := range append([]*engine.Session{s}, s.Sessions().Synced()...) {
		if session.References.Has(key) && checkOpen(s, session.TargetName) == nil {
			return session.TargetName, nil
		}
	}
	if checkOpen(s, s.TargetName) != nil {
		return engine.Home, nil
	}
	return s.TargetName, nil
}
