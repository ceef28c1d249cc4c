package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// claimRetry is how soon a change that was refused, such as growth beyond a quota, is tried again.
const claimRetry = time.Minute

// ErrMoving keeps a pod from being copied while one of its claims has no copy to stay with.
var ErrMoving = fmt.Errorf("%w for a claim that is on its way to another cluster", engine.ErrWait)

// claimController copies claims to the super cluster, which binds them. A pod is copied only after each of its claims has
// been reconciled without error, so there is an error whenever the name could lead the pod to other data than the claim's.
func (r reconciler) claimController() engine.Controller {
	return engine.Controller{
		Name:  resources.Claims.Kind,
		Reads: []engine.CacheRef{Volumes.TenantCache(), Volumes.SuperCache(), node.Nodes.SuperCache()},
		Watches: []engine.Watch{
			resources.Claims.WatchTenant(resources.Claims.EnqueueSelf),
			resources.Claims.WatchSuper(resources.Claims.EnqueueOriginal),
			storageClasses.WatchSuper(func(s *engine.Session, _ engine.Change[*storagev1.StorageClass]) {
				for _, claim := range resources.Claims.In(s.Tenant).List("") {
					if claim.Status.Phase == corev1.ClaimPending {
						s.Enqueue(resources.Claims.Key(claim.Namespace, claim.Name))
					}
				}
			}),
		},
		Reconcile: r.reconcileClaim,
	}
}

func (r reconciler) reconcileClaim(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, wanted := resources.Claims.In(s.Tenant).Get(key.Namespace, key.Name)
	copied, exists := resources.Claims.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if exists {
		if _, _, ours := s.Original(copied); !ours {
			taken := policy.Refuse("the name %q is taken in the super cluster", key.Name)
			if !wanted {
				return taken
			}
			return resources.Claims.Report(ctx, s, original, taken)
		}
	}
	if wanted && r.mayTakeVolume(s, original, copied) {
		var err error
		if original, err = r.takeAvailableVolume(ctx, s, original, copied); err != nil {
			return resources.Claims.Report(ctx, s, original, err)
		}
	}
	if wanted && (!exists || HoldsDataOf(copied, original)) {
		if proceed, err := r.placer.BeforeSync(ctx, s, original, copied); !proceed {
			return resources.Claims.Report(ctx, s, original, err)
		}
	} else if wanted && !r.placer.Owns(s, original) && unconfirmed(s, copied) {
		return setAside(ctx, s, nil, copied)
	}
	switch {
	case exists && wanted && HoldsDataOf(copied, original):
		return resources.Claims.Report(ctx, s, original, syncClaim(ctx, s, original, copied))
	case exists && unconfirmed(s, copied):
		return setAside(ctx, s, original, copied)
	case exists:
		return removeClaim(ctx, s, key, copied)
	case wanted && original.DeletionTimestamp == nil:
		return resources.Claims.Report(ctx, s, original, createClaim(ctx, s, original))
	case s.References.Has(key):
		return resources.Claims.In(s.Super).CheckNotForeign(ctx, s.Namespace(key.Namespace), key.Name, s.ID)
	}
	return nil
}

// HoldsDataOf reports whether a copy holds a claim's data. That is also true
// for a claim that was restored from a backup, with a new UID and its old volume.
func HoldsDataOf(copied, original *corev1.PersistentVolumeClaim) bool {
	restored := original.Spec.VolumeName != "" && original.Spec.VolumeName == copied.Spec.VolumeName
	return translate.IsCopy(copied, original) || restored && copied.DeletionTimestamp == nil
}

// MayHaveVolume reports whether a claim's copy has a volume, or may be getting one. Such a copy is never withdrawn.
func MayHaveVolume(s *engine.Session, copied *corev1.PersistentVolumeClaim) bool {
	class, ok := resources.StorageClasses.In(s.Super).Get("", volume.GetPersistentVolumeClaimClass(copied))
	return copied.Spec.VolumeName != "" || copied.Annotations[volume.AnnSelectedNode] != "" || ok && !WaitsForPod(class)
}

// Withdraw deletes a copy that has no volume, and returns [ErrMoving] if nothing else fails. The resource version is a
// precondition, because a scheduler may be choosing the volume's node at this moment.
func Withdraw(ctx context.Context, s *engine.Session, copied *corev1.PersistentVolumeClaim) (err error) {
	if copied.DeletionTimestamp == nil {
		err = resources.Claims.In(s.Super).Delete(ctx, copied, client.Preconditions{ResourceVersion: &copied.ResourceVersion})
	}
	return cmp.Or(err, ErrMoving)
}

