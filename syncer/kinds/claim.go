package kinds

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
)

// claimRetry is how soon a change that was refused, such as growth beyond a quota, is tried again.
const claimRetry = time.Minute

// claims go down, and the super cluster binds them. A pod goes down only after each of its claims has been reconciled
// without error, so there is an error whenever the name could lead it to other data than the claim's.
var claims = engine.Controller{
	Name: resources.Claims.Kind,
	Watches: []engine.Watch{
		resources.Claims.WatchTenant(resources.Claims.EnqueueSelf),
		resources.Claims.WatchSuper(resources.Claims.EnqueueOriginal),
		node.Nodes.WatchSuper(nil),
		storageClasses.WatchSuper(func(t *engine.Session, _ engine.Change[*storagev1.StorageClass]) {
			for _, claim := range resources.Claims.In(t.Tenant).List("") {
				if claim.Status.Phase == corev1.ClaimPending {
					t.Enqueue(resources.Claims.Key(claim.Namespace, claim.Name))
				}
			}
		}),
	},
	Reconcile: reconcileClaim,
}

func reconcileClaim(ctx context.Context, t *engine.Session, key engine.Key) error {
	original, wanted := resources.Claims.In(t.Tenant).Get(key.Namespace, key.Name)
	below, exists := resources.Claims.In(t.Super).Get(t.Namespace(key.Namespace), key.Name)
	if exists {
		if _, _, ours := t.Original(below); !ours {
			taken := policy.Refuse("the name %q is taken in the super cluster", key.Name)
			if !wanted {
				return taken
			}
			return resources.Claims.Report(ctx, t, original, taken)
		}
	}
	if wanted && mayTakeVolume(t, original, below) {
		var err error
		if original, err = takeAvailableVolume(ctx, t, original, below); err != nil {
			return resources.Claims.Report(ctx, t, original, err)
		}
	}
	if mine := exists && wanted && holdsDataOf(below, original); wanted && (mine || !exists) {
		if settled, err := settleClaim(ctx, t, original, below); !settled {
			return resources.Claims.Report(ctx, t, original, err)
		}
	} else if wanted && placement.OfClaim(t, original) != t.TargetName() && forgotten(t, below) {
		return setAside(ctx, t, nil, below)
	}
	switch {
	case exists && wanted && holdsDataOf(below, original):
		return resources.Claims.Report(ctx, t, original, followClaim(ctx, t, original, below))
	case exists && forgotten(t, below):
		return setAside(ctx, t, original, below)
	case exists:
		return removeClaim(ctx, t, key, below)
	case wanted && original.DeletionTimestamp == nil:
		return resources.Claims.Report(ctx, t, original, createClaim(ctx, t, original))
	case t.Wanted(key):
		return resources.Claims.In(t.Super).CheckNotForeign(ctx, t.Namespace(key.Namespace), key.Name, t.ID)
	}
	return nil
}

// holdsDataOf is also true for a claim that was restored from a backup, with a new UID and its old volume.
func holdsDataOf(below, original *corev1.PersistentVolumeClaim) bool {
	restored := original.Spec.VolumeName != "" && original.Spec.VolumeName == below.Spec.VolumeName
	return engine.IsCopy(below, original) || restored && below.DeletionTimestamp == nil
}

