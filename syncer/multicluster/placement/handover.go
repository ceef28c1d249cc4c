package placement

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// assignment is the protocol by which a pod or a claim changes clusters, and never has a copy in two:
//
//  1. Only the session of the assigned cluster creates a copy, or hands the object over.
//  2. That session first deletes its copy. The deletion has the copy's resource version as a precondition, so it fails if
//     the copy has got a node or a volume meanwhile.
//  3. It asks its API server, not its cache, whether the copy is gone.
//  4. It writes the next cluster on the tenant's object. That write fails if the object has changed since it was read.
//
// A restore or a `kubectl replace` can lose what was written. A session that has a committed copy then adopts the object.
type assignment[T client.Object] struct {
	resource engine.Resource[T]
	// clusterOf returns an object's assigned cluster.
	clusterOf func(s *engine.Session, original T) string
	// blocks reports whether an object of the same name in the super cluster forbids a hand-over, which then returns errBlocked.
	blocks     func(stored, original T) bool
	errBlocked error
	// contests reports whether an object of the same name in the assigned cluster forbids an adoption.
	contests func(assigned *engine.Session, stored, original T) bool
	// write stores the assignment that changed has.
	write func(ctx context.Context, s *engine.Session, original, changed T) error
}

// handOver gives up an object that the session owns. Changed is the object with its next assignment.
func (a assignment[T]) handOver(ctx context.Context, s *engine.Session, original, changed T) error {
	// A request that timed out may have created a copy all the same.
	stored, exists, err := a.resource.In(s.Super).Fetch(ctx, s.Namespace(original.GetNamespace()), original.GetName())
	if err != nil {
		return err
	}
	if exists && a.blocks(stored, original) {
		return a.errBlocked
	}
	return a.write(ctx, s, original, changed)
}

// adopt takes an object that the session does not own, unless the assigned cluster has a copy that contests it. Changed is
// the object as assigned to the session's cluster.
func (a assignment[T]) adopt(ctx context.Context, s *engine.Session, original, changed T) (adopted bool, err error) {
	if assigned := s.Sessions().In(a.clusterOf(s, original)); assigned != nil && a.contestedIn(assigned, original) {
		return false, nil
	}
	return true, a.write(ctx, s, original, changed)
}

func (a assignment[T]) contestedIn(s *engine.Session, original T) bool {
	stored, ok := a.resource.In(s.Super).Get(s.Namespace(original.GetNamespace()), original.GetName())
	return ok && a.contests(s, stored, original)
}
