package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// byOtherMembers is the value that the manager gives the annotation keys.Replaceable.
const byOtherMembers = "by-other-members"

// guardClaims tells admission which of etcd's claims may be deleted. Of one that is needed and deleted all the same, it
// reports the deletion and keeps the volume.
func (r *Driver) guardClaims(ctx context.Context, run *component.Run, c *clusterState) error {
	if run.Cluster.DeletionTimestamp != nil || run.Namespace.DeletionTimestamp != nil {
		return nil // The teardown decides which volumes are kept.
	}
	status := &c.etcd.Status.Etcd
	if status.Seeding != nil {
		// etcd is being restored from other data. A volume that was kept stays, for an admin to delete.
		status.KeptVolumes = nil
		return r.markClaims(ctx, c)
	}
	for _, i := range slices.Sorted(maps.Keys(c.claims)) {
		if !c.States[i].VolumeLost || !c.needs(i) {
			continue
		}
		run.KeepPods, run.ClaimProblem = true, c.claimProblem(i)
		if err := r.recordVolume(ctx, run, c, i); err != nil {
			return err
		}
	}
	var errs []error
	status.KeptVolumes = slices.DeleteFunc(status.KeptVolumes, func(kept v1alpha1.KeptVolume) bool {
		done, err := r.keepVolume(ctx, c, kept)
		if err != nil {
			errs = append(errs, fmt.Errorf("keeping the volume %s, whose claim was deleted: %w", kept.Name, err))
		}
		return done && err == nil
	})
	return errors.Join(append(errs, r.markClaims(ctx, c))...)
}

// needs reports whether etcd's data or quorum may depend on one member's volume.
func (c *clusterState) needs(ordinal int32) bool {
	if c.hasLeader {
		return !c.Replaceable(ordinal)
	}
	members := c.etcd.Status.Etcd.Members
	return len(members) == 0 || slices.Contains(members, v1alpha1.EtcdMember{Name: c.Member(ordinal)})
}

func (c *clusterState) claimProblem(ordinal int32) health.Problem {
	claim, pod := c.claims[ordinal], c.Member(ordinal)
	message := fmt.Sprintf("The claim %s is being deleted, and etcd needs its data, so %s is neither replaced nor stopped. ", claim.Name, pod)
	switch {
	case claim.DeletionTimestamp == nil:
		message = fmt.Sprintf("The claim %s has lost its volume, and etcd needs its data. If %s still runs, take a backup and restore it", claim.Name, pod)
	case releasedByUser(claim):
		message += "The data goes with that pod"
	default:
		message += fmt.Sprintf("Its volume %s is kept: delete that pod, and the next one gets the volume under a new claim", claim.Spec.VolumeName)
	}
	return health.Problem{Reason: v1alpha1.ClaimDeletedReason, Message: message}
}

// releasedByUser reports whether a person has said that a claim's data may go.
func releasedByUser(claim *corev1.PersistentVolumeClaim) bool {
	value, marked := claim.Annotations[keys.Replaceable]
	return marked && value != byOtherMembers
}

func (r *Driver) markClaims(ctx context.Context, c *clusterState) error {
	if !c.hasLeader && c.serving() {
		return nil // During a leader election nothing new is known.
	}
	var errs []error
	for i, claim := range c.claims {
		if releasedByUser(claim) || claim.DeletionTimestamp != nil {
			continue
		}
		errs = append(errs, ssa.Annotate(ctx, r.Client, claim, func(annotations map[string]string) {
			delete(annotations, keys.Replaceable)
			if c.hasLeader && c.Replaceable(i) {
				annotations[keys.Replaceable] = byOtherMembers
			}
		}))
	}
	return errors.Join(errs...)
}

// recordVolume saves which volume a member's deleted claim has, before the volume is changed or the claim is gone.
func (r *Driver) recordVolume(ctx context.Context, run *component.Run, c *clusterState, ordinal int32) error {
	claim, status := c.claims[ordinal], &c.etcd.Status.Etcd
	recorded := slices.ContainsFunc(status.KeptVolumes, func(kept v1alpha1.KeptVolume) bool { return kept.Ordinal == ordinal })
	if recorded || claim.DeletionTimestamp == nil || claim.Spec.VolumeName == "" || releasedByUser(claim) {
		return nil
	}
	status.KeptVolumes = append(status.KeptVolumes, v1alpha1.KeptVolume{Ordinal: ordinal, Name: claim.Spec.VolumeName})
	r.Events.Eventf(c.etcd, nil, corev1.EventTypeWarning, v1alpha1.ClaimDeletedReason, "KeepVolume", "The claim %s is being deleted: keeping its volume %s", claim.Name, claim.Spec.VolumeName)
	return r.SaveStatus(ctx, run)
}

// keepVolume takes the next step towards a kept volume having a claim again, and reports whether there is none left.
func (r *Driver) keepVolume(ctx context.Context, c *clusterState, kept v1alpha1.KeptVolume) (bool, error) {
	volume, claim := &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}
	key := client.ObjectKeyFromObject(workload.MemberClaim(c.etcd, kept.Ordinal))
	if err := r.Live.Get(ctx, client.ObjectKey{Name: kept.Name}, volume); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	// Whoever can write the status must not reach another's volume by it.
	if ref := volume.Spec.ClaimRef; ref == nil || ref.Namespace != key.Namespace || ref.Name != key.Name {
		return true, nil
	}
	// The claim is read after the volume and past the cache: a claim whose UID is taken off its volume is Lost for good.
	if err := r.Live.Get(ctx, key, claim); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	state, before := c.States[kept.Ordinal], volume.DeepCopy()
	bound := claim.UID != "" && claim.UID == volume.Spec.ClaimRef.UID
	// The StatefulSet's next claim can get an empty volume before this one is reserved for it.
	elsewhere := claim.Spec.VolumeName != "" && claim.Spec.VolumeName != kept.Name
	done := (bound && claim.DeletionTimestamp == nil) || (c.hasLeader && state.Member == nil)
	switch {
	case done:
		releaseVolume(volume)
	case elsewhere && state.Ready && c.claims[kept.Ordinal] != nil && c.claims[kept.Ordinal].UID == claim.UID:
		return true, nil // The member runs on other data. The volume stays, for an admin to delete.
	default:
		retainVolume(volume)
		if !bound {
			volume.Spec.ClaimRef.UID, volume.Spec.ClaimRef.ResourceVersion = "", ""
		}
	}
	if !equality.Semantic.DeepEqual(before, volume) {
		if err := r.Client.Patch(ctx, volume, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), ssa.FieldManager); err != nil {
			return false, err
		}
	}
	if done || !elsewhere || !state.Empty {
		return done, nil
	}
	if err := r.Delete(ctx, claim); err != nil {
		return false, err
	}
	return false, r.Delete(ctx, c.pods[kept.Ordinal])
}

func retainVolume(volume *corev1.PersistentVolume) {
	if was := volume.Spec.PersistentVolumeReclaimPolicy; was != corev1.PersistentVolumeReclaimRetain {
		metav1.SetMetaDataAnnotation(&volume.ObjectMeta, keys.ReclaimPolicy, string(was))
		volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	}
}

// releaseVolume undoes retainVolume.
func releaseVolume(volume *corev1.PersistentVolume) {
	if was := volume.Annotations[keys.ReclaimPolicy]; was != "" {
		volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimPolicy(was)
		delete(volume.Annotations, keys.ReclaimPolicy)
	}
}
