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

// recordDeletion writes a deleted tenant's record, and then removes the finalizers so that the teardown begins. A tenant
// of which nothing is to be kept gets a record that has already expired, so that only the purge deletes data.
func (c *Controller) recordDeletion(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord) (err error) {
	if hasFinalizer(t.nc) && (record == nil || (record.Spec.UID != t.nc.UID && t.started())) {
		if record, err = c.writeRecord(ctx, t, record); err != nil {
			return err
		}
	}
	if record != nil && asksForPurge(t.nc) {
		if err := c.beginPurge(ctx, record); err != nil {
			return err
		}
	}
	if !hasFinalizer(t.nc) {
		return nil
	}
	if t.cp != nil {
		if err := c.removeFinalizer(ctx, t.cp, keys.Recorded); err != nil {
			return err
		}
	}
	if asksForPurge(t.nc) || !keepsData(record.Spec) {
		return c.removeFinalizer(ctx, t.nc)
	}
	return c.removeFinalizer(ctx, t.nc, keys.RetainVolumes)
}

func keepsData(spec infrav1.DeletedTenantSpec) bool {
	return spec.ExpiresAt.IsZero() || spec.ExpiresAt.After(spec.DeletedAt.Time)
}

// writeRecord saves the keys and keeps the volumes first, so that all data is safe once the record exists. It replaces
// the record of an earlier deletion.
func (c *Controller) writeRecord(ctx context.Context, t *tenant, earlier *infrav1.DeletedTenantRecord) (*infrav1.DeletedTenantRecord, error) {
	spec, err := c.recordSpec(ctx, t)
	if err != nil {
		return nil, err
	}
	record := &infrav1.DeletedTenantRecord{ObjectMeta: metav1.ObjectMeta{Name: t.id()}, Spec: spec}
	metav1.SetMetaDataLabel(&record.ObjectMeta, keys.KeysIn, c.Namespace)
	if filter, ok := t.nc.Labels[clusterv1.WatchLabel]; ok {
		record.Labels[clusterv1.WatchLabel] = filter
	}
	err = c.updateSaved(ctx, c.Live, t, func(saved *retained.Saved) (err error) {
		if err := c.copySecrets(ctx, c.Live, t, saved); err != nil {
			return err
		}
		saved.Targets = sets.List(sets.New(saved.Targets...).Insert(spec.Targets...))
		record.Spec.Targets, saved.Record = saved.Targets, record
		if record.Spec.ExpiresAt, err = c.expiry(ctx, t, saved, spec.DeletedAt); err != nil {
			return err
		}
		// These volumes already have the policy Retain, so they must be labelled for the purge even if nothing is to be
		// kept.
		unclaimed, err := c.keepUnclaimedEtcdVolumes(ctx, t)
		if err != nil || !keepsData(record.Spec) {
			return err
		}
		saved.Claims, err = c.keepEtcdVolumes(ctx, t, unclaimed)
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

// recordSpec returns a record's spec without its expiry.
func (c *Controller) recordSpec(ctx context.Context, t *tenant) (infrav1.DeletedTenantSpec, error) {
	manifests := t.manifests()
	spec := infrav1.DeletedTenantSpec{
		Namespace: t.nc.Namespace, ClusterName: manifests.Cluster.Name, UID: t.nc.UID, DeletedAt: metav1.NewTime(c.Clock.Now()).Rfc3339Copy(),
	}
	var namespace corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: t.nc.Namespace}, &namespace); err != nil {
		return spec, err
	}
	spec.NamespaceLabels = namespace.Labels
	var peerAddresses corev1.ConfigMap
	if err := c.Live.Get(ctx, targetcluster.PeerAddressesKey(mapping.Tenant{Name: t.nc.Name, ID: t.id()}), &peerAddresses); client.IgnoreNotFound(err) != nil {
		return spec, err
	}
	var targets infrav1.TargetList
	if err := c.Live.List(ctx, &targets); err != nil {
		return spec, err
	}
	for _, target := range targets.Items {
		if targetcluster.PeerAddresses(peerAddresses.Data).Has(target.Name) {
			spec.Targets = append(spec.Targets, target.Name)
		}
	}
	var err error
	spec.Manifests, err = manifests.Encode()
	return spec, err
}

// manifests returns the tenant's objects. It substitutes a minimal Cluster for one that is gone.
func (t *tenant) manifests() retained.Manifests {
	m := retained.Manifests{Cluster: t.cluster, Infrastructure: t.nc, ControlPlane: t.cp}
	if m.Cluster != nil {
		return m
	}
	m.Cluster = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: t.nc.Namespace, Name: cmp.Or(t.clusterName(), t.nc.Name)}}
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
	period, forever := retained.Period(&seconds, t.cp, deletedAt.Time)
	for _, secret := range saved.Secrets {
		// The tenant never started on the data that an earlier control plane had retained in the namespace.
		forever = forever || (!t.started() && metav1.HasAnnotation(secret.ObjectMeta, keys.RetainVolumes))
	}
	if forever {
		return metav1.Time{}, err
	}
	return metav1.NewTime(deletedAt.Add(period)), err
}
