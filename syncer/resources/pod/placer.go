package pod

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// Placer decides which super cluster runs a pod. [SingleCluster] shows what each method comes to when there is only one.
// The methods run in the session that they are given.
type Placer interface {
	// Owns reports whether the pod is assigned to the session's cluster. A copy is created only there.
	Owns(s *engine.Session, original *corev1.Pod) bool
	// Adopt is called for a copy of a pod that the session does not own. If it returns false, the copy is deleted.
	Adopt(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) (bool, error)
	// Choose returns where in the session's cluster the pod may run. Its arguments are those of [podtranslate.Choose].
	Choose(s *engine.Session, original *corev1.Pod, namespace map[string]string, custom []podtranslate.CustomNode) (podtranslate.Placement, error)
	// BeforeCreate is called for a pod that has no copy. It returns false if it has assigned the pod to another cluster.
	BeforeCreate(ctx context.Context, s *engine.Session, pending Pending) (proceed bool, err error)
	// Create calls create, which creates the copy, once the session's cluster is ready for the pod.
	Create(ctx context.Context, s *engine.Session, pending Pending, create func(context.Context) error) error
	// OnUnschedulable is called for as long as a copy has no node.
	OnUnschedulable(s *engine.Session, pending Pending) Verdict
}

// Pending is a pod that has no copy on a node.
type Pending struct {
	Original *corev1.Pod
	// Placement is the result of [Placer.Choose].
	Placement podtranslate.Placement
	// Copy is the pod's copy in the session's cluster. If it has none, Copy is one that was recently deleted, or nil.
	Copy *corev1.Pod
}

// Verdict says what becomes of a copy that has no node.
type Verdict int

const (
	// Stay keeps the copy, as there is no other cluster to try. It may burst to a cell.
	Stay Verdict = iota
	// Wait keeps the copy for now. Another cluster is tried before a cell.
	Wait
	// Leave deletes the copy, so that the pod can be assigned to another cluster.
	Leave
)

// SingleCluster is the [Placer] that leaves every pod in the session's cluster.
type SingleCluster struct{}

// Owns implements [Placer].
func (SingleCluster) Owns(*engine.Session, *corev1.Pod) bool { return true }

// Adopt implements [Placer].
func (SingleCluster) Adopt(context.Context, *engine.Session, *corev1.Pod, *corev1.Pod) (bool, error) {
	return true, nil
}

// Choose implements [Placer].
func (SingleCluster) Choose(s *engine.Session, original *corev1.Pod, namespace map[string]string, custom []podtranslate.CustomNode) (podtranslate.Placement, error) {
	return podtranslate.Choose(s.Settings, original, namespace, custom, s.Clock().Now())
}

// BeforeCreate implements [Placer].
func (SingleCluster) BeforeCreate(context.Context, *engine.Session, Pending) (bool, error) {
	return true, nil
}

// Create implements [Placer].
func (SingleCluster) Create(ctx context.Context, _ *engine.Session, _ Pending, create func(context.Context) error) error {
	return create(ctx)
}

// OnUnschedulable implements [Placer].
func (SingleCluster) OnUnschedulable(*engine.Session, Pending) Verdict { return Stay }
