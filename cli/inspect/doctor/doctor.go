// Package doctor checks that a super cluster can run tenants. It changes nothing.
package doctor

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiversion "k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
)

// Result is the outcome of a check.
type Result string

// The results. Unknown is that of a check that could not be made.
const (
	OK      Result = "OK"
	Warning Result = "Warning"
	Failed  Result = "Failed"
	Unknown Result = "Unknown"
)

// Finding is what one check has found.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func newFinding(result Result, detail, remedy string) Finding {
	return Finding{Result: result, Detail: message.OneLine(detail), Remedy: remedy}
}

// check is a named test. If run returns an error, its finding is ignored and the result is Unknown.
type check struct {
	name string
	run  func(context.Context) (Finding, error)
}

// Run runs every check on a cluster, which need not have the provider. The connector is used to probe one tenant.
func Run(ctx context.Context, super client.Client, serverVersion *apiversion.Info, connector access.Connector) []Finding {
	c := clusterChecks{super: super, gitVersion: serverVersion.GitVersion}
	checks := []check{{"Kubernetes", c.kubernetes}, {"Cluster API", c.clusterAPI}, {"Provider", c.providerInstalled}, {"Storage", c.storage}}

	switch tenants, err := tenant.List(ctx, super, metav1.NamespaceAll); {
	case meta.IsNoMatchError(err):
		// The checks of Cluster API and the provider report the missing kinds.
	case err != nil:
		checks = append(checks, check{"Tenants", func(context.Context) (Finding, error) { return Finding{}, err }})
	default:
		t := tenantChecks{super: super, connector: connector, tenants: tenants}
		checks = append(checks,
			check{"Tenants", t.health}, check{"Network policies", t.networkPolicies}, check{"Certificates", t.certificates}, check{"Reachability", t.reachability})
	}

	var findings []Finding
	for _, next := range checks {
		finding, err := next.run(ctx)
		if err != nil {
			finding = newFinding(Unknown, err.Error(), "")
		}
		finding.Check = next.name
		findings = append(findings, finding)
	}
	return findings
}
