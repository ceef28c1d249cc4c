package retention

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// protect prepares a living tenant for its deletion. A namespace's contents are all deleted at once, and then it is too late.
func (c *Controller) protect(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) error {
	if t.cluster == nil {
		return nil
	}
	// The NestedCluster is first: the others' finalizers are removed while it has none.
	if err := c.hold(ctx, t.nc); err != nil || !held(t.nc) {
		return err
	}
	claims, err := t.etcdClaims(ctx, c.Client)
	errs := []error{err, c.reportPeriod(ctx, t)}
	if t.cp != nil {
		errs = append(errs, c.hold(ctx, t.cp))
	}
	for i := range claims {
		errs = append(errs, c.hold(ctx, &claims[i]))
	}
	errs = append(errs, c.saveKeys(ctx, t, record))
	return errors.Join(errs...)
}

// saveKeys also ends the retention of a tenant that is back. The syncer does that for each of the tenant's own volumes.
func (c *Controller) saveKeys(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) error {
	from := client.Reader(c.Client)
	if record != nil {
		from = c.Live
	}
	err := c.save(ctx, from, t, func(saved *retained.Saved) error {
		if !t.started() {
			return nil
		}
		if record != nil || saved.Record != nil {
			if err := c.returnEtcdVolumes(ctx, t); err != nil {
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

// reportPeriod tells those who may not read profiles. The last value stands while the profile is missing.
func (c *Controller) reportPeriod(ctx context.Context, t *tenant) error {
	seconds, err := c.retentionSeconds(ctx, t)
	if err != nil || ptr.Equal(t.nc.Status.RetentionSeconds, &seconds) {
		return err
	}
	before := t.nc.DeepCopy()
	t.nc.Status.RetentionSeconds = &seconds
	return client.IgnoreNotFound(c.Client.Status().Patch(ctx, t.nc, locked(before), ssa.FieldManager))
}

func (c *Controller) retentionSeconds(ctx context.Context, t *tenant) (int32, error) {
	seconds := t.nc.Status.RetentionSeconds
	profile, err := find[infrav1.TenantProfile](ctx, c.Client, client.ObjectKey{Name: t.nc.Spec.Profile})
	if profile != nil {
		seconds = profile.Spec.RetentionSeconds
	}
	return ptr.Deref(seconds, retained.DefaultSeconds), err
}

func (c *Controller) returnEtcdVolumes(ctx context.Context, t *tenant) error {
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

// delete deletes that very object.
func (c *Controller) delete(ctx context.Context, obj client.Object) error {
	return ssa.Writer{Client: c.Client}.Delete(ctx, obj)
}

// readSaved returns what is saved under an id, and its Secret. Both are nil if there is none.
func (c *Controller) readSaved(ctx context.Context, from client.Reader, id string) (*retained.Saved, *corev1.Secret, error) {
	stored, err := find[corev1.Secret](ctx, from, retained.SavedKey(c.Namespace, id))
	if stored == nil {
		return nil, nil, err
	}
	saved, err := retained.ReadSaved(stored)
	return saved, stored, err
}

// save changes what is saved of a tenant.
func (c *Controller) save(ctx context.Context, from client.Reader, t *tenant, change func(*retained.Saved) error) error {
	saved, stored, err := c.readSaved(ctx, from, t.id())
	if err != nil {
		return err
	}
	if saved == nil || saved.Namespace != t.nc.Namespace {
		saved = &retained.Saved{Namespace: t.nc.Namespace}
	}
	next := stored.DeepCopy()
	if stored == nil {
		key := retained.SavedKey(c.Namespace, t.id())
		next = &corev1.Secret{}
		next.Namespace, next.Name = key.Namespace, key.Name
	}
	if err := change(saved); err != nil {
		return err
	}
	switch err := saved.Write(next, t.id()); {
	case err != nil:
		return err
	case stored == nil:
		return c.Client.Create(ctx, next, ssa.FieldManager)
	case equality.Semantic.DeepEqual(stored, next):
		return nil
	}
	return c.Client.Update(ctx, next, ssa.FieldManager)
}

// copySecrets keeps the last copy of one that is gone.
func (c *Controller) copySecrets(ctx context.Context, from client.Reader, t *tenant, saved *retained.Saved) error {
	if saved.Secrets == nil {
		saved.Secrets = map[string]corev1.Secret{}
	}
	for _, name := range t.secretNames() {
		found, err := find[corev1.Secret](ctx, from, t.key(name))
		if found == nil && err == nil {
			found, err = find[corev1.Secret](ctx, c.Live, t.key(name))
		}
		if err != nil {
			return err
		}
		if found != nil {
			saved.Secrets[name] = corev1.Secret{ObjectMeta: retained.Meta(found), Type: found.Type, Data: found.Data}
		}
	}
	return nil
}
