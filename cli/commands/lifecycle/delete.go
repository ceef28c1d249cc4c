package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/deleted"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
)

type deleteOptions struct {
	ignoreNotFound, purge bool
	tenantID              string
	wait                  cmdutil.WaitFlags
}

func deleteCommand(f *cmdutil.Factory) *cobra.Command {
	var o deleteOptions
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a tenant with its pods. Its data is kept for a while, unless it is purged",
		Example: `  # Keep its data, so that undelete can bring it back
  kubectl nested delete team-a --wait

  # Keep nothing, also of a tenant that is deleted already
  kubectl nested delete team-a --purge --wait`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "Succeed if there is no such tenant.")
	cmd.Flags().BoolVar(&o.purge, "purge", false, "Free the tenant's data now. It cannot be brought back.")
	cmd.Flags().StringVar(&o.tenantID, "tenant-id", "", "With --purge, which deleted tenant of this name. A tenant that is not deleted is left alone.")
	o.wait.AddFlags(cmd.Flags(), "Return when the tenant is gone, with all that is not kept.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func (o deleteOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	if o.tenantID != "" && !o.purge {
		return errors.New("--tenant-id names a deleted tenant, and needs --purge")
	}
	super, key, err := f.Resolve(name)
	if err != nil {
		return err
	}
	if o.tenantID != "" {
		return o.purgeDeleted(ctx, f, super, key)
	}
	t, err := tenant.Read(ctx, super, key)
	if err != nil {
		return err
	}
	cluster := cmp.Or(t.Cluster.Name, t.Claim.Spec.ClusterName, name)
	if ownedByOtherCluster(&t.NestedCluster, cluster) {
		// The other Cluster's data must not be purged or reported.
		t.NestedCluster = infrav1.NestedCluster{}
	}
	parts := slices.DeleteFunc(t.PartsAndClaim(), func(part tenant.Part) bool { return !part.Exists() || ownedByOtherCluster(part, cluster) })
	switch {
	case len(parts) > 0:
		return o.deleteParts(ctx, f, super, key, t, parts)
	case o.purge:
		return o.purgeDeleted(ctx, f, super, key)
	case o.ignoreNotFound:
		return nil
	}
	return tenant.NotFound(key)
}

func ownedByOtherCluster(obj client.Object, cluster string) bool {
	owner := tenant.OwningCluster(obj)
	return owner != "" && owner != cluster
}

func (o deleteOptions) deleteParts(ctx context.Context, f *cmdutil.Factory, super client.Client, key client.ObjectKey, t *tenant.Tenant, parts []tenant.Part) error {
	for _, part := range slices.Backward(parts) {
		// Cluster API deletes what the Cluster owns, in the right order, and the manager deletes the claim. Nothing would
		// ever delete the other parts.
		if t.Exists() && (tenant.OwningCluster(part) == t.Cluster.Name || part.Kind == tenant.ClaimKind.Kind) {
			continue
		}
		if err := super.Delete(ctx, part.Object, client.Preconditions{UID: new(part.GetUID())}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// The purge is requested only now. An earlier request would stay in place if the deletion were refused.
	if o.purge {
		if err := purgeDeleting(ctx, super, key, &t.NestedCluster); err != nil {
			return fmt.Errorf("the tenant is being deleted, but its data is not purged: %w", err)
		}
	}
	if f.ShouldWait(o.wait) {
		if err := awaitGone(ctx, f.Waiter(o.wait), super, key, t, parts); err != nil {
			return err
		}
	}
	if err := f.PrintResult("tenant %q deleted", key.Name); err != nil || o.purge {
		return err
	}
	return printKeptData(ctx, f, super, key, t)
}

// awaitGone waits until the parts are gone, and then until any purge has ended.
func awaitGone(ctx context.Context, waiter await.Waiter, super client.Reader, key client.ObjectKey, t *tenant.Tenant, parts []tenant.Part) error {
	err := waiter.Until(ctx, fmt.Sprintf("tenant %q to be gone", key.Name), func(ctx context.Context) (await.Progress, error) {
		return deletionProgress(ctx, super, parts)
	})
	if err != nil || !t.NestedCluster.HoldsID() {
		return err
	}
	return awaitPurge(ctx, waiter, super, key, t.NestedCluster.Spec.TenantID)
}

// deletionProgress says which of the parts still exist. Their finalizers keep them until everything else of the tenant is gone.
func deletionProgress(ctx context.Context, super client.Reader, parts []tenant.Part) (await.Progress, error) {
	var progress await.Progress
	var notStarted string
	for _, current := range new(tenant.Tenant).PartsAndClaim() {
		i := slices.IndexFunc(parts, func(part tenant.Part) bool { return part.Kind == current.Kind })
		if i < 0 {
			continue
		}
		if err := super.Get(ctx, client.ObjectKeyFromObject(parts[i]), current.Object); client.IgnoreNotFound(err) != nil {
			return await.Progress{}, err
		}
		switch {
		case current.GetUID() != parts[i].GetUID():
			// The object is missing, or belongs to a new tenant of the same name.
			progress.Lines = append(progress.Lines, current.Kind+": gone")
		case current.GetDeletionTimestamp() == nil && current.Kind == tenant.ClaimKind.Kind:
			notStarted = cmp.Or(notStarted, current.Kind+": the provider's manager has not begun to delete it")
		case current.GetDeletionTimestamp() == nil:
			notStarted = cmp.Or(notStarted, current.Kind+": Cluster API has not begun to delete it")
		default:
			line := current.Kind + ": " + deletionBlocker(current)
			progress.Lines = append(progress.Lines, line)
			progress.Blocker = cmp.Or(progress.Blocker, line)
		}
	}
	progress.Blocker = cmp.Or(progress.Blocker, notStarted)
	return progress, nil
}

// deletionBlocker says what a part that is being deleted waits for.
func deletionBlocker(part tenant.Part) string {
	for _, c := range part.GetConditions() {
		deleting := c.Reason == clusterv1.DeletingReason || (c.Type == clusterv1.DeletingCondition && c.Status == metav1.ConditionTrue)
		if deleting && c.Message != "" {
			return message.OneLine(c.Message)
		}
	}
	return "held by " + strings.Join(part.GetFinalizers(), ", ")
}

// printKeptData says what is kept of a tenant that was just deleted, and for how long.
func printKeptData(ctx context.Context, f *cmdutil.Factory, super client.Reader, key client.ObjectKey, t *tenant.Tenant) error {
	expiry, kept, err := deleted.KeptUntil(ctx, super, key, t)
	if err != nil {
		return err
	}
	if !kept {
		f.Notef("Nothing of it is kept.")
		return nil
	}
	what, until := "settings and volumes", "purged"
	if t.HasControlPlane() {
		what = "etcd data, keys, settings and volumes"
	}
	if !expiry.IsZero() {
		until = expiry.UTC().Format(time.RFC3339)
	}
	_, err = fmt.Fprintf(f.Out, "Its %s are kept until %s.\n  To bring it back:  kubectl nested undelete %[3]s -n %[4]s\n"+
		"  To free them now:  kubectl nested delete %[3]s -n %[4]s --purge\n", what, until, key.Name, key.Namespace)
	return err
}
