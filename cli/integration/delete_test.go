package integration_test

import (
	"testing"

	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestDeleteRemovesWhatClusterAPIDoesNotOwn(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	u.Expect(u.prints("delete", "demo", "--wait")).To(Equal("tenant \"demo\" deleted\n"))
	u.Expect(u.objects()).To(BeEmpty())

	u.Expect(u.fails("delete", "demo")).To(HavePrefix(`Error from server (NotFound): tenant "demo" not found`))
	u.Expect(u.prints("delete", "demo", "--ignore-not-found", "--wait")).To(BeEmpty())
}

func TestDeleteRemovesWhatAnInterruptedCreateLeft(t *testing.T) {
	u := newUser(t)
	u.Expect(super.Create(u.ctx, &infrav1.NestedCluster{ObjectMeta: u.meta("demo")})).To(Succeed())
	u.succeeds("delete", "demo")
	u.Expect(u.objects()).To(BeEmpty())
}

func TestDeleteLeavesTheOrderToClusterAPIAndWaitsForEveryPart(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	cluster, nestedCluster, controlPlane := &clusterv1.Cluster{}, &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}
	u.read("demo", cluster)
	for _, p := range []part{nestedCluster, controlPlane} {
		u.read("demo", p)
		p.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "demo", UID: cluster.UID}})
		p.SetFinalizers([]string{"example.com/hold"})
		u.Expect(super.Update(u.ctx, p)).To(Succeed())
	}

	c := u.start("delete", "demo", "--wait")
	u.Eventually(c.errOut).Should(Say(" Cluster: gone"))
	for _, p := range []part{controlPlane, nestedCluster} {
		u.read("demo", p)
		u.Expect(p.GetDeletionTimestamp()).To(BeNil())
		u.Expect(super.Delete(u.ctx, p)).To(Succeed())
		u.Eventually(c.errOut).Should(Say("held by example.com/hold"))
		u.setConditions(p, isFalse("Ready", "Deleting", "one volume is left"))
		u.Eventually(c.errOut).Should(Say("one volume is left"))
		u.Expect(u.fails("create", "demo")).To(ContainSubstring("is still being deleted"))
		u.Expect(c.exit).NotTo(Receive())
		p.SetFinalizers(nil)
		u.Expect(super.Update(u.ctx, p)).To(Succeed())
	}
	u.Eventually(c.exit).Should(Receive(BeZero()))
}

func TestAClusterOfMachinesIsNoTenant(t *testing.T) {
	u := newUser(t)
	u.Expect(super.Create(u.ctx, &clusterv1.Cluster{ObjectMeta: u.meta("real"), Spec: clusterv1.ClusterSpec{
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "MetalCluster", Name: "real"},
	}})).To(Succeed())
	u.Expect(u.fails("delete", "real", "--ignore-not-found")).To(ContainSubstring("is not a tenant"))
	u.Expect(u.fails("create", "real")).To(ContainSubstring("is not a tenant"))
	u.Expect(u.prints("list")).To(BeEmpty())
	u.Expect(u.objects()).To(ConsistOf("Cluster/real"))
}