// removeClaim deletes a copy once its original is quite gone. One that is only terminating may still be in use.
func removeClaim(ctx context.Context, t *engine.Session, key engine.Key, below *corev1.PersistentVolumeClaim) error {
	if below.DeletionTimestamp == nil {
		// This destroys data, so the cache's word is not enough.
		original, exists, err := resources.Claims.In(t.Tenant).Fetch(ctx, key.Namespace, key.Name)
		if err != nil {
			return err
		}
		if exists && holdsDataOf(below, original) {
			return fmt.Errorf("%w for the cache to show the claim", engine.ErrWait)
		}
		if err := t.VerifyRemoval(ctx); err != nil {
			return err
		}
		if err := protectVolume(ctx, t, below); err != nil {
			return err
		}
		if err := resources.Claims.In(t.Super).Delete(ctx, below); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w for the old claim %q to go", engine.ErrWait, key.Name)
}

func createClaim(ctx context.Context, t *engine.Session, original *corev1.PersistentVolumeClaim) error {
	if err := reserveRetained(ctx, t, original); err != nil {
		return err
	}
	if err := reserveHeld(ctx, t, original); err != nil {
		return errors.Join(err, showClaimStatus(ctx, t, original, nil))
	}
	want, err := admitClaim(t, original)
	if err != nil {
		return errors.Join(err, showClaimStatus(ctx, t, original, nil))
	}
	if _, err := t.SuperNamespace(ctx, original.Namespace); err != nil {
		return err
	}
	if _, err := resources.Claims.In(t.Super).Put(ctx, want, nil); err != nil {
		return err
	}
	for _, waiting := range t.Referrers(resources.Claims.Key(original.Namespace, original.Name)) {
		t.Enqueue(waiting)
	}
	return nil
}

// followClaim keeps a claim and its copy in step. The class is not checked again: a profile that is tightened takes no
// data away.
func followClaim(ctx context.Context, t *engine.Session, original, below *corev1.PersistentVolumeClaim) error {
	if name := original.Spec.VolumeName; name != "" && name != below.Spec.VolumeName {
		return policy.Refuse("spec.volumeName: the super cluster chooses this claim's volume, and it is not %q", name)
	}
	original, err := showBinding(ctx, t, original, below)
	if below.DeletionTimestamp != nil {
		return errors.Join(err, policy.Refuse("persistentvolumeclaim %q is being deleted in the super cluster", below.Name))
	}
	if err = errors.Join(err, updateClaim(ctx, t, original, below)); !engine.Refused(err) {
		return err
	}
	// The volume is as good as it was, so a change that is refused holds up no pod.
	_ = resources.Claims.Report(ctx, t, original, err)
	t.EnqueueAfter(resources.Claims.Key(original.Namespace, original.Name), claimRetry)
	return nil
}

func updateClaim(ctx context.Context, t *engine.Session, original, below *corev1.PersistentVolumeClaim) error {
	selected, refused := selectedNode(t, original)
	if below.Spec.VolumeName != "" {
		// The volume is made, and the node may since have gone.
		refused = nil
	}
	want := translateClaim(t.Settings, original, volume.GetPersistentVolumeClaimClass(below), selected)
	want.Spec.Resources.Requests = claimRequests(original, below)
	countWithVolume(t, want, below.Spec.VolumeName)
	_, err := resources.Claims.In(t.Super).Put(ctx, want, func(existing, want *corev1.PersistentVolumeClaim) {
		existing.Spec.Resources.Requests = want.Spec.Resources.Requests
	})
	return errors.Join(refused, t.Policy.CheckClaimAttributes(original), err)
}

// showBinding writes in a binder's order: the volume, the claim, its status. It returns the claim as it then is.
func showBinding(ctx context.Context, t *engine.Session, original, below *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	if below.Spec.VolumeName != "" && original.Spec.VolumeName == "" {
		if err := t.Sync(ctx, persistentVolumes.Key("", below.Spec.VolumeName)); err != nil && !engine.Refused(err) {
			return original, err
		}
	}
	if changed := boundLike(original, below); !equality.Semantic.DeepEqual(changed, original) {
		reply, err := resources.Claims.In(t.Tenant).Patch(ctx, original, changed)
		if err != nil {
			return original, err
		}
		original = reply
	}
	return original, showClaimStatus(ctx, t, original, below)
}

func showClaimStatus(ctx context.Context, t *engine.Session, original, below *corev1.PersistentVolumeClaim) error {
	changed := original.DeepCopy()
	if changed.Status = claimStatus(t.Settings, original, below); equality.Semantic.DeepEqual(changed.Status, original.Status) {
		return nil
	}
	_, err := resources.Claims.In(t.Tenant).MirrorStatus(ctx, changed, engine.Hash(changed.Status))
	return err
}
