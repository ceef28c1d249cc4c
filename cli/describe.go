package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

func (a *app) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "describe NAME",
		Short:   "Show a tenant's components, certificates, sync and quota as a tree",
		Example: "  kubectl nested describe team-a",
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			super, t, err := a.openTenant(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printRows(a.Out, describe(cmd.Context(), super, t).rows("", ""))
		},
	}
}

// branch is a line of a tree, with those under it.
type branch struct {
	label, state string
	under        []branch
}

func (b *branch) add(label, state string) {
	b.under = append(b.under, branch{label: label, state: state})
}

// rows begins the branch's own line with first, and those under it with rest.
func (b *branch) rows(first, rest string) [][]string {
	rows := [][]string{{first + b.label, b.state}}
	for i, sub := range b.under {
		fork, stem := "├─ ", "│  "
		if i == len(b.under)-1 {
			fork, stem = "└─ ", "   "
		}
		rows = append(rows, sub.rows(rest+fork, rest+stem)...)
	}
	return rows
}

// describe puts in the tree why a part of it could not be read, so that the rest still shows.
func describe(ctx context.Context, super client.Reader, t *tenant) *branch {
	return &branch{"Tenant " + t.key().String(), because(t.status()), []branch{
		describeControlPlane(ctx, super, t), describeSync(&t.share), describeQuota(ctx, super, &t.share),
	}}
}

func describeControlPlane(ctx context.Context, super client.Reader, t *tenant) branch {
	b, cp := branch{label: "Control plane"}, &t.controlPlane
	if cp.UID == "" {
		b.state = "There is no NestedControlPlane"
		return b
	}
	b.state = cp.Spec.Version + ", " + readiness(cp.Status.Conditions)
	for _, c := range []struct {
		name   string
		object controlplanev1.Component
	}{
		{names.Etcd, &controlplanev1.NestedEtcd{}}, {names.APIServer, &controlplanev1.NestedAPIServer{}},
		{names.ControllerManager, &controlplanev1.NestedControllerManager{}}, {names.Scheduler, &controlplanev1.NestedScheduler{}},
	} {
		err := super.Get(ctx, client.ObjectKey{Namespace: cp.Namespace, Name: names.Component(t.cluster.Name, c.name)}, c.object)
		if status := c.object.CommonStatus(); err == nil {
			b.add(c.name, fmt.Sprintf("%s, %d/%d, %s",
				c.object.CommonSpec().Version, ptr.Deref(status.ReadyReplicas, 0), ptr.Deref(status.Replicas, 0), readiness(status.Conditions)))
		} else if !apierrors.IsNotFound(err) {
			b.add(c.name, oneLine(err.Error()))
		}
	}
	if e := t.cluster.Spec.ControlPlaneEndpoint; e.IsValid() {
		b.add("Endpoint", "https://"+e.String())
	}
	for _, e := range cp.Status.Endpoints {
		b.add("Exposed at", e.URL)
	}
	b.add("First CA to expire", moment(cp.Status.AuthorityExpiresAt))
	b.add("First certificate to expire", moment(cp.Status.CertificateExpiresAt))
	b.add("Last backup", moment(cp.Status.LastBackupAt))
	if !cp.Status.ExpiresAt.IsZero() {
		b.add("End of its time to live", moment(cp.Status.ExpiresAt))
	}
	return b
}

func describeSync(share *infrav1.NestedCluster) branch {
	b := branch{label: "Sync", state: readiness(share.Status.Conditions)}
	b.add("Tenant id", cmp.Or(share.Spec.TenantID, none))
	b.add("Shard", cmp.Or(share.Status.Shard.Name, none))
	if usage := share.Status.Usage; usage != nil {
		b.add("Synced", fmt.Sprintf("%d pods in %d namespaces", usage.Pods, usage.Namespaces))
	}
	for _, c := range share.Status.Conditions {
		if c.Type != infrav1.ReadyCondition {
			b.add(c.Type, because(string(c.Status), c.Message))
		}
	}
	return b
}

func describeQuota(ctx context.Context, super client.Reader, share *infrav1.NestedCluster) branch {
	b, profile := branch{label: "Quota", state: "of the profile " + share.Spec.Profile}, &infrav1.TenantProfile{}
	err := super.Get(ctx, client.ObjectKey{Name: share.Spec.Profile}, profile)
	if err != nil {
		b.state = oneLine(err.Error())
	}
	used := ptr.Deref(share.Status.Usage, infrav1.Usage{}).Quota
	for _, name := range slices.Sorted(maps.Keys(used)) {
		amount := new(used[name]).String()
		if most, bounded := policy.For(profile).QuotaFor(name); err == nil && bounded {
			amount += " of " + most.String()
		}
		b.add(string(name), amount)
	}
	return b
}

func readiness(conditions []metav1.Condition) string {
	switch ready := meta.FindStatusCondition(conditions, infrav1.ReadyCondition); {
	case ready == nil:
		return "NotReported"
	case ready.Status == metav1.ConditionTrue:
		return infrav1.ReadyReason
	default:
		return because(ready.Reason, ready.Message)
	}
}

func moment(t metav1.Time) string {
	if t.IsZero() {
		return none
	}
	stamp := t.UTC().Format(time.RFC3339)
	if left := time.Until(t.Time); left > 0 {
		return stamp + ", in " + duration.HumanDuration(left)
	}
	return stamp + ", " + duration.HumanDuration(time.Since(t.Time)) + " ago"
}
