package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/deleted"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

type undeleteOptions struct {
	tenantID string
	wait     cmdutil.WaitFlags
}

func undeleteCommand(f *cmdutil.Factory) *cobra.Command {
	var o undeleteOptions
	cmd := &cobra.Command{
		Use:   "undelete NAME",
		Short: "Bring a deleted tenant back, with its data and its settings",
		Example: `  kubectl nested list --deleted
  kubectl nested undelete team-a --wait`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	cmd.Flags().StringVar(&o.tenantID, "tenant-id", "", "Which of several deleted tenants of this name. The default is the last that was deleted.")
	o.wait.AddFlags(cmd.Flags(), "Return when the tenant's pods can run and its DNS answers.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

// run creates the objects with the user's own permissions, so undelete allows nothing that create would not.
func (o undeleteOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	super, key, err := f.Resolve(name)
	if err != nil {
		return err
	}
	waiter := f.Waiter(o.wait)
	if err := awaitPendingDeletion(ctx, waiter, super, key); err != nil {
		return err
	}
	found, err := deleted.Find(ctx, super, key, o.tenantID)
	if err != nil {
		return err
	}
	kept := slices.DeleteFunc(found, deleted.Tenant.Purging)
	if len(kept) == 0 {
		return fmt.Errorf("deleted %w: it may have expired, and 'kubectl nested list --deleted' shows what is kept", tenant.NotFound(key))
	}
	claim, err := recreate(ctx, super, key, kept[0])
	if err == nil && claim != nil && f.DryRun == cmdutil.DryRunNone {
		_, err = awaitBinding(ctx, f, o.wait, claim)
	}
	if err != nil {
		return err
	}
	if err := f.PrintResult("tenant %q undeleted", name); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	return waiter.TenantReadyWithID(ctx, super, key)
}

// awaitPendingDeletion waits while the tenant or its namespace is being deleted, because a deletion cannot be cancelled.
func awaitPendingDeletion(ctx context.Context, waiter await.Waiter, super client.Reader, key client.ObjectKey) error {
	return waiter.Until(ctx, fmt.Sprintf("the deletion of tenant %q to end", key.Name), func(ctx context.Context) (await.Progress, error) {
		var namespace corev1.Namespace
		if err := super.Get(ctx, client.ObjectKey{Name: key.Namespace}, &namespace); ignoreForbidden(client.IgnoreNotFound(err)) != nil {
			return await.Progress{}, err
		}
		if namespace.DeletionTimestamp != nil {
			return await.InPhase("Deleting", "the namespace "+key.Namespace), nil
		}
		claim, err := tenant.ReadClaim(ctx, super, key)
		if err != nil {
			return await.Progress{}, err
		}
		var cluster clusterv1.Cluster
		name := cmp.Or(claim.Spec.ClusterName, key.Name)
		if err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, &cluster); client.IgnoreNotFound(err) != nil {
			return await.Progress{}, err
		}
		switch {
		case cluster.DeletionTimestamp != nil:
			return await.InPhase("Deleting", "the Cluster "+name), nil
		case claim.DeletionTimestamp != nil, claim.Bound() && cluster.UID == "":
			return await.InPhase("Deleting", "the TenantClaim "+key.Name), nil
		}
		return await.Progress{}, nil
	})
}

// recreate creates those of a deleted tenant's objects that are missing, after a dry run has shown that all can be created.
// It returns the claim of a tenant that came from a pool.
func recreate(ctx context.Context, super client.Client, key client.ObjectKey, t deleted.Tenant) (claim *controlplanev1.TenantClaim, err error) {
	manifests, err := retained.Decode(t.Spec.Manifests)
	if err != nil {
		return nil, fmt.Errorf("%w; 'kubectl nested create %s --tenant-id %s' gets its data all the same", err, key.Name, t.ID())
	}
	if err := ensureNamespace(ctx, super, key.Namespace, t.Spec.NamespaceLabels); err != nil {
		return nil, err
	}
	cluster, objects := client.ObjectKey{Namespace: key.Namespace, Name: t.Spec.ClusterName}, []client.Object{manifests.Infrastructure}
	if manifests.ControlPlane != nil {
		objects = append(objects, manifests.ControlPlane)
		claim = formerClaim(manifests.ControlPlane.Labels, manifests.Infrastructure, cluster)
	}
	objects = append(objects, manifests.Cluster)
	nameTaken := fmt.Errorf("%w: delete that one first, which keeps its data too, and then give --tenant-id %s",
		tenant.AlreadyExists(client.ObjectKey{Namespace: key.Namespace, Name: t.Name()}), t.ID())
	if err := checkNoClaim(ctx, super, cluster); apierrors.IsAlreadyExists(err) {
		return nil, nameTaken
	} else if err != nil {
		return nil, err
	}

	// The NestedCluster is created first, so its id tells whether existing objects are from an interrupted run.
	var existing infrav1.NestedCluster
	if err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: manifests.Infrastructure.Name}, &existing); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	var missing []client.Object
	for _, obj := range objects {
		obj.SetNamespace(key.Namespace)
		switch err := super.Create(ctx, obj.DeepCopyObject().(client.Object), client.DryRunAll); {
		case err == nil:
			missing = append(missing, obj)
		case !apierrors.IsAlreadyExists(err):
			return nil, err
		case existing.Spec.TenantID != t.ID():
			return nil, nameTaken
		}
	}
	// The claim comes before the objects, so that they are never there without their name.
	if claim != nil {
		if err := createClaim(ctx, super, claim); apierrors.IsAlreadyExists(err) {
			return nil, nameTaken
		} else if err != nil {
			return nil, err
		}
	}
	for _, obj := range missing {
		if err := super.Create(ctx, obj); err != nil {
			return nil, fmt.Errorf("creating %s: %w; the same command will go on from here", obj.GetName(), err)
		}
	}
	return claim, nil
}

func ensureNamespace(ctx context.Context, super client.Client, name string, namespaceLabels map[string]string) error {
	if err := super.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		return ignoreForbidden(err)
	}
	return super.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: namespaceLabels}})
}
