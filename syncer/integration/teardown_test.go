package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestOnlyARecordedDeletionOfTheClusterEndsATenant(t *testing.T) {
	t.Parallel()
	m, s := management(t), newSpace(t, keepingTenant(t))
	_, disk := s.boundClaim(corev1.PersistentVolumeReclaimDelete)
	standing := func() {
		s.Expect(get[*corev1.Namespace](s.inSuper, s.inSuper.namespace)()).To(HaveField("DeletionTimestamp", BeNil()))
	}

	m.remove(change(m, s.tenant.Name, func(nc *infrav1.NestedCluster) { controllerutil.AddFinalizer(nc, keys.RetentionFinalizer) }))
	s.inTenant.create(s.pod("later"), &corev1.Service{ObjectMeta: s.inTenant.named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	await[*corev1.Pod](s.inSuper, "later")
	standing()

	s.Expect(s.tenant.end(s.ctx)).To(Succeed())
	s.Eventually(s.tenant.ready).Should(notReady(infrav1.DeletingReason, "record"))
	standing()

	change(m, s.tenant.Name, func(nc *infrav1.NestedCluster) {
		controllerutil.RemoveFinalizer(nc, keys.RetentionFinalizer)
		nc.Annotations[keys.RetainVolumes] = "true"
	})
	await[*corev1.Namespace](s.inSuper, s.inSuper.namespace, HaveField("DeletionTimestamp", Not(BeNil())))
	s.Expect(get[*corev1.PersistentVolume](s.inSuper, disk.Name)()).To(And(
		HaveField("Spec.PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimRetain),
		HaveField("Labels", And(HaveKeyWithValue(keys.RetainedFor, s.tenant.ID), HaveKeyWithValue(keys.RetainedIn, m.namespace))),
	))
}

func TestAnIDThatIsRefusedDestroysNothing(t *testing.T) {
	t.Parallel()
	m := management(t)
	theirs := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "left-behind", Labels: map[string]string{keys.Tenant: "of-another-namespace"}}}
	m.create(theirs)
	thief := bareTenant(m, "thief", "of-another-namespace", infrav1.DefaultProfile)
	await[*infrav1.NestedCluster](m, thief.Name, HaveField("Finalizers", ContainElement(keys.SyncerFinalizer)))
	m.g.Expect(decideID(m.ctx, thief.nestedCluster(), infrav1.TenantIDRefused)).To(Succeed())
	m.remove(thief.nestedCluster())
	m.g.Eventually(absent[*infrav1.NestedCluster](m, thief.Name)).Should(BeTrue())
	m.g.Expect(get[*corev1.Namespace](m, theirs.Name)()).To(HaveField("DeletionTimestamp", BeNil()))
}

// The first release retained volumes with no word of whose namespace they were.
func TestARetainedVolumeGoesOnlyToItsNamespace(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	disk := diskOnNode(corev1.PersistentVolumeReclaimRetain)
	disk.Labels = map[string]string{keys.RetainedFor: hardened.ID}
	disk.Annotations = map[string]string{keys.Namespace: s.inTenant.namespace, keys.Name: "data", keys.ReclaimPolicy: "Delete"}
	disk.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: s.inSuper.namespace, Name: "data", UID: "gone"}
	s.inSuper.create(disk)
	claim := s.claim("data")
	claim.Spec.VolumeName = disk.Name
	s.inTenant.create(claim)
	s.Eventually(s.warnings("data")).Should(ContainElement(ContainSubstring(keys.RetainedIn + "=default")))
	s.Expect(absent[volumeClaim](s.inSuper, "data")()).To(BeTrue())

	change(s.inSuper, disk.Name, func(v *corev1.PersistentVolume) { v.Labels[keys.RetainedIn] = metav1.NamespaceDefault })
	await[volumeClaim](s.inSuper, "data", HaveField("Spec.VolumeName", disk.Name))
	await[*corev1.PersistentVolume](s.inSuper, disk.Name, HaveField("Spec.ClaimRef.UID", BeEmpty()))
}
