package access

import (
	"testing"

	. "github.com/onsi/gomega"
)

const (
	shareRef = "infrastructureRef: {apiGroup: " + infrastructure + ", kind: NestedCluster, name: "
	planeRef = "controlPlaneRef: {apiGroup: " + controlPlane + ", kind: NestedControlPlane, name: "
	// templates are those of a ClusterClass that makes tenants.
	templates = "infrastructure: {templateRef: {apiVersion: " + infrastructure + "/v1alpha1, kind: NestedClusterTemplate, name: a}}, " +
		"controlPlane: {templateRef: {apiVersion: " + controlPlane + "/v1alpha1, kind: NestedControlPlaneTemplate, name: a}}, "
)

func topology(fields string) string {
	return "spec: {topology: {" + version + "classRef: {name: nested}, " + fields + "}}"
}

func ownedBy(cluster string) string {
	return "ownerReferences: [{apiVersion: " + core + "/v1beta2, kind: Cluster, name: " + cluster + ", uid: " + cluster + "}]"
}

// clusterAPI has what Cluster API's own role gives, and the role that aggregates to it.
func (u *user) clusterAPI() *user {
	capi := u.as("capi-of-"+u.namespace).grant(right{"*", controlPlane, "nestedcontrolplanes", ""}, right{"*", infrastructure, "nestedclusters", ""})
	capi.bind("", "nested-system-cluster-api")
	return capi
}

func TestAClustersVariablesNeedTheirRights(t *testing.T) {
	for _, c := range []struct {
		fields, message string
		needs           right
	}{
		{"variables: [{name: profile, value: trusted}]", `use the TenantProfile "trusted"`, useTrusted},
		{"controlPlane: {variables: {overrides: [{name: profile, value: trusted}]}}", `TenantProfile "trusted"`, useTrusted},
		{"variables: [{name: expose, value: {ingress: {host: a}}}]", "create Ingresses", createIngress},
		{"variables: [{name: expose, value: {loadBalancer: {annotations: {a: b}}}}]", "create Services", createServices},
		{"controlPlane: {variables: {overrides: [{name: expose, value: {gateway: {name: a}}}]}}", "create TLSRoutes", createRoutes},
	} {
		t.Run(c.message, func(t *testing.T) {
			u := newUser(t, ownerRole)
			u.Expect(u.tryCreate(object("Cluster", topology(c.fields)))).To(beDenied(c.message))
			u.Expect(u.create(object("Cluster", topology("variables: [{name: profile, value: default}, {name: expose, value: {loadBalancer: {}}}]")))).To(Succeed())
			u.Expect(u.tryPatch("Cluster", topology(c.fields))).To(beDenied(c.message))

			u.Expect(provider.Admin.Patch(u.ctx, u.own(object("Cluster", "")), u.merge(topology(c.fields)))).To(Succeed())
			u.Expect(u.tryPatch("Cluster", "spec: {topology: {version: v1.35.0}}")).To(Succeed())
			u.Expect(u.grant(c.needs).tryCreate(object("Cluster", "metadata: {name: own}, "+topology(c.fields)))).To(Succeed())
		})
	}
}

func TestAClusterWithWorkersIsAnotherProviders(t *testing.T) {
	for fields, message := range map[string]string{
		"classRef: {name: a}, variables: [{name: profile, value: production}]":     "use the TenantProfile",
		"classRef: {name: a}, variables: [{name: expose, value: {ingress: true}}]": "create Ingresses",
		"classRef: {name: a, namespace: default}":                                  "use that ClusterClass",
	} {
		for _, kind := range []string{"machineDeployments", "machinePools"} {
			u := newUser(t, ownerRole)
			spec := "topology: {" + version + fields + ", workers: {" + kind + ": [{name: a, class: a}]}}"
			u.Expect(u.tryCreate(object("Cluster", "spec: {"+spec+", "+shareRef+"demo}}"))).To(beDenied(message))
			u.Expect(u.create(object("Cluster", "spec: {"+spec+"}"))).To(Succeed())
			u.Expect(u.tryPatch("Cluster", "spec: {topology: {workers: null}}")).To(beDenied(message), "it could become a tenant")

			const other = "{apiGroup: " + infrastructure + ", kind: Other, name: a}"
			u.Expect(u.tryPatch("Cluster", "spec: {infrastructureRef: "+other+", controlPlaneRef: "+other+"}")).To(Succeed())
		}
	}
}

