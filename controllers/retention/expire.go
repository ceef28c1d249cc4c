package retention

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// expire begins the purge of a record whose time is up, or for which that has been asked.
func (c *Controller) expire(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	view, err := find[infrav1.DeletedTenant](ctx, c.Client, client.ObjectKey{Namespace: record.Spec.Namespace, Name: record.Name})
	if err == nil && (c.due(record) || (view != nil && asksForPurge(view) && view.Spec.UID == record.Spec.UID)) {
		err = c.beginPurge(ctx, record)
	}
	if err != nil {
		return err
	}
	return c.copyRecord(ctx, record)
}

func (c *Controller) due(record *infrav1.DeletedTenantRecord) bool {
	expired := !record.Spec.ExpiresAt.IsZero() && !c.Clock.Now().Before(record.Spec.ExpiresAt.Time)
	return expired || record.Status.Purging || asksForPurge(record)
}

func (c *Controller) beginPurge(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	before := record.DeepCopy()
	record.Status.Purging = true
	return c.patch(ctx, before, record)
}

// copyRecord has the saved copy follow a new expiry, and the start of a purge.
func (c *Controller) copyRecord(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	saved, stored, err := c.readSaved(ctx, c.Live, record.Name)
	if saved == nil || saved.Record == nil {
		return err
	}
	before := stored.DeepCopy()
	saved.Record.Spec, saved.Record.Status.Purging = record.Spec, record.Status.Purging
	if err := saved.Write(stored, record.Name); err != nil || equality.Semantic.DeepEqual(before, stored) {
		return err
	}
	return client.IgnoreNotFound(c.Client.Update(ctx, stored, ssa.FieldManager))
}

// restoreRecord makes a record again that went without a purge. It returns nil if the id has none.
func (c *Controller) restoreRecord(ctx context.Context, id string) (*infrav1.DeletedTenantRecord, error) {
	saved, _, err := c.readSaved(ctx, c.Live, id)
	if saved == nil || saved.Record == nil {
		return nil, err
	}
	return saved.Record, c.Client.Create(ctx, saved.Record, ssa.FieldManager)
}