// removeClaim deletes a copy once its original is really gone. An original that is only terminating may still be in use.
func removeClaim(ctx context.Context, s *engine.Session, key engine.Key, copied *corev1.PersistentVolumeClaim) error {
	if copied.DeletionTimestamp == nil {
		// This destroys data, so ask the API server and not the cache.
		original, exists, err := resources.Claims.In(s.Tenant).Fetch(ctx, key.Namespace, key.Name)
		if err != nil {
			return err
		}
		if exists && HoldsDataOf(copied, original) {
			return fmt.Errorf("%w for the cache to show the claim", engine.ErrWait)
		}
		if err := s.VerifyRemoval(ctx); err != nil {
			return err
		}
		if err := ProtectVolume(ctx, s, copied); err != nil {
			return err
		}
		if err := resources.Claims.In(s.Super).Delete(ctx, copied); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w for the old claim %q to go", engine.ErrWait, key.Name)
}

func createClaim(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	if err := reserveKept(ctx, s, original); err != nil {
		return err
	}
	if err := reserveOwned(ctx, s, original); err != nil {
		return errors.Join(err, showClaimStatus(ctx, s, original, nil))
	}
	want, err := admitClaim(s, original)
	if err != nil {
		return errors.Join(err, showClaimStatus(ctx, s, original, nil))
	}
	if _, err := s.SuperNamespace(ctx, original.Namespace); err != nil {
		return err
	}
	if _, err := resources.Claims.In(s.Super).Put(ctx, want, nil); err != nil {
		return err
	}
	for _, waiting := range s.References.Referrers(resources.Claims.Key(original.Namespace, original.Name)) {
		s.Enqueue(waiting)
	}
	return nil
}

// syncClaim keeps a claim and its copy in step. The class is not checked again: a profile that is tightened takes no
// data away.
func syncClaim(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) error {
	if name := original.Spec.VolumeName; name != "" && name != copied.Spec.VolumeName {
		return policy.Refuse("spec.volumeName: the super cluster chooses this claim's volume, and it is not %q", name)
	}
	original, err := showBinding(ctx, s, original, copied)
	if copied.DeletionTimestamp != nil {
		return errors.Join(err, policy.Refuse("persistentvolumeclaim %q is being deleted in the super cluster", copied.Name))
	}
	if err = errors.Join(err, updateClaim(ctx, s, original, copied)); !engine.Refused(err) {
		return err
	}
	// The volume is as good as it was, so a change that is refused holds up no pod.
	_ = resources.Claims.Report(ctx, s, original, err)
	s.EnqueueAfter(resources.Claims.Key(original.Namespace, original.Name), claimRetry)
	return nil
}

func updateClaim(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) error {
	selected, refused := selectedNode(s, original)
	if copied.Spec.VolumeName != "" {
		// The volume is made, and the node may since have gone.
		refused = nil
	}
	want := translateClaim(s.Settings, original, volume.GetPersistentVolumeClaimClass(copied), selected)
	want.Spec.Resources.Requests = claimRequests(original, copied)
	countWithVolume(s, want, copied.Spec.VolumeName)
	_, err := resources.Claims.In(s.Super).Put(ctx, want, func(existing, want *corev1.PersistentVolumeClaim) {
		existing.Spec.Resources.Requests = want.Spec.Resources.Requests
	})
	return errors.Join(refused, s.Policy.CheckClaimAttributes(original), err)
}

// showBinding writes in a binder's order: the volume, the claim, its status. It returns the claim as it then is.
func showBinding(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	if copied.Spec.VolumeName != "" && original.Spec.VolumeName == "" {
		if err := s.Sync(ctx, Volumes.Key("", copied.Spec.VolumeName)); err != nil && !engine.Refused(err) {
			return original, err
		}
	}
	if changed := boundLike(original, copied); !equality.Semantic.DeepEqual(changed, original) {
		reply, err := resources.Claims.In(s.Tenant).Patch(ctx, original, changed)
		if err != nil {
			return original, err
		}
		original = reply
	}
	return original, showClaimStatus(ctx, s, original, copied)
}

func showClaimStatus(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) error {
	changed := original.DeepCopy()
	changed.Status = claimStatus(s.Settings, original, copied)
	if equality.Semantic.DeepEqual(changed.Status, original.Status) {
		return nil
	}
	_, err := resources.Claims.In(s.Tenant).MirrorStatus(ctx, changed, translate.Hash(changed.Status))
	return err
}
