package integration

import (
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
)

// What the super cluster's admin, provisioner and binder would do.

type volumeClaim = *corev1.PersistentVolumeClaim

func storageSize(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

// storageClass makes a super class that can grow, named after the namespace, and waits until the tenant sees it.
func (s *space) storageClass() {
	s.THelper()
	s.inSuper.create(&storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: s.inTenant.namespace}, Provisioner: "disk.example.com", AllowVolumeExpansion: new(true),
	})
	await[*storagev1.StorageClass](s.inTenant, s.inTenant.namespace)
}

// claim returns a tenant claim of that class, to be changed and then created.
func (s *space) claim(name string) volumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: s.inTenant.named(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: new(s.inTenant.namespace),
		Resources: corev1.VolumeResourceRequirements{Requests: storageSize("1Gi")},
	}}
}

// podWithClaim returns a tenant pod that has the claim as a volume.
func (s *space) podWithClaim(name, claim string) *corev1.Pod {
	pod := s.pod(name)
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	}}}
	return pod
}

// diskOnNode returns a volume of a fresh name on node-1.
func diskOnNode(reclaim corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"node-1"}}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + rand.String(8)}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/disk"}},
		Capacity:               storageSize("1Gi"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeReclaimPolicy: reclaim,
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
		}},
	}}
}

// provision binds a claim's copy to a new volume, and returns that once the tenant sees the claim bound.
func (s *space) provision(name string, reclaim corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	s.THelper()
	copied, disk := await[volumeClaim](s.inSuper, name), diskOnNode(reclaim)
	disk.Spec.ClaimRef = &corev1.ObjectReference{Namespace: copied.Namespace, Name: name, UID: copied.UID}
	disk.Spec.StorageClassName = ptr.Deref(copied.Spec.StorageClassName, "")
	s.inSuper.create(disk)
	change(s.inSuper, name, func(c volumeClaim) { c.Spec.VolumeName = disk.Name })
	s.reportBound(name)
	return disk
}

func (s *space) reportBound(name string) {
	s.THelper()
	change(s.inSuper, name, func(c volumeClaim) { c.Status.Phase, c.Status.Capacity = corev1.ClaimBound, storageSize("1Gi") }, "status")
	await[volumeClaim](s.inTenant, name, HaveField("Status.Phase", corev1.ClaimBound))
}

// boundClaim makes the class and a claim called "data", and binds it.
func (s *space) boundClaim(reclaim corev1.PersistentVolumeReclaimPolicy) (volumeClaim, *corev1.PersistentVolume) {
	s.THelper()
	s.storageClass()
	s.inTenant.create(s.claim("data"))
	disk := s.provision("data", reclaim)
	return await[volumeClaim](s.inTenant, "data"), disk
}
