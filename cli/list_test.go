package cli_test

import (
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestList(t *testing.T) {
	u, other := newUser(t), newUser(t)
	out, errOut := u.succeeds("list")
	u.Expect(out).To(BeEmpty())
	u.Expect(errOut).To(HavePrefix("No tenants found in namespace"))
	u.Expect(u.prints("list", "-o", "json")).To(MatchJSON(`{"apiVersion": "v1", "kind": "List", "items": []}`))

	u.succeeds("create", "demo")
	u.succeeds("create", "new", "--profile", "trusted")
	other.succeeds("create", "far")
	u.report(&clusterv1.Cluster{}, holds("Available"))
	u.report(&infrav1.NestedCluster{}, holds("Ready"))

	u.Expect(u.prints("list")).To(MatchRegexp(`^NAME +STATUS +PROFILE +VERSION +PODS +AGE\n` +
		`demo +Ready +default +v1.34.3 +<none> +\w+\nnew +NotReported +trusted +v1.34.3 +<none> +\w+\n$`))
	u.Expect(u.prints("list", "-o", "wide", "--no-headers")).To(MatchRegexp(`^demo .*\nnew .* is Cluster API's controller running\?\n$`))
	u.Expect(u.prints("list", "-A")).To(And(HavePrefix("NAMESPACE "), MatchRegexp(other.namespace+" +far "), MatchRegexp(u.namespace+" +demo ")))
	u.Expect(u.prints("list", "-n", other.namespace, "-o", "name")).To(Equal("cluster.cluster.x-k8s.io/far\n"))
	u.Expect(u.prints("list", "-o", "jsonpath={.items[*].metadata.name}")).To(Equal("demo new"))
	u.Expect(u.prints("list", "-o", "yaml")).To(And(ContainSubstring("kind: Cluster\n"), Not(ContainSubstring("managedFields"))))
	u.Expect(u.fails("list", "-o", "xml")).To(ContainSubstring("output format"))
	u.Expect(u.fails("list", "--context", "absent")).To(ContainSubstring("absent"))
}
