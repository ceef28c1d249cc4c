package policy

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// CheckClaim refuses a claim that the profile does not allow. The class is the one that the claim would get, however
// it comes by it. Whether a volume that it names is the tenant's is for the caller to know.
func (p Policy) CheckClaim(claim *corev1.PersistentVolumeClaim, class string) error {
	switch {
	case claim.Spec.Selector != nil && claim.Spec.VolumeName == "":
		return p.Forbid("spec.selector", "choosing among the super cluster's volumes")
	case class == "" && claim.Spec.VolumeName == "":
		return p.Forbid("spec.storageClassName", "a claim without a class; name one of `kubectl get storageclasses`")
	case class != "" && !p.Classes.Storage.Match(class):
		return p.Forbid("spec.storageClassName", "the class "+strconv.Quote(class))
	}
	if err := p.CheckClaimAttributes(claim); err != nil {
		return err
	}
	if ref := claim.Spec.DataSourceRef; ref != nil && ptr.Deref(ref.Namespace, "") != "" && *ref.Namespace != claim.Namespace {
		return p.Forbid("spec.dataSourceRef.namespace", "a data source in another namespace")
	}
	if source := DataSource(claim); source != nil {
		switch ptr.Deref(source.APIGroup, "") + "/" + source.Kind {
		case "/PersistentVolumeClaim", "snapshot.storage.k8s.io/VolumeSnapshot":
		default:
			return p.Forbid("spec.dataSourceRef", "a data source other than a claim or a VolumeSnapshot")
		}
	}
	return nil
}

// CheckClaimAttributes refuses a VolumeAttributesClass, which a claim may gain at any time. No profile lists any.
func (p Policy) CheckClaimAttributes(claim *corev1.PersistentVolumeClaim) error {
	if class := ptr.Deref(claim.Spec.VolumeAttributesClassName, ""); class != "" {
		return p.Forbid("spec.volumeAttributesClassName", "the class "+strconv.Quote(class))
	}
	return nil
}

// DataSource returns what a claim is filled from, in whichever of the two fields it says so, or nil.
func DataSource(claim *corev1.PersistentVolumeClaim) *corev1.TypedLocalObjectReference {
	if ref := claim.Spec.DataSourceRef; ref != nil {
		return &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	}
	return claim.Spec.DataSource
}
