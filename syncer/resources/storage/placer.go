package storage

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Placer decides which super cluster holds a claim. [SingleCluster] shows what each method comes to when there is only one.
// The methods run in the session that they are given.
type Placer interface {
	// Owns reports whether a tenant's claim, or its view of a volume, belongs to the session's cluster.
	Owns(s *engine.Session, obj client.Object) bool
	// Owner returns the session that owns such an object, or nil while its cluster does not answer.
	Owner(s *engine.Session, obj client.Object) *engine.Session
	// BeforeSync reports whether the session is to create or update a claim's copy, which may be nil. If not, BeforeSync
	// takes the next step of moving the claim, and returns an error for as long as a pod here must wait for that.
	BeforeSync(ctx context.Context, s *engine.Session, original, copied *corev1.PersistentVolumeClaim) (proceed bool, err error)

	VolumePlacer
}

// VolumePlacer is the part of a [Placer] that keeps a claim and its volume in the same cluster.
type VolumePlacer interface {
	// HasVolumeElsewhere reports whether a claim has a volume in another cluster, or may be getting one there.
	HasVolumeElsewhere(s *engine.Session, original *corev1.PersistentVolumeClaim) bool
	// Colocated reports whether a volume is in the cluster where a claim would get a new one.
	Colocated(s *engine.Session, original *corev1.PersistentVolumeClaim, view *corev1.PersistentVolume) bool
	// AssignWithVolume edits a claim, which the caller then writes, so that it belongs to a volume's cluster.
	AssignWithVolume(s *engine.Session, changed *corev1.PersistentVolumeClaim, view *corev1.PersistentVolume)
	// MarkView returns a volume's view with what tells the tenant which cluster the volume is in.
	MarkView(s *engine.Session, view *corev1.PersistentVolume) *corev1.PersistentVolume
}

// SingleCluster is the [Placer] that leaves every claim in the session's cluster.
type SingleCluster struct{}

// Owns implements [Placer].
func (SingleCluster) Owns(*engine.Session, client.Object) bool { return true }

// Owner implements [Placer].
func (SingleCluster) Owner(s *engine.Session, _ client.Object) *engine.Session { return s }

// BeforeSync implements [Placer].
func (SingleCluster) BeforeSync(_ context.Context, _ *engine.Session, _, _ *corev1.PersistentVolumeClaim) (bool, error) {
	return true, nil
}

// HasVolumeElsewhere implements [VolumePlacer].
func (SingleCluster) HasVolumeElsewhere(*engine.Session, *corev1.PersistentVolumeClaim) bool {
	return false
}

// Colocated implements [VolumePlacer].
func (SingleCluster) Colocated(*engine.Session, *corev1.PersistentVolumeClaim, *corev1.PersistentVolume) bool {
	return true
}

// AssignWithVolume implements [VolumePlacer].
func (SingleCluster) AssignWithVolume(*engine.Session, *corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
}

// MarkView implements [VolumePlacer].
func (SingleCluster) MarkView(_ *engine.Session, view *corev1.PersistentVolume) *corev1.PersistentVolume {
	return view
}
