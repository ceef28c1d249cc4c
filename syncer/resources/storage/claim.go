package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/component-helpers/storage/volume"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// claimRetry is how soon a change that was refused, such as growth beyond a quota, is tried again.
const claimRetry = time.Minute

// claims go down, and the super cluster binds them. A pod goes down only after each of its claims has been reconciled
// without error, so there is an error whenever the name could lead it to other data than the claim's.
var claims = engine.Controller{
	Name: resources.Claims.Kind,
	Reads: []engine.CacheRef{
		Volumes.TenantCache(), resources.StorageClasses.TenantCache(),
		Volumes.SuperCache(), node.Nodes.SuperCache(), resources.ConfigMaps.SuperCache(),
	},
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
	Reconcile: reconcileClaim,
}

func reconcileClaim(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, wanted := resources.Claims.In(s.Tenant).Get(key.Namespace, key.Name)
	below, exists := resources.Claims.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if exists {
		if _, _, ours := s.Original(below); !ours {
			taken := policy.Refuse("the name %q is taken in the super cluster", key.Name)
			if !wanted {
				return taken
			}
			return resources.Claims.Report(ctx, s, original, taken)
		}
	}
	if wanted && mayTakeVolume(s, original, below) {
		var err error
		if original, err = takeAvailableVolume(ctx, s, original, below); err != nil {
			return resources.Claims.Report(ctx, s, original, err)
		}
	}
	if mine := exists && wanted && holdsDataOf(below, original); wanted && (mine || !exists) {
		if settled, err := settleClaim(ctx, s, original, below); !settled {
			return resources.Claims.Report(ctx, s, original, err)
		}
	} else if wanted && placement.OfClaim(s, original) != s.TargetName && forgotten(s, below) {
		return setAside(ctx, s, nil, below)
	}
	switch {
	case exists && wanted && holdsDataOf(below, original):
		return resources.Claims.Report(ctx, s, original, followClaim(ctx, s, original, below))
	case exists && forgotten(s, below):
		return setAside(ctx, s, original, below)
	case exists:
		return removeClaim(ctx, s, key, below)
	case wanted && original.DeletionTimestamp == nil:
		return resources.Claims.Report(ctx, s, original, createClaim(ctx, s, original))
	case s.References.Has(key):
		return resources.Claims.In(s.Super).CheckNotForeign(ctx, s.Namespace(key.Namespace), key.Name, s.ID)
	}
	return nil
}

// holdsDataOf is also true for a claim that was restored from a backup, with a new UID and its old volume.
func holdsDataOf(below, original *corev1.PersistentVolumeClaim) bool {
	restored := original.Spec.VolumeName != "" && original.Spec.VolumeName == below.Spec.VolumeName
	return translate.IsCopy(below, original) || restored && below.DeletionTimestamp == nil
}

// removeClaim deletes a copy once its original is quite gone. One that is only terminating may still be in use.
func removeClaim(ctx context.Context, s *engine.Session, key engine.Key, below *corev1.PersistentVolumeClaim) error {
	if below.DeletionTimestamp == nil {
		// This destroys data, so the cache's word is not enough.
		original, exists, err := resources.Claims.In(s.Tenant).Fetch(ctx, key.Namespace, key.Name)
		if err != nil {
			return err
		}
		if exists && holdsDataOf(below, original) {
			return fmt.Errorf("%w for the cache to show the claim", engine.ErrWait)
		}
		if err := s.VerifyRemoval(ctx); err != nil {
			return err
		}
		if err := ProtectVolume(ctx, s, below); err != nil {
			return err
		}
		if err := resources.Claims.In(s.Super).Delete(ctx, below); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w for the old claim %q to go", engine.ErrWait, key.Name)
}

func createClaim(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	if err := reserveRetained(ctx, s, original); err != nil {
		return err
	}
	if err := reserveHeld(ctx, s, original); err != nil {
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

// followClaim keeps a claim and its copy in step. The class is not checked again: a profile that is tightened takes no
// data away.
func followClaim(ctx context.Context, s *engine.Session, original, below *corev1.PersistentVolumeClaim) error {
	if name := original.Spec.VolumeName; name != "" && name != below.Spec.VolumeName {
		return policy.Refuse("spec.volumeName: the super cluster chooses this claim's volume, and it is not %q", name)
	}
	original, err := showBinding(ctx, s, original, below)
	if below.DeletionTimestamp != nil {
		return errors.Join(err, policy.Refuse("persistentvolumeclaim %q is being deleted in the super cluster", below.Name))
	}
	if err = errors.Join(err, updateClaim(ctx, s, original, below)); !engine.Refused(err) {
		return err
	}
	// The volume is as good as it was, so a change that is refused holds up no pod.
	_ = resources.Claims.Report(ctx, s, original, err)
	s.EnqueueAfter(resources.Claims.Key(original.Namespace, original.Name), claimRetry)
	return nil
}

func updateClaim(ctx context.Context, s *engine.Session, original, below *corev1.PersistentVolumeClaim) error {
	selected, refused := selectedNode(s, original)
	if below.Spec.VolumeName != "" {
		// The volume is made, and the node may since have gone.
		refused = nil
	}
	want := translateClaim(s.Settings, original, volume.GetPersistentVolumeClaimClass(below), selected)
	want.Spec.Resources.Requests = claimRequests(original, below)
	countWithVolume(s, want, below.Spec.VolumeName)
	_, err := resources.Claims.In(s.Super).Put(ctx, want, func(existing, want *corev1.PersistentVolumeClaim) {
		existing.Spec.Resources.Requests = want.Spec.Resources.Requests
	})
	return errors.Join(refused, s.Policy.CheckClaimAttributes(original), err)
}

// showBinding writes in a binder's order: the volume, the claim, its status. It returns the claim as it then is.
func showBinding(ctx context.Context, s *engine.Session, original, below *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	if below.Spec.VolumeName != "" && original.Spec.VolumeName == "" {
		if err := s.Sync(ctx, Volumes.Key("", below.Spec.VolumeName)); err != nil && !engine.Refused(err) {
			return original, err
		}
	}
	if changed := boundLike(original, below); !equality.Semantic.DeepEqual(changed, original) {
		reply, err := resources.Claims.In(s.Tenant).Patch(ctx, original, changed)
		if err != nil {
			return original, err
		}
		original = reply
	}
	return original, showClaimStatus(ctx, s, original, below)
}

func showClaimStatus(ctx context.Context, s *engine.Session, original, below *corev1.PersistentVolumeClaim) error {
	changed := original.DeepCopy()
	if changed.Status = claimStatus(s.Settings, original, below); equality.Semantic.DeepEqual(changed.Status, original.Status) {
		return nil
	}
	_, err := resources.Claims.In(s.Tenant).MirrorStatus(ctx, changed, translate.Hash(changed.Status))
	return err
}
