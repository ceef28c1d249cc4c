package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// targetStartTimeout is the least time that a target has to start a tenant's DNS, or to take a pod's claims.
const targetStartTimeout = time.Minute

// targetPodPlacer is the [pod.Placer] of a target. Unlike the home cluster, a target has other names for its nodes than
// the tenant sees, has to be prepared for the tenant's first pod, and is given up on if it fails.
type targetPodPlacer struct{ podPlacer }

// Choose translates the names of nodes into the target's own.
func (p targetPodPlacer) Choose(s *engine.Session, original *corev1.Pod, namespace map[string]string, custom []podtranslate.CustomNode) (podtranslate.Placement, error) {
	custom = slices.Clone(custom)
	for i, n := range custom {
		custom[i].View = node.Unprefixed(n.View, n.Source)
	}
	local := podtranslate.Localizer{
		Target:   s.TargetName,
		Hostname: func(value string) (string, bool) { return node.Hostname(s, value) },
		Node: func(name string) (string, bool) {
			source, ok := node.InSuper(s, name)
			return ptr.Deref(source, corev1.Node{}).Name, ok
		},
	}.Pod(original)
	// A pod bursts to a cell only from the home cluster.
	where, _ := s.Policy.ChoosePlacement(cmp.Or(original.Annotations[keys.Placement], namespace[keys.Placement]))
	if where == infrav1.PlaceBurst && local.Spec.NodeName != names.CellNode {
		return podtranslate.Place(s.Policy, local, custom), nil
	}
	return p.podPlacer.Choose(s, local, namespace, custom)
}

// BeforeCreate hands a pod over if it belongs in another cluster.
func (p targetPodPlacer) BeforeCreate(ctx context.Context, s *engine.Session, pending pod.Pending) (bool, error) {
	moved, err := p.move(ctx, s, pending, false)
	return !moved, showObstruction(ctx, s, pending.Original, err)
}

// Create hands the pod over if the target keeps failing to take it.
func (p targetPodPlacer) Create(ctx context.Context, s *engine.Session, pending pod.Pending, create func(context.Context) error) error {
	err := createInTarget(ctx, s, pending.Original, create)
	if stalled(s, pending.Original, err) {
		if moved, moveErr := p.move(ctx, s, pending, true); moved || moveErr != nil {
			err = moveErr
		}
	}
	return showObstruction(ctx, s, pending.Original, err)
}

func createInTarget(ctx context.Context, s *engine.Session, original *corev1.Pod, create func(context.Context) error) error {
	// A target that hangs must leave the reconcile time to say so, and to hand the pod over.
	ctx, cancel := context.WithTimeout(ctx, targetcluster.RequestTimeout)
	defer cancel()
	if err := checkOtherClusters(s, original); err != nil {
		return err
	}
	if err := prepareTarget(ctx, s, original); err != nil {
		return err
	}
	if err := create(ctx); err != nil {
		return err
	}
	if s.Unrouted {
		resources.Pods.Warn(ctx, s, original, targetcluster.UnroutedReason,
			fmt.Sprintf("The target %q is on a network of its own: the pod reaches only the pods there, also through Services", s.TargetName))
	}
	return nil
}

// prepareTarget returns nil once the target has what each of the tenant's pods needs there.
func prepareTarget(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	// Policies and Services follow a pod by an index, which shows its assigned cluster a moment after the cache does.
	if !slices.Contains(resources.AssignedTo(s, s.TargetName, original.Namespace), toolscache.MetaObjectToName(original)) {
		return fmt.Errorf("%w for the pod's assigned cluster to be known", engine.ErrWait)
	}
	if _, err := s.SuperNamespace(ctx, metav1.NamespaceSystem); err != nil {
		return err
	}
	if !peeraddresses.Of(s).Has(s.TargetName) || !dns.Answers(s) {
		return fmt.Errorf("%w for this cluster's DNS to run there, which needs room on a node and a way to this cluster's API server", engine.ErrWait)
	}
	if _, err := s.SuperNamespace(ctx, original.Namespace); err != nil {
		return err
	}
	return s.Sync(ctx, serviceLinksKey(original.Namespace))
}

// obstructs reports whether an error is the target's own. A lost race is not, nor is what a quota or the profile would refuse anywhere.
func obstructs(err error) bool {
	_, anywhere := errors.AsType[policy.Refusal](err)
	return err != nil && !anywhere && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !errors.Is(err, context.Canceled)
}

// stalled reports whether a target has obstructed a pod for so long that another cluster may try.
func stalled(s *engine.Session, original *corev1.Pod, err error) bool {
	if !obstructs(err) {
		return false
	}
	left := max(s.Policy.MoveAfter(), targetStartTimeout) - s.Clock().Since(targetcluster.PlacementHistoryOf(original).Since)
	if left > 0 {
		s.EnqueueAfter(resources.Pods.Key(original.Namespace, original.Name), left)
	}
	return left <= 0
}

// showObstruction returns err, and shows it on the pod if it is the target's own. The pod controller shows refusals.
func showObstruction(ctx context.Context, s *engine.Session, original *corev1.Pod, err error) error {
	if !obstructs(err) || engine.Refused(err) {
		return err
	}
	return errors.Join(err, showWait(ctx, s, original, err))
}
