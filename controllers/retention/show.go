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

// show keeps a copy of a record, which may be nil, in its tenant's namespace for as long as there is one.
func (c *Controller) show(ctx context.Context, id string, record *infrav1.DeletedTenantRecord) error {
	var views infrav1.DeletedTenantList
	if err := c.Client.List(ctx, &views, client.MatchingFields{idIndex: id}); err != nil || (record != nil && !c.serves(record)) {
		return err
	}
	var errs []error
	shown := false
	for i := range views.Items {
		view := &views.Items[i]
		if record == nil || view.Namespace != record.Spec.Namespace {
			errs = append(errs, c.delete(ctx, view))
			continue
		}
		before := view.DeepCopy()
		if view.Spec.UID != record.Spec.UID {
			// That request was about an earlier deletion.
			delete(view.Annotations, keys.Purge)
		}
		view.Spec, view.Status, shown = record.Spec, record.Status, true
		errs = append(errs, c.patch(ctx, before, view))
	}
	if record != nil && !shown && !record.Status.Purging && keepsData(record.Spec) {
		view := &infrav1.DeletedTenant{ObjectMeta: metav1.ObjectMeta{Namespace: record.Spec.Namespace, Name: id}, Spec: record.Spec}
		err := c.Client.Create(ctx, view, ssa.FieldManager)
		// A new namespace of that name is an event.
		if !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
