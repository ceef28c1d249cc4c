package storage

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// bindingAnnotations are how binders, schedulers and provisioners talk to each other. No profile lets a tenant forge them.
var bindingAnnotations = infrav1.Patterns{
	"pv.kubernetes.io/*", "volume.kubernetes.io/*", "volume.beta.kubernetes.io/*", "volume.alpha.kubernetes.io/*",
}

// translateClaim returns a claim's copy. The class is always spelled out, so that no default of the super cluster can replace it.
// Node is where its volume is to be made, or empty.
func translateClaim(s translate.Settings, original *corev1.PersistentVolumeClaim, class, node string) *corev1.PersistentVolumeClaim {
	copied := &corev1.PersistentVolumeClaim{ObjectMeta: s.CopyMeta(original), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      original.Spec.AccessModes,
		Resources:        *original.Spec.Resources.DeepCopy(),
		VolumeMode:       original.Spec.VolumeMode,
		StorageClassName: &class,
		DataSource:       policy.DataSource(original),
	}}
	maps.DeleteFunc(copied.Annotations, func(key, _ string) bool { return bindingAnnotations.Match(key) })
	if s.Restore != "" {
		copied.Annotations[keys.Restore] = s.Restore
	}
	if node != "" {
		copied.Annotations[volume.AnnSelectedNode] = node
	}
	return copied
}

// claimRequests returns what an existing copy should ask for. Only a bound claim can change, and it may ask for less
// only to take back a growth that has not happened; so a copy that was grown in the super cluster stays as it is.
func claimRequests(original, copied *corev1.PersistentVolumeClaim) corev1.ResourceList {
	want := original.Spec.Resources.Requests.Storage()
	grows := want.Cmp(*copied.Spec.Resources.Requests.Storage()) > 0 || want.Cmp(*copied.Status.Capacity.Storage()) > 0
	if grows && copied.Status.Phase == corev1.ClaimBound {
		return original.Spec.Resources.Requests
	}
	return copied.Spec.Resources.Requests
}

// nodeRejected reports whether a provisioner has removed the node that the syncer set, which asks the scheduler for another.
func nodeRejected(copied *corev1.PersistentVolumeClaim) bool {
	sent := slices.Contains(strings.Split(copied.Annotations[keys.Annotations], ","), volume.AnnSelectedNode)
	return sent && copied.Spec.VolumeName == "" && !metav1.HasAnnotation(copied.ObjectMeta, volume.AnnSelectedNode)
}

// boundLike returns the tenant's claim with what a binder would have written on it.
func boundLike(original, copied *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	changed := original.DeepCopy()
	if !namesClass(original) {
		changed.Spec.StorageClassName = copied.Spec.StorageClassName
	}
	if nodeRejected(copied) {
		delete(changed.Annotations, volume.AnnSelectedNode)
	}
	if copied.Status.Phase == corev1.ClaimBound {
		if original.Spec.VolumeName == "" {
			changed.Spec.VolumeName = copied.Spec.VolumeName
			metav1.SetMetaDataAnnotation(&changed.ObjectMeta, volume.AnnBoundByController, "yes")
		}
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, volume.AnnBindCompleted, "yes")
	}
	return changed
}

func namesClass(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.StorageClassName != nil || metav1.HasAnnotation(claim.ObjectMeta, corev1.BetaStorageClassAnnotation)
}

// claimStatus returns the status of the tenant's claim. The copy may be nil.
func claimStatus(s translate.Settings, original, copied *corev1.PersistentVolumeClaim) corev1.PersistentVolumeClaimStatus {
	wasBound := original.Spec.VolumeName != "" && original.Status.Phase != corev1.ClaimPending
	switch {
	case wasBound && (copied == nil || copied.Status.Phase == corev1.ClaimPending):
		return corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimLost}
	case copied == nil:
		return original.Status
	}
	status := *copied.Status.DeepCopy()
	for i, condition := range status.Conditions {
		status.Conditions[i].Message = s.Reword(original.Namespace, condition.Message)
	}
	return status
}
