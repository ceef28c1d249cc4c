package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/deleted"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// purgeDeleting requests that nothing be kept of a tenant whose deletion has begun.
func purgeDeleting(ctx context.Context, super client.Client, key client.ObjectKey, nestedCluster *infrav1.NestedCluster) error {
	if !nestedCluster.HoldsID() {
		return nil
	}
	if err := requestPurge(ctx, super, nestedCluster); err != nil {
		return err
	}
	// The NestedCluster may be gone before the manager sees its annotation, so the record is annotated too.
	found, err := deleted.Find(ctx, super, key, nestedCluster.Spec.TenantID)
	if len(found) > 0 {
		err = requestPurge(ctx, super, found[0].Object)
	}
	return ignoreForbidden(err)
}

// purgeDeleted purges a tenant that is already deleted. If several of that name have kept data, the user must choose one.
func (o deleteOptions) purgeDeleted(ctx context.Context, f *cmdutil.Factory, super client.Client, key client.ObjectKey) error {
	found, err := deleted.Find(ctx, super, key, o.tenantID)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		if o.ignoreNotFound {
			return nil
		}
		return tenant.NotFound(key)
	}
	// If all are being purged already, the command follows the latest.
	chosen := found[0]
	switch kept := slices.DeleteFunc(found, deleted.Tenant.Purging); {
	case len(kept) == 1:
		chosen = kept[0]
	case len(kept) > 1:
		var ids []string
		for _, t := range kept {
			ids = append(ids, t.ID())
		}
		return fmt.Errorf("%d deleted tenants are called %q: choose one with --tenant-id. The latest first, they are %s", len(kept), key.Name, strings.Join(ids, ", "))
	}
	if err := requestPurge(ctx, super, chosen.Object); err != nil {
		return err
	}
	if f.ShouldWait(o.wait) {
		if err := awaitPurge(ctx, f.Waiter(o.wait), super, key, chosen.ID()); err != nil {
			return err
		}
	}
	return f.PrintResult("tenant %q purged", key.Name)
}

// requestPurge annotates an object if it still exists. The UID in the patch protects a newer object of the same name.
func requestPurge(ctx context.Context, super client.Writer, obj client.Object) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: "true"}}}`, obj.GetUID(), keys.Purge)
	return client.IgnoreNotFound(super.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch)))
}

// awaitPurge returns when no purge of the tenant with that id is under way.
func awaitPurge(ctx context.Context, waiter await.Waiter, super client.Reader, key client.ObjectKey, id string) error {
	return waiter.Until(ctx, fmt.Sprintf("the data of tenant %q to be purged", key.Name), func(ctx context.Context) (await.Progress, error) {
		found, err := deleted.Find(ctx, super, key, id)
		if err != nil || len(found) == 0 || !found[0].Purging() {
			return await.Progress{}, ignoreForbidden(err)
		}
		return await.InPhase("Purging", found[0].Status.Message), nil
	})
}
