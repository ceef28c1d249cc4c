package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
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

func TestATeardownBeginsWithTheControlPlanesAndStopsTheDNSLast(t *testing.T) {
	t.Parallel()
	m, s := management(t), newSpace(t, keepingTenant(t))
	system := side{super.Admin, s.WithT, s.ctx, s.tenant.Namespace(metav1.NamespaceSystem)}
	web := s.pod("web")
	web.Spec.TerminationGracePeriodSeconds = new(int64(77))
	copied := s.run(web, "192.0.2.10")
	labelled := func(at side, name string) *corev1.Pod {
		pod := s.pod(name)
		pod.Namespace, pod.Labels = at.namespace, map[string]string{keys.Tenant: s.tenant.ID}
		pod.Spec.NodeName, pod.Spec.ServiceAccountName, pod.Spec.SecurityContext = "node-1", mapping.Own("dns"), copied.Spec.SecurityContext
		at.create(pod)
		return pod
	}
	dns, foreign := labelled(system, "dns"), labelled(m, "of-"+s.tenant.Name)

	// Cluster API holds the Cluster, as for a lifecycle hook.
	m.remove(change(m, s.tenant.Name, func(c *clusterv1.Cluster) { controllerutil.AddFinalizer(c, clusterv1.ClusterFinalizer) }))
	s.Eventually(s.tenant.ready).Should(notReady(infrav1.DeletingReason, "The Cluster is being deleted"))
	s.Expect(get[*corev1.Namespace](m, s.inSuper.namespace)()).To(HaveField("DeletionTimestamp", BeNil()))

	change(m, s.tenant.Name, func(nc *infrav1.NestedCluster) {
		metav1.SetMetaDataAnnotation(&nc.ObjectMeta, keys.TearingDown, "true")
	})
	await[*corev1.Pod](s.inSuper, "web", HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(77))))
	change(m, s.inSuper.namespace, func(n *corev1.Namespace) {
		n.Status.Conditions = []corev1.NamespaceCondition{{Type: corev1.NamespaceContentRemaining, Status: corev1.ConditionTrue}}
	}, "status")
	s.Consistently(get[*corev1.Pod](system, dns.Name)).ShouldNot(podTerminating())
	s.Expect(get[*corev1.Namespace](m, s.inSuper.namespace)()).To(HaveField("Annotations", Not(HaveKey(keys.PodsGone))))

	s.inSuper.remove(copied, client.GracePeriodSeconds(0))
	await[*corev1.Pod](system, dns.Name, HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(1))))
	await[*corev1.Namespace](m, s.inSuper.namespace, HaveField("Annotations", HaveKey(keys.PodsGone)))
	s.Expect(get[*corev1.Pod](m, foreign.Name)()).NotTo(podTerminating())

	var namespaces corev1.NamespaceList
	s.Expect(m.List(s.ctx, &namespaces, client.MatchingLabels{keys.Tenant: s.tenant.ID})).To(Succeed())
	for _, namespace := range namespaces.Items {
		change(m, namespace.Name, func(n *corev1.Namespace) { n.Spec.Finalizers = nil }, "finalize")
	}
	s.Eventually(s.tenant.ready).Should(notReady(infrav1.DeletingReason, "control plane"))
	s.Expect(get[*infrav1.NestedCluster](m, s.tenant.Name)()).To(HaveField("Finalizers", ContainElement(keys.SyncerFinalizer)))
	m.remove(s.tenant.nestedCluster())
	s.Eventually(absent[*infrav1.NestedCluster](m, s.tenant.Name)).Should(BeTrue())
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
