package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
)

func (r *reconciler) create(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	err := r.tryCreate(ctx, s, original)
	if (s.InTarget() && obstructs(err) || errors.Is(err, placement.ErrUnheard)) && !engine.Refused(err) {
		return errors.Join(err, showWait(ctx, s, original, err))
	}
	if !engine.Refused(err) {
		return err
	}
	return errors.Join(resources.Pods.Report(ctx, s, original, err), showRefusal(ctx, s, original, err))
}

func (r *reconciler) tryCreate(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	if err := podtranslate.Check(s.Settings, original); err != nil {
		return err
	}
	placement, err := place(s, original)
	if err != nil {
		return err
	}
	if passed, err := r.route(ctx, s, original, placement, false); passed || err != nil {
		return err
	}
	if awaitsTenantScheduler(s, original, placement) {
		if placement.Bursts {
			burstDue(s, original, original)
		}
		return nil
	}
	if err := checkNode(s, original, placement); err != nil {
		return err
	}
	if err = r.send(ctx, s, original, placement); s.InTarget() && stalled(s, original, err) {
		if passed, failure := r.route(ctx, s, original, placement, true); passed || failure != nil {
			return failure
		}
	}
	return err
}

// send makes the copy, after all that it reads: a kubelet does not wait for what is optional.
func (r *reconciler) send(ctx context.Context, s *engine.Session, original *corev1.Pod, placement podtranslate.Placement) error {
	if s.InTarget() {
		// A target that hangs must leave the reconcile time to say so, and to pass the pod on.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, targetcluster.RequestTimeout)
		defer cancel()
	}
	around := podtranslate.Surroundings{HelperImage: r.helperImage, Placement: placement}
	if class := original.Spec.PriorityClassName; s.Policy.AllowsPriority(class) {
		if _, ok := resources.PriorityClasses.In(s.Super).Get("", class); ok {
			around.PriorityClass = class
		}
	}
	err := checkPredecessors(s, original)
	if err == nil && s.InTarget() {
		err = settleIn(ctx, s, original)
	}
	if err != nil {
		return err
	}
	if around.Resolver, err = service.Resolver(s); err != nil {
		return err
	}
	if around.Namespace, err = s.SuperNamespace(ctx, original.Namespace); err != nil {
		return err
	}
	if err = syncReferences(ctx, s, original); err != nil {
		return err
	}
	if err = s.Sync(ctx, fixturesKey(original.Namespace)); err != nil {
		return err
	}
	if err = networkpolicy.Prepare(ctx, s, original); err != nil {
		return err
	}
	below := podtranslate.Pod(s.Settings, original, around)
	networkpolicy.Label(s, original, below)
	if needsHold(original, below) {
		podtranslate.Hold(below)
	} else if !podtranslate.Held(below) {
		below.Annotations[keys.StopIfUnbound] = "true"
	}
	if err = checkUnsent(ctx, s, original, below); err != nil {
		return err
	}
	if _, err = resources.Pods.In(s.Super).CreateOwn(ctx, below); err != nil {
		return err
	}
	if s.Unrouted {
		resources.Pods.Warn(ctx, s, original, targetcluster.UnroutedReason,
			fmt.Sprintf("The target %q is on a network of its own: the pod reaches only the pods there, also through Services", s.TargetName))
	}
	if grace := below.Spec.TerminationGracePeriodSeconds; !ptr.Equal(grace, original.Spec.TerminationGracePeriodSeconds) {
		_ = resources.Pods.Report(ctx, s, original, s.Policy.Forbid("spec.terminationGracePeriodSeconds", fmt.Sprintf("more than %d, so the pod runs with that", *grace)))
	}
	return nil
}

// syncReferences sends down what the pod names, and makes sure that no name leads to something of the super cluster's.
func syncReferences(ctx context.Context, s *engine.Session, pod *corev1.Pod) error {
	refs := podtranslate.References(pod)
	for _, ref := range refs {
		if !s.References.Has(ref) {
			// The cache shows a pod a moment before its references are recorded.
			return fmt.Errorf("%w for the pod's references to be known", engine.ErrWait)
		}
		err := s.Sync(ctx, ref)
		if err != nil {
			return err
		}
		switch ref.Controller {
		case resources.ConfigMaps.Kind:
			err = checkAbsent(ctx, s, resources.ConfigMaps, ref)
		case resources.Secrets.Kind:
			err = checkAbsent(ctx, s, resources.Secrets, ref)
		case resources.Claims.Kind:
			err = checkClaim(s, pod, ref.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkAbsent asks the server about a name that has no copy.
func checkAbsent[T client.Object](ctx context.Context, s *engine.Session, r engine.Resource[T], ref engine.Key) error {
	namespace, name := s.Namespace(ref.Namespace), mapping.Data(ref.Name)
	below, cached := r.In(s.Super).Get(namespace, name)
	if !cached {
		return r.In(s.Super).CheckNotForeign(ctx, namespace, name, s.ID)
	}
	// A super controller may have passed our labels on to something of its own.
	if _, _, copied := s.Original(below); !copied {
		return policy.Refuse("the super cluster has a %s %q of its own in this namespace; use another name", r.Kind, ref.Name)
	}
	return nil
}

// checkClaim holds a pod back for the reasons that a scheduler would.
func checkClaim(s *engine.Session, pod *corev1.Pod, name string) error {
	claim, ok := resources.Claims.In(s.Tenant).Get(pod.Namespace, name)
	ephemeral := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Ephemeral != nil && podtranslate.EphemeralClaim(pod.Name, v) == name
	})
	switch {
	case !ok && ephemeral:
		return fmt.Errorf("%w for the ephemeral volume's claim %q", engine.ErrWait, name)
	case !ok:
		return policy.Refuse("persistentvolumeclaim %q not found", name)
	case claim.DeletionTimestamp != nil:
		return policy.Refuse("persistentvolumeclaim %q is being deleted", name)
	case ephemeral && !metav1.IsControlledBy(claim, pod):
		return policy.Refuse("persistentvolumeclaim %q was not created for this pod", name)
	}
	return nil
}
