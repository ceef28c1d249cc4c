package retained

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Keep makes a volume outlast its claim, adds labels and annotations, and notes the reclaim policy that it had.
func Keep(ctx context.Context, c client.Writer, volume *corev1.PersistentVolume, withLabels, withAnnotations map[string]string) error {
	kept := volume.DeepCopy()
	kept.Labels, kept.Annotations = labels.Merge(kept.Labels, withLabels), labels.Merge(kept.Annotations, withAnnotations)
	if !metav1.HasAnnotation(kept.ObjectMeta, keys.ReclaimPolicy) {
		kept.Annotations[keys.ReclaimPolicy] = string(volume.Spec.PersistentVolumeReclaimPolicy)
	}
	kept.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	return patch(ctx, c, volume, kept)
}

// Returned returns a copy of a volume as it was before Keep.
func Returned(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	back := volume.DeepCopy()
	policy := &back.Spec.PersistentVolumeReclaimPolicy
	*policy = cmp.Or(corev1.PersistentVolumeReclaimPolicy(volume.Annotations[keys.ReclaimPolicy]), *policy)
	for _, key := range []string{keys.RetainedFor, keys.EtcdRetainedFor, keys.RetainedIn} {
		delete(back.Labels, key)
	}
	for _, key := range []string{keys.ReclaimPolicy, keys.Namespace, keys.Name} {
		delete(back.Annotations, key)
	}
	return back
}

// Free hands a purged tenant's volumes in one cluster back to their provisioner. A volume whose StorageClass retains it
// stays.
func Free(ctx context.Context, r client.Reader, c client.Writer, id, namespace string) error {
	for _, selector := range []client.MatchingLabels{
		{keys.RetainedFor: id, keys.RetainedIn: namespace}, {keys.EtcdRetainedFor: id, keys.RetainedIn: namespace}, {keys.Tenant: id},
	} {
		var volumes corev1.PersistentVolumeList
		if err := r.List(ctx, &volumes, selector); err != nil {
			return err
		}
		for i := range volumes.Items {
			if err := patch(ctx, c, &volumes.Items[i], freed(&volumes.Items[i], id)); err != nil {
				return err
			}
		}
	}
	return nil
}

func freed(volume *corev1.PersistentVolume, id string) *corev1.PersistentVolume {
	if TakenBack(volume, id) {
		return Disowned(volume)
	}
	free := Returned(volume)
	policy := &free.Spec.PersistentVolumeReclaimPolicy
	*policy = cmp.Or(corev1.PersistentVolumeReclaimPolicy(volume.Annotations[keys.SuperReclaimPolicy]), *policy)
	delete(free.Labels, keys.Tenant)
	delete(free.Annotations, keys.SuperReclaimPolicy)
	// A volume that is reserved for a claim is Available, and only a Released volume is deleted.
	if ref := free.Spec.ClaimRef; ref != nil && ref.UID == "" {
		ref.UID = volume.UID
	}
	return free
}

func patch(ctx context.Context, c client.Writer, before, after *corev1.PersistentVolume) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	if err := c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("the volume %s: %w", before.Name, err)
	}
	return nil
}
