package storage

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// admitClaim returns the copy to make for a claim that has none, or why there is to be none.
func admitClaim(s *engine.Session, original *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	classes, class := storageClasses.In(s.Super), volume.GetPersistentVolumeClaimClass(original)
	if !namesClass(original) && original.Spec.VolumeName == "" {
		class = defaultClass(classes.List(""))
	}
	if superVolume, ok := Volumes.In(s.Super).Get("", original.Spec.VolumeName); ok && ownedByTenant(s, superVolume) {
		class = superVolume.Spec.StorageClassName
	}
	if err := s.Policy.CheckClaim(original, class); err != nil {
		return nil, err
	}
	if original.Spec.VolumeName != "" {
		want := translateClaim(s.Settings, original, class, "")
		want.Spec.VolumeName = original.Spec.VolumeName
		countWithVolume(s, want, original.Spec.VolumeName)
		return want, checkReserved(s, original)
	}
	if _, ok := classes.Get("", class); !ok {
		return nil, policy.Refuse("spec.storageClassName: the super cluster has no class %q, and only its classes give volumes", class)
	}
	if err := checkCloneSource(s, original); err != nil {
		return nil, err
	}
	selected, err := selectedNode(s, original)
	return translateClaim(s.Settings, original, class, selected), err
}

// checkReserved lets a claim name only a volume that the super cluster keeps for it. So a claim whose copy was deleted
// gets its own data back or nothing, and never an empty volume in its place.
func checkReserved(s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	name := original.Spec.VolumeName
	if superVolume, ok := Volumes.In(s.Super).Get("", name); ok && superVolume.Spec.ClaimRef != nil {
		ref := superVolume.Spec.ClaimRef
		toBeDeleted := ref.UID != "" && superVolume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
		if ref.Namespace == s.Namespace(original.Namespace) && ref.Name == original.Name && !toBeDeleted {
			return nil
		}
	}
	if original.Status.Phase != corev1.ClaimPending {
		return policy.Refuse("the claim has lost its volume %q in the super cluster; delete the claim to start afresh", name)
	}
	return policy.Refuse("spec.volumeName: the super cluster keeps no volume %q for this claim; leave it out and name a class", name)
}

// checkCloneSource makes sure that the name of a claim to clone leads to that very claim's copy.
func checkCloneSource(s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	ref := policy.DataSource(original)
	if ref == nil || ref.Kind != resources.Claims.Kind {
		return nil
	}
	source, exists := resources.Claims.In(s.Tenant).Get(original.Namespace, ref.Name)
	copied, hasCopy := resources.Claims.In(s.Super).Get(s.Namespace(original.Namespace), ref.Name)
	if !exists || !hasCopy || !translate.IsCopy(copied, source) {
		return policy.Refuse("spec.dataSource: persistentvolumeclaim %q has no volume to clone yet", ref.Name)
	}
	return nil
}

// selectedNode returns the node that the tenant's scheduler has chosen for the claim's volume, if it has.
func selectedNode(s *engine.Session, original *corev1.PersistentVolumeClaim) (string, error) {
	name := original.Annotations[volume.AnnSelectedNode]
	if name == "" {
		return "", nil
	}
	source, ok := node.InSuper(s, name)
	if !ok || !s.InPool(source) {
		return "", policy.Refuse("annotation %s: node %q not found", volume.AnnSelectedNode, name)
	}
	return source.Name, nil
}
