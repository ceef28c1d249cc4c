// Package retention keeps a deleted tenant's data for a while, gives it back to the namespace that made it, and purges it.
//
// A living tenant's keys are copied to the provider's namespace, and finalizers hold its objects and etcd's claims. When its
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

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// The times between looks at what no event tells of.
const (
	soon   = 2 * time.Second
	seldom = 30 * time.Second
	rarely = 10 * time.Minute
)

// Controller is the manager's part in deleted tenants.
type Controller struct {
	// Client reads from the manager's cache, and Live past it.
	Client client.Client
	Live   client.Reader
	Scope  daemon.Scope
	// Namespace is the provider's.
	Namespace string
	Clock     clock.PassiveClock
	// Concurrency is how many tenants are reconciled at once.
	Concurrency int
}

// reconcileID has a tenant id as its key, so that no two decisions about one id are made at once.
func (c *Controller) reconcileID(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	id := request.Name
	claimants, record, err := c.read(ctx, id)
	if err != nil {
		return result(0, err)
	}
	// A Secret that a user brought may lack the label by which it would be watched.
	recheck := rarely
	var errs []error
	for _, t := range claimants {
		if t.paused() {
			continue
		}
		if !t.nc.HoldsID() {
			errs = append(errs, c.decide(ctx, t, record))
		}
		switch {
		case t.nc.HoldsID() && t.ending():
			errs = append(errs, c.end(ctx, t, record))
		case t.nc.HoldsID():
			errs = append(errs, c.protect(ctx, t, record))
		case t.ending():
			// A manifest that was copied or restored brings the finalizer along.
			errs = append(errs, c.release(ctx, t.nc))
		default:
			recheck = min(recheck, seldom)
		}
	}
	// A tenant that is coming back holds up the expiry.
	inUse := slices.ContainsFunc(claimants, func(t *tenant) bool { return t.nc.HoldsID() && !t.ending() })
	switch {
	case record != nil && c.serves(record) && !inUse:
		errs = append(errs, c.expire(ctx, record))
		if left := record.Spec.ExpiresAt.Sub(c.Clock.Now()); left > 0 {
			recheck = min(recheck, left)
		}
	case record == nil && len(claimants) == 0:
		left, err := c.forget(ctx, id)
		errs = append(errs, err)
		if !left {
			recheck = 0
		}
	}
	return result(recheck, errors.Join(append(errs, c.show(ctx, id, record))...))
}

// result takes a write that was based on an old read for no error.
func result(recheck time.Duration, err error) (ctrl.Result, error) {
	switch {
	case stale(err):
		return ctrl.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheck}, nil
}

func stale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// serves reports whether a record is of a tenant in this manager's scope.
func (c *Controller) serves(record *infrav1.DeletedTenantRecord) bool {
	return c.Scope.Has(&metav1.ObjectMeta{Namespace: record.Spec.Namespace, Labels: record.Labels})
}

// patch sends what has changed since before, if the object has not.
func (c *Controller) patch(ctx context.Context, before, obj client.Object) error {
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return client.IgnoreNotFound(c.Client.Patch(ctx, obj, locked(before), ssa.FieldManager))
}

func locked(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// hold adds our finalizer, unless it is too late for that.
func (c *Controller) hold(ctx context.Context, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil || held(obj) {
		return nil
	}
	before := obj.DeepCopyObject().(client.Object)
	controllerutil.AddFinalizer(obj, keys.RetentionFinalizer)
	return c.patch(ctx, before, obj)
}

// release removes our finalizer, and in the same write sets annotations to "true".
func (c *Controller) release(ctx context.Context, obj client.Object, annotate ...string) error {
	before := obj.DeepCopyObject().(client.Object)
	controllerutil.RemoveFinalizer(obj, keys.RetentionFinalizer)
	for _, key := range annotate {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: "true"}))
	}
	return c.patch(ctx, before, obj)
}

func held(obj client.Object) bool {
	return controllerutil.ContainsFinalizer(obj, keys.RetentionFinalizer)
}

func asksForPurge(obj client.Object) bool { return obj.GetAnnotations()[keys.Purge] == "true" }

// clip makes a message fit a status.
func clip(message string) string { return fmt.Sprintf("%.1000s", message) }
