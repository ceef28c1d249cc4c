package retention

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// prepareForDeletion adds the finalizers and saves the keys while the tenant lives. When a namespace is deleted all its
// objects are deleted at once, and then it is too late.
func (c *Controller) prepareForDeletion(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) error {
	if t.cluster == nil {
		return nil
	}
	// The NestedCluster comes first, because the other objects lose their finalizers while it has none.
	if err := c.addFinalizer(ctx, t.nc); err != nil || !hasFinalizer(t.nc) {
		return err
	}
	claims, err := t.etcdClaims(ctx, c.Client)
	errs := []error{err, c.reportRetentionSeconds(ctx, t)}
	if t.cp != nil {
		errs = append(errs, c.addFinalizer(ctx, t.cp))
	}
	for i := range claims {
		// A claim with no volume has nothing to keep. A write to it could clash with the scheduler's, which then backs off.
		if claims[i].Spec.VolumeName != "" {
			errs = append(errs, c.addFinalizer(ctx, &claims[i]))
		}
	}
	errs = append(errs, c.saveKeys(ctx, t, record))
	return errors.Join(errs...)
}

// saveKeys copies the tenant's keys to the provider's namespace. For an undeleted tenant that has started, it also
// deletes the record and stops keeping etcd's volumes. The syncer does the same for the tenant's own volumes.
func (c *Controller) saveKeys(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) error {
	from := client.Reader(c.Client)
	if record != nil {
		from = c.Live
	}
	err := c.updateSaved(ctx, from, t, func(saved *retained.Saved) error {
		if !t.started() {
			return nil
		}
		if record != nil || saved.Record != nil {
			if err := c.stopKeepingEtcdVolumes(ctx, t); err != nil {
				return err
			}
		}
		saved.Record, saved.Claims = nil, nil
		return c.copySecrets(ctx, from, t, saved)
	})
	if err != nil || record == nil || !t.started() {
		return err
	}
	return c.delete(ctx, record)
}

// reportRetentionSeconds shows the retention period to users who may not read profiles. The last value stays while the
// profile is missing.
func (c *Controller) reportRetentionSeconds(ctx context.Context, t *tenant) error {
	seconds, err := c.retentionSeconds(ctx, t)
	if err != nil || ptr.Equal(t.nc.Status.RetentionSeconds, &seconds) {
		return err
	}
	before := t.nc.DeepCopy()
	t.nc.Status.RetentionSeconds = &seconds
	return client.IgnoreNotFound(ssa.PatchStatus(ctx, c.Client, before, t.nc))
}

func (c *Controller) retentionSeconds(ctx context.Context, t *tenant) (int32, error) {
	seconds := t.nc.Status.RetentionSeconds
	profile, err := find[infrav1.TenantProfile](ctx, c.Client, client.ObjectKey{Name: t.nc.Spec.Profile})
	if profile != nil {
		seconds = profile.Spec.RetentionSeconds
	}
	return ptr.Deref(seconds, retained.DefaultSeconds), err
}

func (c *Controller) stopKeepingEtcdVolumes(ctx context.Context, t *tenant) error {
	var volumes corev1.PersistentVolumeList
	if err := c.Live.List(ctx, &volumes, client.MatchingLabels{keys.EtcdRetainedFor: t.id()}); err != nil {
		return err
	}
	for i := range volumes.Items {
		if err := c.patch(ctx, &volumes.Items[i], retained.Returned(&volumes.Items[i])); err != nil {
			return err
		}
	}
	return nil
}
