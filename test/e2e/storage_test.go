//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAStatefulSetKeepsItsData(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	statefulSetKeepsItsData(newSpace(t, red))
}

func TestAStatefulSetKeepsItsDataUnderATenantScheduler(t *testing.T) {
	t.Parallel()
	scheduled, err := createTenant(t.Context(), superNamespace(t), "scheduled", "--scheduler", "--profile", "trusted")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	statefulSetKeepsItsData(newSpace(t, scheduled))
}

func statefulSetKeepsItsData(s *space) {
	labels := map[string]string{"app": "db"}
	set := &appsv1.StatefulSet{ObjectMeta: s.named("db"), Spec: appsv1.StatefulSetSpec{
		Selector:             &metav1.LabelSelector{MatchLabels: labels},
		Template:             corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec(busybox, "")},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "scratch"}, Spec: smallClaim()}},
	}}
	set.Spec.Template.Spec.Volumes = nil
	s.create(set)
	pod := &corev1.Pod{ObjectMeta: s.named("db-0")}
	s.awaitReady(pod)
	s.Eventually(s.sh("db-0", "echo kept | tee /scratch/word")).Should(Equal("kept\n"))
	claim, volume := s.awaitBound("scratch-db-0")

	first := pod.UID
	s.Expect(s.Delete(s.ctx, pod)).To(Succeed())
	s.Eventually(read(s.ctx, s, pod)).Should(And(HaveField("UID", Not(Equal(first))), haveCondition("Ready", "True")))
	s.Eventually(s.sh("db-0", "cat /scratch/word")).Should(Equal("kept\n"))

	s.Expect(s.Delete(s.ctx, set)).To(Succeed())
	s.Expect(s.Delete(s.ctx, claim)).To(Succeed())
	s.awaitReclaimed(claim, volume)
}

func TestARetainedVolumeIsBoundAgainInAnotherNamespace(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	first, second := newSpace(t, red), newSpace(t, red)
	run := func(s *space, volumeName, script, output string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
		claim, pod := &corev1.PersistentVolumeClaim{ObjectMeta: s.named("data"), Spec: smallClaim()}, s.pod("user", busybox, "")
		claim.Spec.VolumeName = volumeName
		pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
		s.create(claim)
		s.start(pod)
		s.Eventually(s.sh("user", script)).Should(Equal(output))
		s.Expect(s.Delete(s.ctx, pod)).To(Succeed())
		return s.awaitBound("data")
	}
	claim, volume := run(first, "", "echo kept | tee /scratch/word", "kept\n")
	patch := func(spec string) {
		first.Expect(first.kubectl(first.ctx, "patch", "pv", volume.Name, "-p", `{"spec": `+spec+`}`)).To(ContainSubstring("patched"))
	}
	patch(`{"persistentVolumeReclaimPolicy": "Retain"}`)
	first.Expect(first.Delete(first.ctx, claim)).To(Succeed())
	first.Eventually(read(first.ctx, first, volume)).Should(HaveField("Status.Phase", corev1.VolumeReleased))
	// Reserved for the next claim, it is safe from those of the tests that share the tenant.
	patch(`{"claimRef": {"namespace": "` + second.namespace + `", "uid": null}}`)

	claim, _ = run(second, volume.Name, "cat /scratch/word", "kept\n")
	patch(`{"persistentVolumeReclaimPolicy": "Delete"}`)
	second.Expect(second.Delete(second.ctx, claim)).To(Succeed())
	second.awaitReclaimed(claim, volume)
}

func TestAnEphemeralVolumeHasOneClaim(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.pod("work", busybox, "")
	pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: smallClaim()},
	}}
	s.start(pod)
	s.Eventually(s.sh("work", "echo written | tee /scratch/word")).Should(Equal("written\n"))
	claim, volume := s.awaitBound("work-scratch")

	var inTenant, inSuper corev1.PersistentVolumeClaimList
	s.Expect(s.List(s.ctx, &inTenant, client.InNamespace(s.namespace))).To(Succeed())
	s.Expect(super.List(s.ctx, &inSuper, client.InNamespace(s.mapping.Namespace(s.namespace)))).To(Succeed())
	s.Expect(inTenant.Items).To(HaveLen(1))
	s.Expect(inSuper.Items).To(ConsistOf(HaveField("Spec.VolumeName", volume.Name)))

	s.Expect(s.Delete(s.ctx, pod)).To(Succeed())
	s.awaitReclaimed(claim, volume)
}

// smallClaim names no class, and so gets the default.
func smallClaim() corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("16Mi")}},
	}
}

// awaitBound returns a claim and its volume when the tenant sees them bound to each other.
func (s *space) awaitBound(name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	s.THelper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: s.named(name)}
	s.Eventually(read(s.ctx, s, claim)).Should(HaveField("Status.Phase", corev1.ClaimBound))
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}
	s.Eventually(read(s.ctx, s, volume)).Should(And(HaveField("Status.Phase", corev1.VolumeBound), HaveField("Spec.ClaimRef.UID", claim.UID)))
	return claim, volume
}

// awaitReclaimed waits until a claim and its volume are gone from both sides.
func (s *space) awaitReclaimed(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	s.THelper()
	gone := func(from client.Reader, obj client.Object) {
		s.Eventually(func() error { return from.Get(s.ctx, client.ObjectKeyFromObject(obj), obj) }).
			Should(MatchError(apierrors.IsNotFound, "IsNotFound"), "%T %s", obj, client.ObjectKeyFromObject(obj))
	}
	gone(s, claim)
	gone(super, &corev1.PersistentVolumeClaim{ObjectMeta: s.copyMeta(claim.Name)})
	gone(s, volume)
	gone(super, volume)
}