func TestAClassWithOurTemplatesHasNoMachines(t *testing.T) {
	const (
		ours  = "{templateRef: {apiVersion: " + infrastructure + "/v1alpha1, kind: NestedClusterTemplate, name: a}}"
		other = "{templateRef: {apiVersion: a/v1, kind: OtherTemplate, name: a}}"
	)
	workers := func(kind, bootstrap, machine string) string {
		return "workers: {" + kind + ": [{class: a, bootstrap: " + bootstrap + ", infrastructure: " + machine + "}]}"
	}
	const others = "infrastructure: " + other + ", controlPlane: " + other + ", "
	for _, fields := range []string{
		templates + workers("machineDeployments", other, other),
		others + workers("machineDeployments", ours, other),
		others + workers("machinePools", other, ours),
		"infrastructure: " + other + ", controlPlane: {templateRef: {apiVersion: a/v1, kind: OtherTemplate, name: a}, machineInfrastructure: " + ours + "}",
	} {
		u := newUser(t, ownerRole).grant(writeTemplates...)
		class := object("ClusterClass", "metadata: {annotations: {nested.cluster.x-k8s.io/delegate-patches: 'true'}}, spec: {"+fields+"}")
		u.Expect(u.tryCreate(class)).To(beDenied("has no machines"), fields)
		u.Expect(u.admin().create(class)).To(Succeed(), fields)
		u.Expect(u.tryPatch("ClusterClass", "metadata: {labels: {team: a}}")).To(Succeed(), fields)
	}
	u := newUser(t).grant(writeTemplates...)
	u.Expect(u.tryCreate(object("ClusterClass", "spec: {"+others+workers("machineDeployments", other, other)+"}"))).To(Succeed())
}

func TestClusterAPIWritesWhatAClassMakes(t *testing.T) {
	capi := newUser(t).clusterAPI()
	capi.Expect(capi.create(object("NestedCluster", "metadata: {"+ownedBy("demo")+"}, spec: {profile: trusted}"))).To(Succeed())
	capi.Expect(capi.create(object("NestedControlPlane", "spec: {"+version+"scheduler: {"+privileged+"}}"))).To(Succeed())
	capi.Expect(capi.tryPatch("NestedControlPlane", "metadata: {"+ownedBy("demo")+"}, spec: {lifetime: {ttlSeconds: 60}}")).To(Succeed())
	capi.Expect(capi.tryPatch("NestedCluster", "metadata: {"+ownedBy("other")+"}")).To(beDenied(`belongs to the Cluster "demo"`))
}

func TestAClusterCannotTakeAnothersObjects(t *testing.T) {
	u := newUser(t).grant(right{"create", core, "clusters", ""})
	own := object("Cluster", "spec: {"+shareRef+"demo}, "+planeRef+"demo}}")
	u.Expect(u.tryCreate(own)).To(beDenied("right to create it"))
	u.grant(right{"create", infrastructure, "nestedclusters", ""}, right{"create", controlPlane, "nestedcontrolplanes", ""})
	u.Expect(u.tryCreate(own)).To(Succeed())
	u.Expect(u.tryCreate(object("Cluster", "spec: {"+shareRef+"theirs}}"))).To(beDenied("delete it"))
	u.Expect(u.tryCreate(object("Cluster", "spec: {"+planeRef+"theirs}}"))).To(beDenied("delete it"))
	u.Expect(u.grant(right{"delete", controlPlane, "nestedcontrolplanes", "theirs"}).tryCreate(object("Cluster", "spec: {"+planeRef+"theirs}}"))).To(Succeed())

	for _, ref := range []string{
		"controlPlaneRef: {apiGroup: " + infrastructure + ", kind: NestedCluster",
		"infrastructureRef: {apiGroup: " + controlPlane + ", kind: NestedBackup",
		"infrastructureRef: {apiGroup: " + infrastructure + ", kind: DeletedTenantRecord",
	} {
		u.Expect(u.tryCreate(object("Cluster", "spec: {"+ref+", name: theirs}}"))).To(beDenied("can name only"), ref)
	}
	u.Expect(u.tryCreate(object("Cluster", "spec: {infrastructureRef: {apiGroup: "+infrastructure+", kind: OtherCluster, name: a}}"))).To(Succeed())

	// The manager would delete that Cluster.
	expiring := object("NestedControlPlane", "metadata: {"+ownedBy("theirs")+"}, spec: {"+version+"lifetime: {ttlSeconds: 1}}")
	u.Expect(u.tryCreate(expiring)).To(beDenied(`delete the Cluster "theirs"`))

	foreign := object("Cluster", "spec: {topology: {"+version+"classRef: {name: trusted, namespace: default}}}")
	u.Expect(u.tryCreate(foreign)).To(beDenied("use that ClusterClass"))
	u.Expect(u.grantIn("default", right{"use", core, "clusterclasses", "trusted"}).tryCreate(foreign)).To(Succeed())
}

