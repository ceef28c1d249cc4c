//go:build e2e

// Package chart checks what the Helm chart renders. It needs helm on PATH.
package chart

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/distribution"
)

var options = distribution.Options{Root: "../..", Registry: "localhost:5000/team", Version: "v0.1.7"}

// objects are by KIND/NAME.
type objects map[string]unstructured.Unstructured

func parse(g Gomega, text []byte) objects {
	list, err := capiyaml.ToUnstructured(text)
	g.Expect(err).NotTo(HaveOccurred())
	all := objects{}
	for _, obj := range list {
		all[obj.GetKind()+"/"+obj.GetName()] = obj
	}
	return all
}

func template(t *testing.T, namespace, values string) ([]byte, error) {
	chart := filepath.Join(t.TempDir(), "nested")
	NewWithT(t).Expect(distribution.WriteChart(chart, options)).To(Succeed())
	helm := exec.Command("helm", "template", "any-name", chart, "--kube-version=1.34.3", "--namespace="+namespace, "--values=-")
	var complaint strings.Builder
	helm.Stdin, helm.Stderr = strings.NewReader(values), &complaint
	out, err := helm.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &complaint)
	}
	return out, nil
}

func TestTheDefaultsAreWhatClusterctlInstalls(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(distribution.WriteRepository(dir, options)).To(Succeed())
	components, err := os.ReadFile(filepath.Join(dir, "control-plane-nested/v0.1.7/control-plane-components.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	components = regexp.MustCompile(`.*- --image-registry.*\n|\$\{\w+:=(.*)\}`).ReplaceAll(components, []byte("$1"))
	want := parse(g, components)
	delete(want, "Namespace/nested-system")

	text, err := template(t, "nested-system", "")
	g.Expect(err).NotTo(HaveOccurred())
	got := parse(g, regexp.MustCompile(`.*- --shards=1\n`).ReplaceAll(text, nil))
	g.Expect(got).To(HaveLen(len(want)))
	for name, obj := range want {
		if obj.GetKind() == "CustomResourceDefinition" {
			g.Expect(unstructured.SetNestedField(obj.Object, "keep", "metadata", "annotations", "helm.sh/resource-policy")).To(Succeed())
		}
		g.Expect(got[name].Object).To(BeComparableTo(obj.Object), name)
	}
}

func TestEveryValueHasItsEffect(t *testing.T) {
	g := NewWithT(t)
	// YAML would read this namespace as a boolean.
	text, err := template(t, "no", `
registry: mirror.example/k8s
imagePullSecrets: [{name: pull}]
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
priorityClassName: high
logLevel: 3
manager: {replicas: 4, resources: {limits: {memory: 1Gi}}, extraArgs: [--of=nested-manager]}
vnAgent: {replicas: 5, resources: {limits: {memory: 2Gi}}, extraArgs: [--of=nested-vn-agent]}
cellNode: {replicas: 0, resources: {limits: {memory: 3Gi}}, extraArgs: [--of=nested-cell-node]}
syncer: {shards: 4, standbys: 2, resources: {limits: {memory: 4Gi}}, extraArgs: [--of=nested-syncer]}
waker: {replicas: 7, resources: {limits: {memory: 5Gi}}}
monitoring: {enabled: true, labels: {release: prometheus}}
`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(text)).To(And(Not(MatchRegexp(`namespace: (nested-system|no\b)`)), ContainSubstring("- --shards=4\n")))
	all := parse(g, text)
	for name, want := range map[string]struct {
		replicas int32
		memory   string
	}{"nested-manager": {4, "1Gi"}, "nested-vn-agent": {5, "2Gi"}, "nested-cell-node": {0, "3Gi"}, "nested-syncer": {6, "4Gi"}} {
		var d appsv1.Deployment
		g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all["Deployment/"+name].Object, &d, true)).To(Succeed())
		pod, container := d.Spec.Template.Spec, d.Spec.Template.Spec.Containers[0]
		g.Expect(d).To(And(HaveField("Namespace", "no"), HaveField("Spec.Replicas", HaveValue(Equal(want.replicas)))))
		g.Expect(pod).To(And(
			HaveField("ImagePullSecrets", HaveLen(1)), HaveField("Tolerations", HaveLen(1)), HaveField("PriorityClassName", "high"),
			HaveField("NodeSelector", map[string]string{"pool": "system", corev1.LabelOSStable: "linux"}),
		))
		g.Expect(container.Image).To(Equal("mirror.example/k8s/" + name + ":v0.1.7"))
		g.Expect(container.Args).To(ContainElements("--image-registry=mirror.example/k8s", "--v=3", "--of="+name))
		g.Expect(container.Resources.Limits.Memory().String()).To(Equal(want.memory))
		g.Expect(container.Resources.Requests).NotTo(BeEmpty())
	}
	var waker appsv1.Deployment
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all["Deployment/nested-waker"].Object, &waker, true)).To(Succeed())
	g.Expect(waker.Spec).To(And(HaveField("Replicas", HaveValue(BeEquivalentTo(7))), HaveField("Template.Spec.Containers", ConsistOf(And(
		HaveField("Image", "mirror.example/k8s/nested-manager:v0.1.7"), HaveField("Args", BeEmpty()), HaveField("Env", ContainElement(HaveField("Name", "GOMEMLIMIT"))),
	)))))
	g.Expect(waker.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String()).To(Equal("5Gi"))
	for _, name := range []string{"PodMonitor/nested", "PrometheusRule/nested"} {
		g.Expect(new(all[name]).GetLabels()).To(HaveKeyWithValue("release", "prometheus"), name)
	}
	g.Expect(all["PrometheusRule/nested"].Object).To(HaveKeyWithValue("spec", HaveKey("groups")))
	g.Expect(all).To(And(HaveKey("Secret/nested-metrics-token"), HaveKey("ConfigMap/nested-dashboard")))
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, name := range map[string]string{
		"mirror: a": "mirror", "registry: https://a": "registry", "syncer: {replicas: 3}": "replicas", "syncer: {shards: 0}": "shards",
	} {
		NewWithT(t).Expect(template(t, "a", values)).Error().To(MatchError(ContainSubstring(name)))
	}
}
