package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

// management is the super namespace that holds the tests' Clusters.
func management(t *testing.T) side {
	return side{super.Admin, NewWithT(t), t.Context(), metav1.NamespaceDefault}
}

func notReady(reason, text string) OmegaMatcher {
	return And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text)))
}

// bareTenant is a NestedCluster with no Cluster or control plane.
func bareTenant(m side, name, id, profile string) *tenant {
	bare := &tenant{Tenant: mapping.Tenant{Name: name, ID: id}}
	nc := bare.nestedCluster()
	nc.Spec.TenantID, nc.Spec.Profile = id, profile
	m.create(nc)
	return bare
}

func TestAProfileMustExistAndAllowTheNamespace(t *testing.T) {
	t.Parallel()
	m := management(t)
	bare := bareTenant(m, "picky", "picky-id", "picky")
	m.g.Eventually(bare.ready).Should(notReady(infrav1.ProfileNotFoundReason, `spec.profile: there is no TenantProfile "picky"`))

	m.create(&infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: "picky"}, Spec: infrav1.TenantProfileSpec{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"picked": "yes"}},
	}})
	m.g.Eventually(bare.ready).Should(notReady(infrav1.ProfileNotAllowedReason, "spec.profile"))

	change(m, m.namespace, func(namespace *corev1.Namespace) { namespace.Labels["picked"] = "yes" })
	m.g.Eventually(bare.ready).Should(notReady(infrav1.WaitingForClusterReason, "spec.infrastructureRef"))
}

func TestATenantIDIsKeptAndCannotBeBorrowed(t *testing.T) {
	t.Parallel()
	m, s := management(t), newSpace(t, hardened)
	for _, patch := range []string{`{"spec":{"tenantID":"another-id"}}`, `{"spec":{"tenantID":null}}`} {
		s.Expect(m.Patch(s.ctx, hardened.nestedCluster(), client.RawPatch("application/merge-patch+json", []byte(patch)))).
			To(MatchError(ContainSubstring("spec.tenantID")))
	}

	// Creation times have whole seconds, and the borrower must be the younger.
	owner := await[*infrav1.NestedCluster](m, hardened.Name)
	s.Eventually(func() int64 { return metav1.Now().Unix() }).Should(BeNumerically(">", owner.CreationTimestamp.Unix()))
	borrower := bareTenant(m, "borrower", hardened.ID, infrav1.TrustedProfile)
	s.Eventually(borrower.ready).Should(notReady(infrav1.DuplicateTenantIDReason, "spec.tenantID"))

	m.remove(borrower.nestedCluster())
	s.Eventually(absent[*infrav1.NestedCluster](m, "borrower")).Should(BeTrue())
	s.Expect(get[*corev1.Namespace](s.inSuper, s.inSuper.namespace)()).To(HaveField("DeletionTimestamp", BeNil()))
	s.inTenant.create(s.pod("still-served"))
	await[*corev1.Pod](s.inSuper, "still-served")
}

func TestATenantIsPausedMisconfiguredAndRemoved(t *testing.T) {
	t.Parallel()
	m, own := management(t), ownTenant(t, infrav1.TenantProfileSpec{})
	s := newSpace(t, own)
	doomed := s.pod("doomed")
	s.inTenant.create(doomed)
	await[*corev1.Pod](s.inSuper, "doomed")

	pause := func(paused bool) { change(m, own.Name, func(c *clusterv1.Cluster) { c.Spec.Paused = &paused }) }
	pause(true)
	s.Eventually(own.ready).Should(notReady(clusterv1.PausedReason, "paused"))
	s.inTenant.remove(doomed)
	s.Consistently(absent[*corev1.Pod](s.inSuper, "doomed")).Should(BeFalse())
	pause(false)
	s.Eventually(absent[*corev1.Pod](s.inSuper, "doomed")).Should(BeTrue())
	s.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))

	// A file that a kubeconfig names would be the syncer's own.
	change(m, own.Name+"-kubeconfig", func(secret *corev1.Secret) {
		secret.Data["value"] = []byte(`{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {certificate-authority-data: eA==}}], users: [{name: u, user: {tokenFile: /no/such/token}}]}`)
	})
	s.Eventually(own.ready).Should(notReady(infrav1.InvalidKubeconfigReason, "must embed"))

	// Teardown needs no tenant.
	s.Expect(own.end(s.ctx)).To(Succeed())
	s.Eventually(own.ready).Should(notReady(infrav1.DeletingReason, "super namespaces"))
	var namespaces corev1.NamespaceList
	s.Expect(m.List(s.ctx, &namespaces, client.MatchingLabels{keys.Tenant: own.ID})).To(Succeed())
	s.Expect(namespaces.Items).To(HaveEach(HaveField("DeletionTimestamp", Not(BeNil()))))
	for _, namespace := range namespaces.Items {
		change(m, namespace.Name, func(n *corev1.Namespace) { n.Spec.Finalizers = nil }, "finalize")
	}
	s.Eventually(absent[*infrav1.NestedCluster](m, own.Name)).Should(BeTrue())
}

func TestAReplacedClusterDeletesNothingUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	m, own := management(t), ownTenant(t, infrav1.TenantProfileSpec{})
	s := newSpace(t, own)

	empty, err := apiserver.Start()
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		running.route(own.address, "")
		s.Expect(empty.Stop()).To(Succeed())
	})
	kubeconfig, host, err := kubeconfigOf(empty)
	s.Expect(err).NotTo(HaveOccurred())
	running.route(own.address, host)
	change(m, own.Name+"-kubeconfig", func(secret *corev1.Secret) { secret.Data["value"] = kubeconfig })
	s.Eventually(own.ready).Should(notReady(infrav1.ReplacedReason, keys.Identity))
	s.Consistently(get[*corev1.Namespace](s.inSuper, s.inSuper.namespace)).Should(HaveField("DeletionTimestamp", BeNil()))

	change(m, own.Name, func(nc *infrav1.NestedCluster) { delete(nc.Annotations, keys.Identity) })
	await[*corev1.Namespace](s.inSuper, s.inSuper.namespace, HaveField("DeletionTimestamp", Not(BeNil())))
}

func TestAServiceWaitsForTheOldSuperNamespace(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.inSuper.remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.inSuper.namespace}})
	service := &corev1.Service{ObjectMeta: s.inTenant.named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	created := make(chan error, 1)
	go func() { created <- s.inTenant.Create(s.ctx, service) }()
	s.inTenant.create(s.pod("web"))
	s.Consistently(created).ShouldNot(Receive())

	change(s.inSuper, s.inSuper.namespace, func(n *corev1.Namespace) { n.Spec.Finalizers = nil }, "finalize")
	s.Eventually(created).Should(Receive(Succeed()))
	await[*corev1.Service](s.inSuper, "web", HaveField("Spec.ClusterIP", service.Spec.ClusterIP))
	await[*corev1.Pod](s.inSuper, "web")
}
