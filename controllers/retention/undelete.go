package retention

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// undelete puts the kept data back in a tenant's namespace, except for the keys of a NestedControlPlane, whose
// controller creates them. It writes nothing unless confirm returns nil.
func (c *Controller) undelete(ctx context.Context, t *tenant, record *infrav1.DeletedTenantRecord, saved *retained.Saved, confirm func() error) error {
	switch {
	case c.purgeDue(record):
		return pending("Waiting for the data of the deleted tenant with this id to be purged")
	case record.Spec.ClusterName != t.clusterName():
		return refuse("is that of the deleted tenant %q, which can come back only under that name", record.Spec.ClusterName)
	case t.deleting():
		return pending("The Cluster is being deleted")
	case t.hasOurControlPlane() && t.cp == nil:
		return pending("Waiting for the NestedControlPlane %s", t.cluster.Spec.ControlPlaneRef.Name)
	case record.Spec.Manifests == "":
		return nil
	case saved == nil:
		return pending("The deleted tenant's keys are missing: an admin must restore the Secret %s", retained.SavedKey(c.Namespace, t.id()))
	}
	was, err := retained.Decode(record.Spec.Manifests)
	if err != nil {
		return err
	}
	if before, now := storageOf(was.ControlPlane), storageOf(t.cp); before != now {
		return refuse("is that of a deleted tenant with %s, and this one has %s: use 'kubectl nested undelete', or purge that one", before, now)
	}
	if t.cp == nil {
		if err := confirm(); err != nil {
			return err
		}
		return c.undeleteSecrets(ctx, t, saved)
	}
	for _, claim := range saved.Claims {
		if err := c.undeleteEtcdClaim(ctx, t, &claim, confirm); err != nil {
			return err
		}
	}
	return nil
}

// storageOf says where a control plane, which may be nil, has its data.
func storageOf(cp *controlplanev1.NestedControlPlane) string {
	switch {
	case cp == nil:
		return "no NestedControlPlane"
	case cp.Spec.Etcd.External != nil:
		return "the external etcd " + cp.Spec.Etcd.External.SecretName
	case cp.Spec.Etcd.Storage.Ephemeral:
		return "an etcd with no disk"
	}
	return "an etcd on volumes"
}

// undeleteSecrets creates the Secrets of an adopted tenant.
func (c *Controller) undeleteSecrets(ctx context.Context, t *tenant, saved *retained.Saved) error {
	for _, secret := range saved.Secrets {
		secret.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: t.cluster.Name, UID: t.cluster.UID},
		}
		if err := c.Client.Create(ctx, &secret, ssa.FieldManager); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// undeleteEtcdClaim reserves a kept volume for one of etcd's claims, and makes that claim.
func (c *Controller) undeleteEtcdClaim(ctx context.Context, t *tenant, claim *corev1.PersistentVolumeClaim, confirm func() error) error {
	volume, err := find[corev1.PersistentVolume](ctx, c.Live, client.ObjectKey{Name: claim.Spec.VolumeName})
	// Without this volume the other members or a backup may still suffice, and the syncer deletes nothing for an empty
	// etcd.
	if volume == nil || volume.Labels[keys.EtcdRetainedFor] != t.id() {
		return err
	}
	switch existing, err := find[corev1.PersistentVolumeClaim](ctx, c.Live, t.key(claim.Name)); {
	case err != nil:
		return err
	case existing != nil && existing.DeletionTimestamp == nil && existing.Spec.VolumeName == volume.Name:
		return nil
	case existing != nil:
		return pending("The kept volume %s needs the name of the PersistentVolumeClaim %s: delete that claim, or purge what is kept with "+
			"'kubectl nested delete %s --purge --tenant-id %s'", volume.Name, claim.Name, t.clusterName(), t.id())
	}
	if ref := volume.Spec.ClaimRef; ref != nil && (ref.Namespace != claim.Namespace || ref.Name != claim.Name) {
		return pending("The kept volume %s has been given to another claim", volume.Name)
	}
	if err := confirm(); err != nil {
		return err
	}
	reserved := volume.DeepCopy()
	reserved.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name}
	if err := c.patch(ctx, volume, reserved); err != nil {
		return err
	}
	// A topology gives each control plane a new name.
	claim.Labels = labels.Merge(claim.Labels, t.workload().Labels(names.Etcd))
	return c.Client.Create(ctx, claim, ssa.FieldManager)
}
