package placement

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/storage"
)

// claimAssignment keeps a claim's assigned cluster in an annotation.
var claimAssignment = assignment[*corev1.PersistentVolumeClaim]{
	resource:   resources.Claims,
	clusterOf:  OfClaim,
	blocks:     func(_, _ *corev1.PersistentVolumeClaim) bool { return true },
	errBlocked: storage.ErrMoving,
	contests: func(assigned *engine.Session, stored, original *corev1.PersistentVolumeClaim) bool {
		return storage.HoldsDataOf(stored, original) && storage.MayHaveVolume(assigned, stored)
	},
	write: func(ctx context.Context, s *engine.Session, original, changed *corev1.PersistentVolumeClaim) error {
		_, err := resources.Claims.In(s.Tenant).Patch(ctx, original, changed)
		return err
	},
}

func assignClaim(claim *corev1.PersistentVolumeClaim, cluster string) *corev1.PersistentVolumeClaim {
	if cluster == engine.Home {
		delete(claim.Annotations, keys.Target)
	} else {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, keys.Target, cluster)
	}
	return claim
}

// claimPlacer is the [storage.Placer] of the home cluster. [targetClaimPlacer] extends it.
type claimPlacer struct{ storage.SingleCluster }

// Owns implements [storage.Placer].
func (claimPlacer) Owns(s *engine.Session, obj client.Object) bool {
	return clusterOf(s, obj) == s.TargetName
}

// Owner implements [storage.Placer].
func (claimPlacer) Owner(s *engine.Session, obj client.Object) *engine.Session {
	return s.Sessions().In(clusterOf(s, obj))
}

// clusterOf returns the cluster of a claim, or of a volume's view.
func clusterOf(s *engine.Session, obj client.Object) string {
	if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok {
		return OfClaim(s, claim)
	}
	return s.Clusters().SourceOf(obj)
}

// BeforeSync implements [storage.Placer]. It never gives up a copy that may have a volume.
func (p claimPlacer) BeforeSync(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) (bool, error) {
	if len(s.Clusters().Targets()) == 0 && original.Annotations[keys.Placement] == "" {
		return true, nil
	}
	hasVolume := copied != nil && storage.MayHaveVolume(s, copied)
	switch assigned := OfClaim(s, original); {
	case assigned != s.TargetName && hasVolume:
		return false, adoptClaim(ctx, s, original)
	case assigned != s.TargetName && copied != nil:
		return false, storage.Withdraw(ctx, s, copied)
	case assigned != s.TargetName:
		return false, requestClaim(s, original, assigned)
	case hasVolume || original.DeletionTimestamp != nil || original.Spec.VolumeName != "":
		return true, nil
	case copied == nil && p.HasVolumeElsewhere(s, original):
		return false, storage.ErrMoving
	}
	if err := awaitTargets(s, original); err != nil && copied == nil {
		return false, err
	}
	next, err := claimDestination(s, original)
	switch {
	case err != nil || next == s.TargetName:
		return err == nil, err
	case copied != nil:
		return false, storage.Withdraw(ctx, s, copied)
	}
	return false, cmp.Or(claimAssignment.handOver(ctx, s, original, assignClaim(original.DeepCopy(), next)), storage.ErrMoving)
}

// adoptClaim repairs the assignment of a claim whose data is in the session's cluster.
func adoptClaim(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim) error {
	adopted, err := claimAssignment.adopt(ctx, s, original, assignClaim(original.DeepCopy(), s.TargetName))
	if !adopted {
		return policy.Refuse("the claim has a second volume in %s, which is kept until the claim is deleted", targetcluster.Placement(s.TargetName))
	}
	return cmp.Or(err, storage.ErrMoving)
}

// requestClaim asks a claim's assigned cluster to hand it over, if a pod in the session's cluster names it.
func requestClaim(s *engine.Session, original *corev1.PersistentVolumeClaim, assigned string) error {
	key := resources.Claims.Key(original.Namespace, original.Name)
	if !s.References.Has(key) {
		return nil
	}
	if owner := s.Sessions().In(assigned); owner != nil {
		owner.Enqueue(key)
	}
	return fmt.Errorf("%w for the claim %q to come from %s", engine.ErrWait, original.Name, targetcluster.Placement(assigned))
}
