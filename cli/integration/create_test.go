package integration_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

var demoObjects = []string{"Cluster/demo", "NestedCluster/demo", "NestedControlPlane/demo"}

func TestCreate(t *testing.T) {
	u := newUser(t)
	out := u.prints("create", "demo", "--profile", "trusted", "--version", "v1.33.2", "--scheduler")
	u.Expect(out).To(HaveSuffix("\ncluster.cluster.x-k8s.io/demo created\n"))

	cluster, nestedCluster, controlPlane := &clusterv1.Cluster{}, &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}
	for _, p := range []part{cluster, nestedCluster, controlPlane} {
		u.read("demo", p)
	}
	u.Expect(cluster.Spec.InfrastructureRef).To(Equal(clusterv1.ContractVersionedObjectReference{
		APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "NestedCluster", Name: "demo",
	}))
	u.Expect(cluster.Spec.ControlPlaneRef).To(Equal(clusterv1.ContractVersionedObjectReference{
		APIGroup: "controlplane.cluster.x-k8s.io", Kind: "NestedControlPlane", Name: "demo",
	}))
	u.Expect(nestedCluster.Spec.Profile).To(Equal("trusted"))
	u.Expect(controlPlane.Spec.Version).To(Equal("v1.33.2"))
	u.Expect(controlPlane.Spec.Scheduler).NotTo(BeNil())

	u.Expect(u.fails("create", "demo")).To(HavePrefix(`Error from server (AlreadyExists): tenant "demo" already exists`))
}

func TestARefusalNamesTheFieldAndLeavesNothing(t *testing.T) {
	u := newUser(t)
	u.Expect(super.Create(u.ctx, &infrav1.TenantProfile{
		ObjectMeta: metav1.ObjectMeta{Name: u.namespace},
		Spec:       infrav1.TenantProfileSpec{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "core"}}},
	})).To(Succeed())
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"demo", "--version", "banana"}, "spec.version"},
		{[]string{"demo", "--version", "1.34.3"}, "spec.version"},
		{[]string{"demo", "--version", ""}, "spec.version"},
		{[]string{"demo", "--version", "v1.20.0"}, "spec.version"},
		{[]string{"demo", "--version", "v1.20.0", "--dry-run=server"}, "spec.version"},
		{[]string{"demo", "--version", "latest", "--dry-run"}, "spec.version"},
		{[]string{"Demo_1"}, "metadata.name"},
		{[]string{""}, "metadata.name"},
		{[]string{strings.Repeat("a", 64)}, "metadata.name"},
		{[]string{"demo", "--profile", "Not Valid"}, "spec.profile"},
		{[]string{"demo", "--profile", "absent"}, `spec.profile: Invalid value: "absent": there is no such TenantProfile`},
		{[]string{"demo", "--profile", u.namespace}, "spec.profile: Forbidden"},
		{[]string{"demo", "-n", "absent"}, `namespaces "absent" not found`},
		{[]string{"demo", "--dry-run=maybe"}, "--dry-run"},
		{[]string{"demo", "-o", "xml"}, "output format"},
		{[]string{"demo", "--wait", "--timeout", "0"}, "--timeout"},
		{[]string{"demo", "--colour"}, "kubectl nested create --help"},
		{nil, "exactly one NAME"},
	} {
		u.Expect(u.fails(append([]string{"create"}, test.args...)...)).To(ContainSubstring(test.want), "%q", test.args)
		u.Expect(u.objects()).To(BeEmpty(), "%q", test.args)
	}

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.namespace, Labels: map[string]string{"team": "core"}}}
	u.Expect(super.Update(u.ctx, namespace)).To(Succeed())
	u.succeeds("create", "demo", "--profile", u.namespace)
}

func TestADryRunPrintsManifestsAndMakesNothing(t *testing.T) {
	u := newUser(t)
	manifests := u.prints("create", "demo", "--dry-run=server", "-o", "yaml")
	u.Expect(u.objects()).To(BeEmpty())

	u.Expect(os.WriteFile(u.kubeconfig, nil, 0o600)).To(Succeed())
	u.Expect(u.prints("create", "demo", "-n", u.namespace, "--dry-run", "-o", "yaml")).To(Equal(manifests))
	for document := range strings.SplitSeq(manifests, "---\n") {
		obj := &unstructured.Unstructured{}
		u.Expect(yaml.Unmarshal([]byte(document), obj)).To(Succeed())
		u.Expect(super.Create(u.ctx, obj, client.FieldValidation(metav1.FieldValidationStrict))).To(Succeed())
	}
	u.Expect(u.objects()).To(ConsistOf(demoObjects))
}

func TestAnInterruptedCreateGoesOn(t *testing.T) {
	u := newUser(t)
	u.Expect(super.Create(u.ctx, &infrav1.NestedCluster{ObjectMeta: u.meta("demo")})).To(Succeed())
	u.Expect(u.fails("create", "demo", "--profile", "trusted")).To(ContainSubstring("has spec.profile default"))
	u.Expect(u.objects()).To(HaveLen(1))
	u.succeeds("create", "demo")
	u.Expect(u.objects()).To(ConsistOf(demoObjects))
}

func TestAnotherClustersObjectIsLeftAlone(t *testing.T) {
	u := newUser(t)
	nestedCluster := &infrav1.NestedCluster{ObjectMeta: u.meta("demo")}
	nestedCluster.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "other", UID: "1"}}
	u.Expect(super.Create(u.ctx, nestedCluster)).To(Succeed())
	u.Expect(u.fails("create", "demo")).To(ContainSubstring(`NestedCluster demo belongs to the Cluster "other"`))
	u.Expect(u.fails("delete", "demo")).To(ContainSubstring("NotFound"))
	u.Expect(u.objects()).To(ConsistOf("NestedCluster/demo"))
}

func TestCreateWithRightsInOneNamespace(t *testing.T) {
	u := newUser(t)
	role := &rbacv1.Role{ObjectMeta: u.meta("tenants"), Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"*"}, Resources: []string{"nestedclusters", "nestedcontrolplanes"}, Verbs: []string{"create"},
	}}}
	u.Expect(super.Create(u.ctx, role)).To(Succeed())
	u.Expect(super.Create(u.ctx, &rbacv1.RoleBinding{
		ObjectMeta: u.meta("tenants"),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "tenants"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "developer"}},
	})).To(Succeed())
	u.Eventually(func() string { return u.fails("create", "demo", "--as", "developer") }).Should(ContainSubstring(`cannot create resource "clusters"`))
	u.Expect(u.objects()).To(BeEmpty())

	role.Rules[0].Resources = append(role.Rules[0].Resources, "clusters")
	u.Expect(super.Update(u.ctx, role)).To(Succeed())
	u.Eventually(func() int { return <-u.start("create", "demo", "--as", "developer", "--dry-run=server").exit }).Should(BeZero())
	_, warning := u.succeeds("create", "demo", "--as", "developer")
	u.Expect(warning).To(HavePrefix(`Warning: profile "default" was not checked`))
	u.Expect(u.objects()).To(ConsistOf(demoObjects))
}

func TestAClusterWithoutTheProvider(t *testing.T) {
	u := newUser(t)
	bare, err := apiserver.Start()
	u.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { u.Expect(bare.Stop()).To(Succeed()) })
	u.connectTo(bare.Config)
	for _, args := range [][]string{{"create", "demo"}, {"list"}, {"kubeconfig", "demo"}, {"delete", "demo"}} {
		u.Expect(u.fails(args...)).To(ContainSubstring("the provider is not installed"), "%q", args)
	}
}
