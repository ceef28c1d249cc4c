package retention

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// expire begins the purge of a record that has expired, or whose purge was requested.
func (c *Controller) expire(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	deletedTenant, err := find[infrav1.DeletedTenant](ctx, c.Client, client.ObjectKey{Namespace: record.Spec.Namespace, Name: record.Name})
	if err == nil && (c.purgeDue(record) || (deletedTenant != nil && asksForPurge(deletedTenant) && deletedTenant.Spec.UID == record.Spec.UID)) {
		err = c.beginPurge(ctx, record)
	}
	if err != nil {
		return err
	}
	return c.updateSavedRecord(ctx, record)
}

func (c *Controller) purgeDue(record *infrav1.DeletedTenantRecord) bool {
	expired := !record.Spec.ExpiresAt.IsZero() && !c.Clock.Now().Before(record.Spec.ExpiresAt.Time)
	return expired || record.Status.Purging || asksForPurge(record)
}

func (c *Controller) beginPurge(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
	before := record.DeepCopy()
	record.Status.Purging = true
	return c.patch(ctx, before, record)
}

// updateSavedRecord copies a new expiry, or the start of a purge, to the saved copy of the record.
func (c *Controller) updateSavedRecord(ctx context.Context, record *infrav1.DeletedTenantRecord) error {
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

// recreateRecord creates a record from its saved copy, if it was deleted without a purge. It returns nil if the id has
// no record.
func (c *Controller) recreateRecord(ctx context.Context, id string) (*infrav1.DeletedTenantRecord, error) {
	saved, _, err := c.readSaved(ctx, c.Live, id)
	if saved == nil || saved.Record == nil {
		return nil, err
	}
	return saved.Record, c.Client.Create(ctx, saved.Record, ssa.FieldManager)
}
