package retention

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
)

// keepEtcdVolumes makes etcd's volumes outlast their claims. It appends to kept the claims that an undelete is to
// create.
func (c *Controller) keepEtcdVolumes(ctx context.Context, t *tenant, kept []corev1.PersistentVolumeClaim) ([]corev1.PersistentVolumeClaim, error) {
	claims, err := t.etcdClaims(ctx, c.Live)
	if err != nil {
		return nil, err
	}
	for _, claim := range slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName == "" }) {
		volume, err := find[corev1.PersistentVolume](ctx, c.Live, client.ObjectKey{Name: claim.Spec.VolumeName})
		if err != nil {
			return nil, err
		}
		// Anyone who can write a claim can name any volume in it.
		if !reservedFor(volume, &claim) || (volume.Spec.ClaimRef.UID != "" && volume.Spec.ClaimRef.UID != claim.UID) {
			continue
		}
		if err := c.keepVolume(ctx, t, volume); err != nil {
			return nil, err
		}
		// The successor of a deleted claim may have got an empty volume.
		if !slices.ContainsFunc(kept, func(other corev1.PersistentVolumeClaim) bool { return other.Name == claim.Name }) {
			kept = append(kept, corev1.PersistentVolumeClaim{ObjectMeta: retained.Meta(&claim), Spec: claim.Spec})
		}
	}
	return kept, nil
}

// keepUnclaimedEtcdVolumes takes over the volumes whose claims were deleted while etcd needed them, and returns a claim for each.
func (c *Controller) keepUnclaimedEtcdVolumes(ctx context.Context, t *tenant) (claims []corev1.PersistentVolumeClaim, _ error) {
	if t.cp == nil {
		return nil, nil
	}
	store := &controlplanev1.NestedEtcd{}
	store.Namespace, store.Spec.ClusterName, store.Spec.ControlPlaneName = t.nc.Namespace, t.clusterName(), t.cp.Name
	for _, kept := range t.cp.Status.Etcd.KeptVolumes {
		volume, err := find[corev1.PersistentVolume](ctx, c.Live, client.ObjectKey{Name: kept.Name})
		if err != nil {
			return nil, err
		}
		claim := workload.MemberClaim(store, kept.Ordinal)
		// Anyone who can write the status can name any volume in it.
		if !reservedFor(volume, claim) {
			continue
		}
		// With no UID in its claimRef, the volume would be bound to the claim of the next tenant of this name.
		if volume.Spec.ClaimRef.UID == "" && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			before := volume.DeepCopy()
			volume.Spec.ClaimRef.UID = volume.UID
			if err := c.patch(ctx, before, volume); err != nil {
				return nil, err
			}
		}
		if err := c.keepVolume(ctx, t, volume); err != nil {
			return nil, err
		}
		claim.Spec.VolumeName, claim.Spec.StorageClassName, claim.Spec.Resources.Requests = volume.Name, &volume.Spec.StorageClassName, volume.Spec.Capacity
		claims = append(claims, *claim)
	}
	return claims, nil
}

func (c *Controller) keepVolume(ctx context.Context, t *tenant, volume *corev1.PersistentVolume) error {
	return retained.Keep(ctx, c.Client, volume, labels.Set{keys.EtcdRetainedFor: t.id(), keys.RetainedIn: t.nc.Namespace},
		map[string]string{keys.Name: volume.Spec.ClaimRef.Name})
}

// reservedFor reports whether a volume, which may be nil, refers to a claim's name.
func reservedFor(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return volume != nil && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.Namespace == claim.Namespace && volume.Spec.ClaimRef.Name == claim.Name
}
