//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
)

const resourceSet = `
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata: {name: addons}
spec:
  clusterSelector: {matchLabels: {addons: all}}
  resources: [{kind: ConfigMap, name: addons}]
`

// The operator is Cluster API core: CRDs, conversion and admission webhooks, and a controller with an in-cluster client.
func TestHelmInstallsUpgradesAndRemovesAnOperator(t *testing.T) {
	t.Parallel()
	_, blue := sharedTenants(t)
	s := namedSpace(t, blue, "capi-system")
	chart := coreChart(t, s)
	helm := func(args ...string) {
		t.Helper()
		_, err := s.command(s.ctx, "", "helm", append(args, "--namespace", s.namespace, "--wait", "--timeout", "5m")...)
		s.Expect(err).NotTo(HaveOccurred())
	}
	// admitted shows that the webhook answers, by what it refuses.
	admitted := func() {
		t.Helper()
		invalid := &clusterv1.Cluster{ObjectMeta: s.named("invalid"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
		s.Eventually(func() error { return s.Create(s.ctx, invalid) }).Should(MatchError(ContainSubstring(`admission webhook "validation.cluster.cluster.x-k8s.io" denied`)))
	}

	helm("install", "core", chart, "--set", "release=one")
	admitted()
	s.Expect(s.command(s.ctx, resourceSet, "kubectl", "apply", "-n", s.namespace, "-f", "-")).To(ContainSubstring("created"))
	s.Eventually(func() (string, error) {
		return s.kubectl(s.ctx, "get", "clusterresourcesets.v1beta1.addons.cluster.x-k8s.io", "addons", "-n", s.namespace,
			"-o", "jsonpath={.apiVersion} {.metadata.finalizers[0]}")
	}).Should(Equal("addons.cluster.x-k8s.io/v1beta1 addons.cluster.x-k8s.io"), "converted by its webhook, and held by its controller")

	helm("upgrade", "core", chart, "--set", "release=two")
	s.Eventually(s.allPods()).Should(ConsistOf(And(HaveField("Annotations", HaveKeyWithValue("release", "two")), haveCondition("Ready", "True"))))
	admitted()

	s.Expect(s.command(s.ctx, resourceSet, "kubectl", "delete", "-n", s.namespace, "-f", "-")).To(ContainSubstring("deleted"))
	helm("uninstall", "core")
	s.Eventually(func() (string, error) {
		return super.kubectl(s.ctx, "get", "pods,services,secrets", "-n", s.copyMeta("").Namespace, "-o", "name")
	}).Should(BeEmpty())
	s.Expect(s.kubectl(s.ctx, "get", "crds", "-o", "name")).NotTo(ContainSubstring("cluster.x-k8s.io"))
}

// coreChart makes a chart of the manifests that clusterctl would install. They come with their webhook's certificate.
func coreChart(t *testing.T, s *space) string {
	t.Helper()
	text, err := super.command(s.ctx, "", "clusterctl", "generate", "provider", "--core", "cluster-api")
	s.Expect(err).NotTo(HaveOccurred())
	all, err := capiyaml.ToUnstructured([]byte(text))
	s.Expect(err).NotTo(HaveOccurred())
	var objects []unstructured.Unstructured
	for _, obj := range all {
		if obj.GetKind() == "Deployment" {
			s.Expect(unstructured.SetNestedField(obj.Object, "RELEASE-NAME", "spec", "template", "metadata", "annotations", "release")).To(Succeed())
		}
		// The tenant's own controller fills in an aggregated role's rules.
		if _, aggregated := obj.Object["aggregationRule"]; aggregated {
			delete(obj.Object, "rules")
		}
		if obj.GetKind() != "Namespace" && obj.GroupVersionKind().Group != "cert-manager.io" {
			objects = append(objects, obj)
		}
	}
	manifests, err := capiyaml.FromUnstructured(objects)
	s.Expect(err).NotTo(HaveOccurred())

	dir := t.TempDir()
	s.Expect(os.Mkdir(filepath.Join(dir, "templates"), 0o755)).To(Succeed())
	for name, content := range map[string]string{
		"Chart.yaml":     "apiVersion: v2\nname: core\nversion: 1.0.0\n",
		"manifests.yaml": string(manifests),
		// The CRDs' descriptions hold braces, so they must not be read as a template.
		"templates/all.yaml": `{{ .Files.Get "manifests.yaml" | replace "RELEASE-NAME" .Values.release }}`,
	} {
		s.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)).To(Succeed())
	}
	return dir
}
