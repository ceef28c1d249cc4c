package show

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
)

func describeCommand(f *cmdutil.Factory) *cobra.Command {
	return &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a tenant's components, certificates, sync and quota as a tree",
		Example: "  kubectl nested describe team-a",
		Args:    cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error {
			super, t, err := f.Tenant(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printTable(f.Out, describe(cmd.Context(), super, t).rows("", ""))
		},
	}
}

// treeNode is a line of a tree, with the lines under it.
type treeNode struct {
	label, state string
	children     []treeNode
}

func (n *treeNode) add(label, state string) {
	n.children = append(n.children, treeNode{label: label, state: state})
}

// rows draws the tree. The node's own line begins with prefix, and the lines under it with indent.
func (n *treeNode) rows(prefix, indent string) [][]string {
	rows := [][]string{{prefix + n.label, n.state}}
	for i, child := range n.children {
		childPrefix, childIndent := "├─ ", "│  "
		if i == len(n.children)-1 {
			childPrefix, childIndent = "└─ ", "   "
		}
		rows = append(rows, child.rows(indent+childPrefix, indent+childIndent)...)
	}
	return rows
}

// describe shows an error in place of any part that cannot be read, so that the rest still shows.
func describe(ctx context.Context, super client.Reader, t *tenant.Tenant) *treeNode {
	n := &treeNode{label: "Tenant " + t.NamespacedName().String(), state: message.Join(t.Status())}
	if t.ControlPlane.Unclaimed() {
		n.add("Pool", t.Pool()+", unclaimed")
	} else if t.Claim.Bound() {
		n.add("Pool", t.Pool()+", as the Cluster "+t.Cluster.Name)
	}
	n.children = append(n.children, describeControlPlane(ctx, super, t), describeSync(&t.NestedCluster), describeQuota(ctx, super, t))
	return n
}

func describeControlPlane(ctx context.Context, super client.Reader, t *tenant.Tenant) treeNode {
	n, cp := treeNode{label: "Control plane"}, &t.ControlPlane
	if !t.HasControlPlane() {
		n.state = "There is no NestedControlPlane"
		return n
	}
	n.state = cp.Spec.Version + ", " + readiness(cp.Status.Conditions)
	for _, c := range tenant.Components(ctx, super, t) {
		if c.Err != nil {
			n.add(c.Name, message.OneLine(c.Err.Error()))
			continue
		}
		n.add(c.Name, fmt.Sprintf("%s, %d/%d, %s", c.Version, c.ReadyReplicas, c.Replicas, readiness(c.Conditions)))
	}
	if e := t.Cluster.Spec.ControlPlaneEndpoint; e.IsValid() {
		n.add("Endpoint", "https://"+e.String())
	}
	for _, e := range cp.Status.Endpoints {
		n.add("Exposed at", e.URL)
	}
	n.add("First CA to expire", timeOrNone(cp.Status.AuthorityExpiresAt))
	n.add("First certificate to expire", timeOrNone(cp.Status.CertificateExpiresAt))
	n.add("Last backup", timeOrNone(cp.Status.LastBackupAt))
	if !cp.Status.ExpiresAt.IsZero() {
		n.add("End of its time to live", message.Time(cp.Status.ExpiresAt.Time))
	}
	return n
}

func describeSync(nestedCluster *infrav1.NestedCluster) treeNode {
	status := nestedCluster.Status
	n := treeNode{label: "Sync", state: readiness(status.Conditions)}
	n.add("Tenant id", cmp.Or(nestedCluster.Spec.TenantID, none))
	n.add("Shard", cmp.Or(status.Shard.Name, none))
	if status.Usage != nil {
		n.add("Synced", fmt.Sprintf("%d pods in %d namespaces", status.Usage.Pods, status.Usage.Namespaces))
	}
	for _, c := range status.Conditions {
		if c.Type != infrav1.ReadyCondition {
			n.add(c.Type, message.Join(string(c.Status), c.Message))
		}
	}
	return n
}

func describeQuota(ctx context.Context, super client.Reader, t *tenant.Tenant) treeNode {
	n := treeNode{label: "Quota", state: "of the profile " + t.NestedCluster.Spec.Profile}
	quota, err := tenant.Quota(ctx, super, t)
	if err != nil {
		n.state = message.OneLine(err.Error())
	}
	for _, q := range quota {
		amount := q.Used.String()
		if q.Limit != nil {
			amount += " of " + q.Limit.String()
		}
		n.add(string(q.Name), amount)
	}
	return n
}

func readiness(reported []metav1.Condition) string {
	switch ready := meta.FindStatusCondition(reported, infrav1.ReadyCondition); {
	case ready == nil:
		return "NotReported"
	case ready.Status == metav1.ConditionTrue:
		return infrav1.ReadyReason
	default:
		return message.Join(ready.Reason, ready.Message)
	}
}

func timeOrNone(t metav1.Time) string {
	if t.IsZero() {
		return none
	}
	return message.Time(t.Time)
}
