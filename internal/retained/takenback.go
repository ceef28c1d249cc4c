package retained

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// TakenBack reports whether an admin has cleared the claimRef of a volume that is labelled as a tenant's, or given the
// volume to a claim outside that tenant. Nothing removes the labels while the tenant is asleep or deleted.
func TakenBack(volume *corev1.PersistentVolume, id string) bool {
	if volume.Spec.ClaimRef == nil {
		return true
	}
	if metav1.HasLabel(volume.ObjectMeta, keys.EtcdRetainedFor) {
		return volume.Spec.ClaimRef.Namespace != volume.Labels[keys.RetainedIn] || volume.Spec.ClaimRef.Name != volume.Annotations[keys.Name]
	}
	last, _, _ := strings.Cut(volume.Annotations[keys.LastClaim], "/")
	namespace := cmp.Or(volume.Annotations[keys.Namespace], last)
	// A tenant may come back under another name, which changes all of a super namespace's name but its digest.
	return namespace != "" && !strings.HasSuffix(volume.Spec.ClaimRef.Namespace, "-"+mapping.Digest(id+"/"+namespace))
}

// Disowned returns a copy of a volume that is no tenant's. Its reclaim policy stays as it is.
func Disowned(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	disowned := Returned(volume)
	disowned.Spec.PersistentVolumeReclaimPolicy = volume.Spec.PersistentVolumeReclaimPolicy
	delete(disowned.Labels, keys.Tenant)
	delete(disowned.Annotations, keys.LastClaim)
	delete(disowned.Annotations, keys.SuperReclaimPolicy)
	delete(disowned.Annotations, keys.RetainAsked)
	return disowned
}
