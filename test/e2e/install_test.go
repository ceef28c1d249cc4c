//go:build e2e && long

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/release"
)

// TestInstall removes the provider, so it needs a sandbox to itself: make test-install.
func TestInstall(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	try := func(line string) (string, error) {
		words := strings.Fields(line)
		return super.command(ctx, "", words[0], words[1:]...)
	}
	run := func(line string) string {
		t.Helper()
		out, err := try(line)
		g.Expect(err).NotTo(HaveOccurred())
		return out
	}
	expectNone := func(kinds string) {
		t.Helper()
		g.Eventually(func() string { return run("kubectl get -o name " + kinds) }).ShouldNot(MatchRegexp(`/(nested|tenantprofiles|cell|demo-)`))
	}
	const traces = "namespaces,nodes,persistentvolumes,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
	// withTenant runs a pod in a new tenant, and shows that nothing which happens meanwhile restarts it.
	withTenant := func(t *testing.T, meanwhile ...string) {
		demo, err := createTenant(ctx, "default", "demo")
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		s := newSpace(t, demo)
		s.start(s.pod("hello", busybox, "cat /proc/sys/kernel/random/uuid"))
		log := s.logs("hello", corev1.PodLogOptions{})
		s.Eventually(log).Should(HaveLen(37))
		first, err := log()
		s.Expect(err).NotTo(HaveOccurred())
		for _, line := range append(meanwhile, "kubectl nested doctor") {
			s.Expect(try(line)).Error().NotTo(HaveOccurred())
		}
		s.start(s.pod("later", busybox, ""))
		s.Eventually(log).Should(Equal(first))
	}

	run("kubectl delete cellclasses,tenantprofiles --all")
	run("clusterctl delete --infrastructure nested --include-namespace")
	run("clusterctl delete --control-plane nested --include-namespace --include-crd")
	expectNone(traces + ",crds")

	chart := filepath.Join(t.TempDir(), "nested")
	g.Expect(release.WriteChart(chart, release.Options{Root: "../.."})).To(Succeed())
	run("helm install any-name " + chart + " --namespace platform --create-namespace --wait --timeout 5m")
	t.Run("helm", func(t *testing.T) {
		withTenant(t, "helm upgrade any-name "+chart+" --namespace platform --wait --timeout 5m --set syncer.shards=2,logLevel=1")
	})
	run("kubectl nested delete demo --wait")
	run("helm uninstall any-name --namespace platform --wait")
	run("kubectl delete namespace platform")
	expectNone(traces)
	run("kubectl delete crds -l cluster.x-k8s.io/provider=control-plane-nested")

	run("clusterctl init --control-plane nested --bootstrap - --wait-providers")
	t.Run("clusterctl", func(t *testing.T) { withTenant(t) })
	run("kubectl nested delete demo --wait")
}
