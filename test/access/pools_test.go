package access

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const poolLabel = "labels: {nested.cluster.x-k8s.io/pool: ci}"

var (
	createTenants  = []right{{"create", core, "clusters", ""}, {"create", infrastructure, "nestedclusters", ""}, {"create", controlPlane, "nestedcontrolplanes", ""}}
	deleteClusters = right{"delete", core, "clusters", ""}
)

func poolOf(settings string) string {
	return "spec: {size: 1, template: {spec: {" + version + settings + "}}}"
}

func TestAPoolNeedsTheRightsOfItsTenants(t *testing.T) {
	owner := newUser(t, ownerRole)
	owner.Expect(owner.tryCreate(object("TenantPool", poolOf("profile: trusted")))).To(beDenied(`use the TenantProfile "trusted"`))
	owner.Expect(owner.tryCreate(object("TenantPool", poolOf("scheduler: {"+privileged+"}")))).To(beDenied("spec.scheduler.patch needs"))
	owner.Expect(owner.create(object("TenantPool", poolOf("")))).To(Succeed())
	owner.Expect(owner.tryPatch("TenantPool", poolOf("profile: trusted"))).To(beDenied("trusted"))
	owner.Expect(owner.tryPatch("TenantPool", poolOf("etcd: {external: {secretName: shared}}"))).To(beDenied("externaletcds"))
	owner.Expect(owner.grant(useTrusted, createPods).tryPatch("TenantPool", poolOf("profile: trusted, scheduler: {"+privileged+"}"))).To(Succeed())

	u := owner.as("pool-writer").grant(right{"*", controlPlane, "tenantpools", ""})
	u.Expect(u.tryPatch("TenantPool", "metadata: {labels: {team: a}}")).To(Succeed())
	u.Expect(u.tryPatch("TenantPool", "spec: {size: 9}")).To(beDenied("create Clusters"))
	backdoor := poolOf("oidc: {issuerURL: 'https://login.example.com', clientID: a}")
	u.Expect(u.grant(createTenants...).tryPatch("TenantPool", backdoor)).To(beDenied("delete Clusters"))
	u.Expect(u.grant(deleteClusters).tryPatch("TenantPool", backdoor)).To(Succeed())
}

func TestAClaimNeedsTheRightsOfCreateAndDelete(t *testing.T) {
	writeClaims, claim := []right{{"*", controlPlane, "tenantclaims/status", ""}, {"*", controlPlane, "tenantclaims", ""}}, object("TenantClaim", "spec: {pool: ci}")
	for i := range createTenants {
		u := newUser(t).grant(append(slices.Delete(slices.Clone(createTenants), i, i+1), writeClaims...)...)
		u.Expect(u.tryCreate(claim)).To(beDenied("needs the right to create"), createTenants[i].resource)
	}

	u := newUser(t).grant(slices.Concat(createTenants, writeClaims)...)
	u.Expect(u.tryCreate(object("TenantClaim", "spec: {pool: ci, profile: trusted}"))).To(beDenied(`use the TenantProfile "trusted"`))
	u.Expect(u.tryCreate(object("TenantClaim", "spec: {pool: ci, clusterName: theirs}"))).To(beDenied("delete Clusters"))
	u.Expect(u.create(claim)).To(Succeed())
	u.Expect(u.tryPatch("TenantClaim", "spec: {clusterName: theirs}")).To(beDenied("delete Clusters"))
	u.Expect(u.tryPatch("TenantClaim", "metadata: {"+ownedBy("gone")+"}")).To(MatchError(ContainSubstring("delete Clusters")))
	u.Expect(u.api.Status().Patch(u.ctx, u.own(claim), u.merge("status: {reserved: theirs}"), client.DryRunAll)).To(beDenied("delete Clusters"))
	u.Expect(u.api.Delete(u.ctx, u.own(claim), client.DryRunAll)).To(beDenied("delete Clusters"))

	// Cluster API would delete the claim with the Cluster.
	taker := object("Cluster", "metadata: {name: mine}, spec: {controlPlaneRef: {apiGroup: "+controlPlane+", kind: TenantClaim, name: demo}}")
	u.Expect(u.tryCreate(taker)).To(beDenied("only a NestedControlPlane"))
	u.Eventually(u.tryCreate).WithArguments(object("Cluster", "spec: {paused: true}")).Should(beDenied("a TenantClaim has this name"))
	u.Expect(u.tryCreate(object("Cluster", "metadata: {name: other}, spec: {paused: true}"))).To(Succeed())

	u.Expect(u.grant(deleteClusters).api.Delete(u.ctx, u.own(claim))).To(Succeed())
}

func TestAPoolsLabelsCannotBeForged(t *testing.T) {
	u := newUser(t).grant(append(slices.Clone(createTenants), right{"patch", controlPlane, "nestedcontrolplanes", ""}, right{"delete", core, "clusters", "demo"})...)
	for kind, spec := range map[string]string{"Cluster": "paused: true", "NestedCluster": "", "NestedControlPlane": version} {
		u.Expect(u.tryCreate(object(kind, "metadata: {"+poolLabel+"}, spec: {"+spec+"}"))).To(beDenied("a pool's tenant"), kind)
	}
	unclaimed := "annotations: {nested.cluster.x-k8s.io/unclaimed: " + u.namespace + "/demo}"
	u.Expect(u.create(object("NestedControlPlane", "metadata: {"+unclaimed+"}, spec: {"+version+"}"))).To(Succeed(), "it means nothing without the label")
	u.Expect(u.tryPatch("NestedControlPlane", "metadata: {"+poolLabel+"}")).To(beDenied("a pool's tenant"), "the right to delete one Cluster")
	u.Expect(u.admin().tryPatch("NestedControlPlane", "metadata: {"+poolLabel+"}")).To(beDenied("only a new one"))

	owner := newUser(t, ownerRole)
	member := object("NestedControlPlane", "metadata: {"+poolLabel+", "+unclaimed+"}, spec: {"+version+"}")
	owner.Expect(owner.tryCreate(member)).To(beDenied("only the manager"))
	owner.Expect(owner.as("system:serviceaccount:nested-system:nested-manager").create(member)).To(Succeed())
	operator := owner.as("operator")
	operator.bind(owner.namespace, operatorRole)
	operator.Expect(operator.tryPatch("NestedControlPlane", "metadata: {labels: {nested.cluster.x-k8s.io/claim: mine}}")).To(beDenied("delete"))
	operator.Expect(operator.tryPatch("NestedControlPlane", "metadata: {labels: {team: a}}")).To(Succeed())
}
