// Package retention keeps a deleted tenant's data for a while, gives it back to the namespace that made it, and purges it.
//
// An existing tenant's keys are copied to the provider's namespace, and finalizers hold its objects and etcd's claims. When its
// Cluster is deleted, etcd's volumes are switched to Retain and a DeletedTenantRecord is written. Only then do the control
// plane and the syncer tear the tenant down; the syncer retains the tenant's own volumes as it does. A NestedCluster that
// later names the same id in the same namespace gets it all back.
package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// How soon to reconcile again when no event will report the awaited change.
const (
	shortRecheck = 2 * time.Second
	longRecheck  = 30 * time.Second
	resyncPeriod = 10 * time.Minute
)

// Controller holds what the package's four controllers share: see SetupWithManager.
type Controller struct {
	// Client reads from the manager's cache, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Scope  daemon.Scope
	// Namespace is the provider's namespace.
	Namespace string
	Clock     clock.PassiveClock
	// Concurrency is how many tenants are reconciled at once.
	Concurrency int
}

// reconcileID has a tenant id as its key, so that no two decisions about one id are made at once.
func (c *Controller) reconcileID(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	id := request.Name
	claimants, record, err := c.readClaimants(ctx, id)
	if err != nil {
		return requeue.After(0, err)
	}
	// A Secret that a user brought may lack the label by which it would be watched.
	recheck := resyncPeriod
	var errs []error
	for _, t := range claimants {
		if t.paused() {
			continue
		}
		if !t.nc.HoldsID() {
			errs = append(errs, c.reconcileIDClaim(ctx, t, record))
		}
		switch {
		case t.nc.HoldsID() && t.deleting():
			errs = append(errs, c.recordDeletion(ctx, t, record))
		case t.nc.HoldsID():
			errs = append(errs, c.prepareForDeletion(ctx, t, record))
		case t.deleting():
			// A manifest that was copied or restored brings the finalizer along.
			errs = append(errs, c.removeFinalizer(ctx, t.nc))
		default:
			recheck = min(recheck, longRecheck)
		}
	}
	// A record does not expire while its tenant is being undeleted.
	inUse := slices.ContainsFunc(claimants, func(t *tenant) bool { return t.nc.HoldsID() && !t.deleting() })
	switch {
	case record != nil && c.inScope(record) && !inUse:
		errs = append(errs, c.expire(ctx, record))
		if left := record.Spec.ExpiresAt.Sub(c.Clock.Now()); left > 0 {
			recheck = min(recheck, left)
		}
	case record == nil && len(claimants) == 0:
		left, err := c.deleteOrphanedKeys(ctx, id)
		errs = append(errs, err)
		if !left {
			recheck = 0
		}
	}
	return requeue.After(recheck, errors.Join(append(errs, c.syncDeletedTenant(ctx, id, record))...))
}

// inScope reports whether a record is of a tenant in this manager's scope.
func (c *Controller) inScope(record *infrav1.DeletedTenantRecord) bool {
	return c.Scope.Has(&metav1.ObjectMeta{Namespace: record.Spec.Namespace, Labels: record.Labels})
}

// patch is ssa.Patch for an object that may be gone.
func (c *Controller) patch(ctx context.Context, before, obj client.Object) error {
	return client.IgnoreNotFound(ssa.Patch(ctx, c.Client, before, obj))
}

func asksForPurge(obj client.Object) bool { return obj.GetAnnotations()[keys.Purge] == "true" }

// clip makes a message fit a status.
func clip(message string) string { return fmt.Sprintf("%.1000s", message) }

// delete deletes the object, and not a newer one of the same name.
func (c *Controller) delete(ctx context.Context, obj client.Object) error {
	return ssa.Writer{Client: c.Client}.Delete(ctx, obj)
}
