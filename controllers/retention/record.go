package retention

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// end records a tenant's deletion, and then lets the teardown begin. One of which nothing is to be kept gets a record that
// has expired, so that all data goes by one way.
func (c *Controller) end(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) (err error) {
	if held(t.nc) && (record == nil || (record.Spec.UID != t.nc.UID && t.started())) {
		if record, err = c.writeRecord(ctx, t, record); err != nil {
			return err
		}
	}
	if record != nil && asksForPurge(t.nc) {
		if err := c.beginPurge(ctx, record); err != nil {
			return err
		}
	}
	if !held(t.nc) {
		return nil
	}
	if t.cp != nil {
		if err := c.release(ctx, t.cp, keys.Recorded); err != nil {
			return err
		}
	}
	if asksForPurge(t.nc) || !keepsData(record.Spec) {
		return c.release(ctx, t.nc)
	}
	return c.release(ctx, t.nc, keys.RetainVolumes)
}

func keepsData(spec infrav1.DeletedTenantSpec) bool {
	return spec.ExpiresAt.IsZero() || spec.ExpiresAt.After(spec.DeletedAt.Time)
}

// writeRecord writes the record last, so that all else is safe once there is one. It replaces that of an earlier deletion.
func (c *Controller) writeRecord(ctx context.Context, t *tenant, earlier *infrav1.DeletedTenantRecord) (*infrav1.DeletedTenantRecord, error) {
	spec, err := c.describe(ctx, t)
	if err != nil {
		return nil, err
	}
	record := &infrav1.DeletedTenantRecord{ObjectMeta: metav1.ObjectMeta{Name: t.id()}, Spec: spec}
	metav1.SetMetaDataLabel(&record.ObjectMeta, keys.KeysIn, c.Namespace)
	if filter, ok := t.nc.Labels[clusterv1.WatchLabel]; ok {
		record.Labels[clusterv1.WatchLabel] = filter
	}
	err = c.save(ctx, c.Live, t, func(saved *retained.Saved) (err error) {
		if err := c.copySecrets(ctx, c.Live, t, saved); err != nil {
			return err
		}
		saved.Targets = sets.List(sets.New(saved.Targets...).Insert(spec.Targets...))
		record.Spec.Targets, saved.Record = saved.Targets, record
		if record.Spec.ExpiresAt, err = c.expiry(ctx, t, saved, spec.DeletedAt); err != nil {
			return err
		}
		// These have Retain already, so even a tenant of which nothing is kept needs them marked for its purge.
		unclaimed, err := c.keepUnclaimed(ctx, t)
		if err != nil || !keepsData(record.Spec) {
			return err
		}
		saved.Claims, err = c.keepEtcd(ctx, t, unclaimed)
		if !t.started() && len(saved.Claims) == 0 {
			record.Labels[keys.NeverStarted] = "true"
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		return record, c.Client.Create(ctx, record, ssa.FieldManager)
	}
	before := earlier.DeepCopy()
	earlier.Spec, earlier.Status, earlier.Annotations = record.Spec, record.Status, nil
	delete(earlier.Labels, keys.NeverStarted)
	return earlier, c.patch(ctx, before, earlier)
}

// describe returns a record's spec, but for its expiry.
func (c *Controller) describe(ctx context.Context, t *tenant) (infrav1.DeletedTenantSpec, error) {
	manifests := t.manifests()
	spec := infrav1.DeletedTenantSpec{
		Namespace: t.nc.Namespace, ClusterName: manifests.Cluster.Name, UID: t.nc.UID, DeletedAt: metav1.NewTime(c.Clock.Now()).Rfc3339Copy(),
	}
	var namespace corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: t.nc.Namespace}, &namespace); err != nil {
		return spec, err
	}
	spec.NamespaceLabels = namespace.Labels
	var roster corev1.ConfigMap
	if err := c.Live.Get(ctx, targetcluster.PeerAddressesKey(mapping.Tenant{Name: t.nc.Name, ID: t.id()}), &roster); client.IgnoreNotFound(err) != nil {
		return spec, err
	}
	var targets infrav1.TargetList
	if err := c.Live.List(ctx, &targets); err != nil {
		return spec, err
	}
	for _, target := range targets.Items {
		if targetcluster.PeerAddresses(roster.Data).Has(target.Name) {
			spec.Targets = append(spec.Targets, target.Name)
		}
	}
	var err error
	spec.Manifests, err = manifests.Encode()
	return spec, err
}

// manifests makes up a plain Cluster in place of one that is gone.
func (t *tenant) manifests() retained.Manifests {
	m := retained.Manifests{Cluster: t.cluster, Infrastructure: t.nc, ControlPlane: t.cp}
	if m.Cluster != nil {
		return m
	}
	m.Cluster = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: t.nc.Namespace, Name: cmp.Or(t.name(), t.nc.Name)}}
	m.Cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: t.nc.Name}
	if t.cp != nil {
		m.Cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{
			APIGroup: controlplanev1.GroupVersion.Group, Kind: controlplanev1.NestedControlPlaneKind, Name: t.cp.Name,
		}
	}
	return m
}

// expiry returns the zero time for data that is kept until it is purged.
func (c *Controller) expiry(ctx context.Context, t *tenant, saved *retained.Saved, deletedAt metav1.Time) (metav1.Time, error) {
	if asksForPurge(t.nc) {
		return deletedAt, nil
	}
	seconds, err := c.retentionSeconds(ctx, t)
	period, forever := retained.Period(&seconds, t.cp)
	for _, secret := range saved.Secrets {
		// It never came to run on what an earlier control plane had retained in the namespace.
		forever = forever || (!t.started() && metav1.HasAnnotation(secret.ObjectMeta, keys.RetainVolumes))
	}
	if forever {
		return metav1.Time{}, err
	}
	return metav1.NewTime(deletedAt.Add(period)), err
}
