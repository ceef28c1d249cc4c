package retention

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// syncDeletedTenant keeps a DeletedTenant in the tenant's namespace as a copy of the record, and deletes it when the
// record is nil.
func (c *Controller) syncDeletedTenant(ctx context.Context, id string, record *infrav1.DeletedTenantRecord) error {
	var deletedTenants infrav1.DeletedTenantList
	if err := c.Client.List(ctx, &deletedTenants, client.MatchingFields{idIndex: id}); err != nil || (record != nil && !c.inScope(record)) {
		return err
	}
	var errs []error
	exists := false
	for i := range deletedTenants.Items {
		deletedTenant := &deletedTenants.Items[i]
		if record == nil || deletedTenant.Namespace != record.Spec.Namespace {
			errs = append(errs, c.delete(ctx, deletedTenant))
			continue
		}
		before := deletedTenant.DeepCopy()
		if deletedTenant.Spec.UID != record.Spec.UID {
			// The purge was requested for an earlier deletion.
			delete(deletedTenant.Annotations, keys.Purge)
		}
		deletedTenant.Spec, deletedTenant.Status, exists = record.Spec, record.Status, true
		errs = append(errs, c.patch(ctx, before, deletedTenant))
	}
	if record != nil && !exists && !record.Status.Purging && keepsData(record.Spec) {
		deletedTenant := &infrav1.DeletedTenant{ObjectMeta: metav1.ObjectMeta{Namespace: record.Spec.Namespace, Name: id}, Spec: record.Spec}
		err := c.Client.Create(ctx, deletedTenant, ssa.FieldManager)
		// If the namespace is created again, that triggers a reconcile.
		if !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
