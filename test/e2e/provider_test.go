//go:build e2e

package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestTheClusterIsProvisionedAndAvailable(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	red, _ := sharedTenants(t)
	g.Eventually(read(t.Context(), super, &clusterv1.Cluster{ObjectMeta: red.meta})).Should(And(
		HaveField("Status.Phase", BeEquivalentTo(clusterv1.ClusterPhaseProvisioned)),
		haveCondition(clusterv1.AvailableCondition, "True"),
		haveCondition(clusterv1.ClusterRemoteConnectionProbeCondition, "True"),
	))
	g.Eventually(func() (string, error) { return super.kubectl(t.Context(), "nested", "list", "-n", sharedNamespace) }).
		Should(MatchRegexp(`(?m)^red +Ready +default +v1\.`))
}

func TestInvalidInputIsRefusedByField(t *testing.T) {
	t.Parallel()
	g, ctx, namespace := NewWithT(t), t.Context(), superNamespace(t)
	for args, field := range map[string]string{
		"good --version=banana":  "spec.version",
		"good --version=v1.20.0": "spec.version",
		"good --profile=absent":  "spec.profile",
		"good --profile=Not_One": "spec.profile",
		"Not_A_Name":             "metadata.name",
	} {
		_, err := super.kubectl(ctx, append([]string{"nested", "create", "-n", namespace}, strings.Fields(args)...)...)
		g.Expect(err).To(MatchError(ContainSubstring(field+": ")), args)
	}

	// The API refuses the same to those who bring their own manifests.
	manifests, err := super.kubectl(ctx, "nested", "create", "good", "-n", namespace, "--dry-run", "-o", "yaml")
	g.Expect(err).NotTo(HaveOccurred())
	broken := strings.NewReplacer("version: v", "version: banana", "profile: default", "profile: Not_One").Replace(manifests)
	_, err = super.command(ctx, broken, "kubectl", "create", "--dry-run=server", "-f", "-")
	g.Expect(err).To(MatchError(And(ContainSubstring("spec.version: "), ContainSubstring("spec.profile: "))))

	g.Expect(super.kubectl(ctx, "get", "clusters.cluster.x-k8s.io,nestedclusters,nestedcontrolplanes", "-n", namespace, "-o", "name")).To(BeEmpty())
}
