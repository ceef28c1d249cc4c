package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// customType is the apiVersion and kind of objects that the tests have no Go type for.
type customType struct{ apiVersion, kind string }

var (
	customCRD           = customType{"apiextensions.k8s.io/v1", "CustomResourceDefinition"}
	customRoute         = customType{"gateway.networking.k8s.io/v1", "HTTPRoute"}
	customGateway       = customType{"gateway.networking.k8s.io/v1", "Gateway"}
	customSnapshot      = customType{"snapshot.storage.k8s.io/v1", "VolumeSnapshot"}
	customSnapshotClass = customType{"snapshot.storage.k8s.io/v1", "VolumeSnapshotClass"}
	customCertificate   = customType{"cert-manager.io/v1", "Certificate"}
)

func (c customType) object(s side, name, yaml string) *unstructured.Unstructured {
	s.g.THelper()
	objects, err := capiyaml.ToUnstructured([]byte("apiVersion: " + c.apiVersion + "\nkind: " + c.kind + "\n" + yaml))
	s.g.Expect(err).NotTo(HaveOccurred())
	objects[0].SetNamespace(s.namespace)
	objects[0].SetName(name)
	return &objects[0]
}

// create waits for the kind to be served.
func (c customType) create(s side, name, yaml string) {
	s.g.THelper()
	s.g.Eventually(func() error { return s.Create(s.ctx, c.object(s, name, yaml)) }).Should(Succeed())
}

// field returns a function for Eventually that reads a part of an object as JSON.
func (c customType) field(s side, name string, path ...string) func() (string, error) {
	return func() (string, error) {
		obj := c.object(s, name, "")
		if err := s.Get(s.ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return "", err
		}
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		data, err := json.Marshal(value)
		return string(data), err
	}
}

func (c customType) absent(s side, name string) func() bool {
	return func() bool {
		_, err := c.field(s, name)()
		return err != nil && client.IgnoreNotFound(err) == nil
	}
}

// patch merges YAML into an object, or into its status.
func (c customType) patch(s side, name, yaml string) {
	s.g.THelper()
	obj := c.object(s, name, yaml)
	if obj.Object["status"] != nil {
		s.g.Expect(s.Status().Patch(s.ctx, obj, client.Merge)).To(Succeed())
		return
	}
	s.g.Expect(s.Patch(s.ctx, obj, client.Merge)).To(Succeed())
}

func customRead(g *WithT, path ...string) []unstructured.Unstructured {
	g.THelper()
	data, err := os.ReadFile(filepath.Join(path...))
	g.Expect(err).NotTo(HaveOccurred())
	objects, err := capiyaml.ToUnstructured(data)
	g.Expect(err).NotTo(HaveOccurred())
	return objects
}

// customInstall creates in the super cluster the CRDs of a module that is pinned under hack/parts.
func customInstall(t *testing.T, part, module string, files ...string) {
	t.Helper()
	g := NewWithT(t)
	out, err := exec.Command("go", "mod", "download", "-C", filepath.Join(apiserver.RepoRoot(), "hack/parts", part), "-json", module).Output()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	var downloaded struct{ Dir string }
	g.Expect(json.Unmarshal(out, &downloaded)).To(Succeed())
	for _, file := range files {
		for _, crd := range customRead(g, downloaded.Dir, file) {
			g.Expect(client.IgnoreAlreadyExists(super.Admin.Create(t.Context(), &crd))).To(Succeed())
		}
	}
}

// customApply applies a shipped example as its header says, but to the tenant's own profile. It returns a function that
// binds the example's ClusterRole, as the aggregation controller in effect would.
func customApply(t *testing.T, to *tenant, example string) (grant func()) {
	t.Helper()
	g := NewWithT(t)
	objects := customRead(g, apiserver.RepoRoot(), "examples/custom-kinds", example+".yaml")
	role, profile := &objects[0], &objects[1]
	profile.SetName(to.Name)
	for _, obj := range []*unstructured.Unstructured{role, profile} {
		g.Expect(super.Admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(example))).To(Succeed())
	}
	var aggregate rbacv1.ClusterRole
	g.Expect(super.Admin.Get(t.Context(), client.ObjectKey{Name: "nested-system-syncer-custom-kinds"}, &aggregate)).To(Succeed())
	g.Expect(role.GetLabels()).To(Equal(aggregate.AggregationRule.ClusterRoleSelectors[0].MatchLabels))
	return func() {
		g.Expect(super.Admin.Create(t.Context(), &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role.GetName()},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.GetName()},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: installed.Namespace, Name: "nested-syncer"}},
		})).To(Succeed())
	}
}

// customCondition returns a function for Eventually that gives CustomKindsSynced as "status message", or "".
func customCondition(t *testing.T, of *tenant) func() (string, error) {
	return func() (string, error) {
		nc := of.nestedCluster()
		err := super.Admin.Get(t.Context(), client.ObjectKeyFromObject(nc), nc)
		if c := meta.FindStatusCondition(nc.Status.Conditions, infrav1.CustomKindsSyncedCondition); c != nil {
			return string(c.Status) + " " + c.Message, err
		}
		return "", err
	}
}
