//go:build e2e

package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const poolOfOne = `
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: TenantPool
metadata: {name: ci}
spec:
  size: 1
  template:
    spec: {version: v1.34.3}
`

func TestAPoolHandsOutARunningTenant(t *testing.T) {
	t.Parallel()
	g, ctx, namespace := NewWithT(t), t.Context(), superNamespace(t)
	admin := func(args ...string) (string, error) {
		out, err := super.kubectl(ctx, append(args, "-n", namespace)...)
		return strings.TrimSpace(out), err
	}
	g.Expect(super.command(ctx, poolOfOne, "kubectl", "create", "-n", namespace, "-f", "-")).To(ContainSubstring("created"))
	g.Expect(admin("wait", "tenantpool/ci", "--for=condition=Ready", "--timeout=5m")).To(ContainSubstring("condition met"))
	member, err := admin("get", "nestedclusters", "-o", "jsonpath={.items[*].metadata.name}")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(admin("nested", "list")).To(MatchRegexp(`(?m)^%s +Unclaimed `, member))
	pods := func() (string, error) {
		return admin("get", "pods", "-l", "cluster.x-k8s.io/cluster-name="+member, "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before, err := pods()
	g.Expect(before, err).NotTo(BeEmpty())

	g.Expect(admin("nested", "create", "mine", "--pool", "ci", "--wait")).To(ContainSubstring("created"))
	g.Expect(admin("get", "tenantclaim/mine", "-o", "jsonpath={.spec.clusterName}")).To(Equal(member))
	g.Expect(super.kubectl(ctx, "nested", "connect", "mine", "-n", namespace, "--", "kubectl", "create", "configmap", "note")).To(ContainSubstring("created"))

	t.Log("The pool is deleted with the member that was to replace it")
	g.Eventually(admin).WithArguments("nested", "list").Should(ContainSubstring("Unclaimed"))
	g.Expect(admin("delete", "tenantpool/ci")).To(ContainSubstring("deleted"))
	g.Expect(pods()).To(Equal(before), "the claim restarted a pod")

	t.Log("The claim is deleted, and comes back with its tenant")
	g.Expect(admin("delete", "tenantclaim/mine", "--timeout="+(4*waitTimeout).String())).To(ContainSubstring("deleted"))
	g.Expect(admin("nested", "undelete", "mine", "--wait")).To(ContainSubstring("undeleted"))
	g.Expect(super.kubectl(ctx, "nested", "connect", "mine", "-n", namespace, "--", "kubectl", "get", "configmap", "note")).To(ContainSubstring("note"))
	g.Eventually(admin).WithArguments("nested", "list", "--no-headers").Should(MatchRegexp(`^mine +Ready [^\n]*$`))
	g.Eventually(admin).WithArguments("nested", "list", "--deleted", "--no-headers").ShouldNot(ContainSubstring("Kept"))
}