func TestAClassPassesOnlyCheckedVariables(t *testing.T) {
	patch := func(kind, path, source string) string {
		return "patches: [{name: p, definitions: [{selector: {apiVersion: a/v1, kind: " + kind + ", matchResources: {controlPlane: true}}, " +
			"jsonPatches: [{op: add, path: " + path + ", " + source + "}]}]}]"
	}
	const delegated = "metadata: {annotations: {nested.cluster.x-k8s.io/delegate-patches: 'true'}}, "
	for name, fields := range map[string]string{
		"another variable": patch("NestedClusterTemplate", "/spec/template/spec/profile", "valueFrom: {variable: level}"),
		"a Go template":    patch("NestedClusterTemplate", "/spec/template/spec/profile", "valueFrom: {template: trusted}"),
		"a value":          patch("NestedClusterTemplate", "/spec/template/spec/profile", "value: trusted"),
		"a pod's patch":    patch("NestedControlPlaneTemplate", "/spec/template/spec/etcd/patch", "valueFrom: {variable: profile}"),
		"the whole spec":   patch("NestedControlPlaneTemplate", "/spec/template/spec", "valueFrom: {variable: expose}"),
		"an extension":     "patches: [{name: p, external: {generatePatchesExtension: a}}]",
	} {
		t.Run(name, func(t *testing.T) {
			u, spec := newUser(t, ownerRole).grant(writeTemplates...), "spec: {"+templates+fields+"}"
			u.Expect(u.tryCreate(object("ClusterClass", delegated+spec))).To(beDenied(`the patch "p"`))
			u.Expect(u.admin().tryCreate(object("ClusterClass", spec))).To(beDenied(`the patch "p"`))
			u.Expect(u.admin().create(object("ClusterClass", delegated+spec))).To(Succeed())
			u.Expect(u.tryPatch("ClusterClass", "metadata: {labels: {team: a}}")).To(Succeed())
		})
	}

	u := newUser(t).grant(writeTemplates...)
	variable := func(name, schema string) string {
		return "variables: [{name: " + name + ", required: false, schema: {openAPIV3Schema: {" + schema + "}}}]"
	}
	u.Expect(u.tryCreate(object("ClusterClass", "spec: {"+templates+variable("profile", "type: string, default: trusted")+"}"))).To(beDenied("use that TenantProfile"))
	u.Expect(u.tryCreate(object("ClusterClass", "spec: {"+templates+variable("expose", "type: object, default: {ingress: {}}")+"}"))).To(beDenied("variable expose"))
	u.Expect(u.create(object("ClusterClass", "spec: {"+templates+"}"))).To(Succeed())
	u.Expect(u.tryPatch("ClusterClass", "spec: {controlPlane: {naming: {template: theirs}}}")).To(beDenied("delete Clusters"))
	u.Expect(u.tryPatch("ClusterClass", "spec: {"+patch("NestedControlPlaneTemplate", "/spec/template/spec/lifetime", "value: {ttlSeconds: 1}")+"}")).To(beDenied("delete Clusters"))

	const other = "{templateRef: {apiVersion: a/v1, kind: OtherTemplate, name: a}}"
	u.Expect(u.tryCreate(object("ClusterClass", "metadata: {name: other}, spec: {infrastructure: "+other+", controlPlane: "+other+", "+
		"patches: [{name: p, external: {generatePatchesExtension: a}}]}"))).To(Succeed(), "another provider's class")
}
