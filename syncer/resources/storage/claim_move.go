package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// settleClaim reports whether the claim belongs in the session's cluster, and otherwise takes it a step on its way.
// Below is its copy here, or nil. A copy that may have a volume is never given up.
func settleClaim(ctx context.Context, s *engine.Session, original, below *corev1.PersistentVolumeClaim) (settled bool, err error) {
	if len(s.Clusters().Targets()) == 0 && original.Annotations[keys.Placement] == "" {
		return true, nil
	}
	here, holder, key := s.TargetName, placement.OfClaim(s, original), resources.Claims.Key(original.Namespace, original.Name)
	rooted := below != nil && placement.Rooted(s, below)
	switch {
	case holder != here && rooted:
		return false, reclaim(ctx, s, original, holder)
	case holder != here && below != nil:
		return false, withdraw(ctx, s, below)
	case holder != here && s.References.Has(key):
		if at := s.Sessions().In(holder); at != nil {
			at.Enqueue(key)
		}
		return false, fmt.Errorf("%w for the claim %q to come from %s", engine.ErrWait, original.Name, targetcluster.Placement(holder))
	case holder != here:
		return false, nil
	case rooted || original.DeletionTimestamp != nil || original.Spec.VolumeName != "":
		return true, nil
	case below == nil && rootedElsewhere(s, original):
		return false, errMoving
	}
	if err := placement.AwaitHistory(s, original); err != nil && below == nil {
		return false, err
	}
	next, err := claimDestination(s, original)
	switch {
	case err != nil || next == here:
		return err == nil, err
	case below != nil:
		return false, withdraw(ctx, s, below)
	}
	// A request that timed out may have made a copy all the same.
	if _, exists, err := resources.Claims.In(s.Super).Fetch(ctx, s.Namespace(key.Namespace), key.Name); exists || err != nil {
		return false, cmp.Or(err, errMoving)
	}
	return false, cmp.Or(recordHolder(ctx, s, original, next), errMoving)
}

// errMoving keeps a pod from going down without its claim.
var errMoving = fmt.Errorf("%w for a claim that is on its way to another cluster", engine.ErrWait)

// claimDestination has a claim that is not pinned stay while a pod here names it, and else go to one that does.
func claimDestination(s *engine.Session, claim *corev1.PersistentVolumeClaim) (string, error) {
	if cluster, pinned := placement.Pin(s, claim); pinned {
		return cluster, placement.Closed(s, cluster)
	}
	key := resources.Claims.Key(claim.Namespace, claim.Name)
	for _, session := range append([]*engine.Session{s}, s.Sessions().Synced()...) {
		if session.References.Has(key) && placement.Closed(s, session.TargetName) == nil {
			return session.TargetName, nil
		}
	}
	if placement.Closed(s, s.TargetName) != nil {
		return "", nil
	}
	return s.TargetName, nil
}

// withdraw has the version as a precondition, as a scheduler may be choosing the volume's node now.
func withdraw(ctx context.Context, s *engine.Session, below *corev1.PersistentVolumeClaim) (err error) {
	if below.DeletionTimestamp == nil {
		err = resources.Claims.In(s.Super).Delete(ctx, below, client.Preconditions{ResourceVersion: &below.ResourceVersion})
	}
	return cmp.Or(err, errMoving)
}

// reclaim mends the record of a claim whose data is here, as after a `kubectl replace` or a restore.
func reclaim(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim, holder string) error {
	if at := s.Sessions().In(holder); at != nil && rootedAt(at, original) {
		return policy.Refuse("the claim has a second volume in %s, which is kept until the claim is deleted", targetcluster.Placement(s.TargetName))
	}
	return cmp.Or(recordHolder(ctx, s, original, s.TargetName), errMoving)
}

func recordHolder(ctx context.Context, s *engine.Session, original *corev1.PersistentVolumeClaim, target string) error {
	changed := original.DeepCopy()
	if metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.Target, target); target == "" {
		delete(changed.Annotations, keys.Target)
	}
	_, err := resources.Claims.In(s.Tenant).Patch(ctx, original, changed)
	return err
}

func rootedAt(s *engine.Session, original *corev1.PersistentVolumeClaim) bool {
	below, ok := resources.Claims.In(s.Super).Get(s.Namespace(original.Namespace), original.Name)
	return ok && holdsDataOf(below, original) && placement.Rooted(s, below)
}

func rootedElsewhere(s *engine.Session, original *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(s.Sessions().Synced(), func(session *engine.Session) bool { return session != s && rootedAt(session, original) })
}
