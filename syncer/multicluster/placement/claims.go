package placement

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// OfClaim returns the holder of a tenant's claim.
func OfClaim(s *engine.Session, claim *corev1.PersistentVolumeClaim) string {
	return existing(s, claim.Annotations[keys.Target])
}

// Rooted reports whether a claim's copy has a volume, or may be getting one.
func Rooted(s *engine.Session, below *corev1.PersistentVolumeClaim) bool {
	class, ok := resources.StorageClasses.In(s.Super).Get("", volume.GetPersistentVolumeClaimClass(below))
	return below.Spec.VolumeName != "" || below.Annotations[volume.AnnSelectedNode] != "" || ok && !waitsForPod(class)
}

func waitsForPod(class *storagev1.StorageClass) bool {
	return ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// Pin returns the only cluster in which a claim can be, if there is one. Any other claim follows its pods.
func Pin(s *engine.Session, claim *corev1.PersistentVolumeClaim) (cluster string, pinned bool) {
	holder := OfClaim(s, claim)
	at := s.Sessions().In(holder)
	if at == nil || claim.Spec.VolumeName != "" {
		return holder, true
	}
	if below, ok := resources.Claims.In(at.Super).Get(s.Namespace(claim.Namespace), claim.Name); ok && translate.IsCopy(below, claim) && Rooted(at, below) {
		return holder, true
	}
	if node := claim.Annotations[volume.AnnSelectedNode]; node != "" {
		return OfNode(s, node), true
	}
	if source := policy.DataSource(claim); source != nil {
		// Snapshots are synced only at home.
		if cloned, ok := resources.Claims.In(s.Tenant).Get(claim.Namespace, source.Name); ok && source.Kind == resources.Claims.Kind {
			return OfClaim(s, cloned), true
		}
		return "", true
	}
	if named, ok := targetcluster.ParsePlacement(claim.Annotations[keys.Placement]); ok {
		return named, true
	}
	class, ok := resources.StorageClasses.In(s.Tenant).Get("", volume.GetPersistentVolumeClaimClass(claim))
	if !ok || waitsForPod(class) {
		return "", false
	}
	// It is bound at once, before any pod can have a say.
	if namespace, ok := engine.Namespaces.In(s.Tenant).Get("", claim.Namespace); ok {
		if named, ok := targetcluster.ParsePlacement(namespace.Annotations[keys.Placement]); ok {
			return named, true
		}
	}
	return s.Clusters().SourceOf(class), true
}
