package pod

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
)

// create gives a pod its copy, or shows on the pod why it is refused.
func (r *reconciler) create(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	err := r.tryCreate(ctx, s, original)
	if !engine.Refused(err) {
		return err
	}
	return errors.Join(resources.Pods.Report(ctx, s, original, err), showRefusal(ctx, s, original, err))
}

func (r *reconciler) tryCreate(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	if err := podtranslate.Check(s.Settings, original); err != nil {
		return err
	}
	placement, err := r.placementOf(s, original)
	if err != nil {
		return err
	}
	pending := Pending{Original: original, Placement: placement, Copy: resources.Pods.LastCopy(s, original)}
	if proceed, err := r.placer.BeforeCreate(ctx, s, pending); !proceed || err != nil {
		return err
	}
	if AwaitsTenantScheduler(s, original, placement) {
		if placement.Bursts {
			burstDue(s, original, original)
		}
		return nil
	}
	if err := checkNode(s, original, placement); err != nil {
		return err
	}
	return r.placer.Create(ctx, s, pending, func(ctx context.Context) error { return r.createCopy(ctx, s, original, placement) })
}

// createCopy creates everything that the copy reads before the copy itself, because a kubelet does not wait for what is optional.
func (r *reconciler) createCopy(ctx context.Context, s *engine.Session, original *corev1.Pod, placement podtranslate.Placement) (err error) {
	inputs := podtranslate.Inputs{HelperImage: r.helperImage, Placement: placement}
	if class := original.Spec.PriorityClassName; s.Policy.AllowsPriority(class) {
		if _, ok := resources.PriorityClasses.In(s.Super).Get("", class); ok {
			inputs.PriorityClass = class
		}
	}
	if inputs.Resolver, err = service.Resolver(s); err != nil {
		return err
	}
	if inputs.Namespace, err = s.SuperNamespace(ctx, original.Namespace); err != nil {
		return err
	}
	if err = syncReferences(ctx, s, original); err != nil {
		return err
	}
	if err = s.Sync(ctx, prerequisitesKey(original.Namespace)); err != nil {
		return err
	}
	if err = networkpolicy.Prepare(ctx, s, original); err != nil {
		return err
	}
	copied := podtranslate.Pod(s.Settings, original, inputs)
	networkpolicy.Label(s, original, copied)
	if needsHold(original, copied) {
		podtranslate.Hold(copied)
	} else if !podtranslate.Held(copied) {
		copied.Annotations[keys.StopIfUnbound] = "true"
	}
	if err = checkBeforeCreate(ctx, s, original, copied); err != nil {
		return err
	}
	if _, err = resources.Pods.In(s.Super).CreateOwn(ctx, copied); err != nil {
		return err
	}
	if grace := copied.Spec.TerminationGracePeriodSeconds; !ptr.Equal(grace, original.Spec.TerminationGracePeriodSeconds) {
		_ = resources.Pods.Report(ctx, s, original, s.Policy.Forbid("spec.terminationGracePeriodSeconds", fmt.Sprintf("more than %d, so the pod runs with that", *grace)))
	}
	return nil
}

// syncReferences copies the objects that the pod names, and makes sure that no name leads to one of the super cluster's own.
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
			err = checkNotForeign(ctx, s, resources.ConfigMaps, ref)
		case resources.Secrets.Kind:
			err = checkNotForeign(ctx, s, resources.Secrets, ref)
		case resources.Claims.Kind:
			err = checkClaim(s, pod, ref.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNotForeign refuses a name that an object of the super cluster's own has taken.
func checkNotForeign[T client.Object](ctx context.Context, s *engine.Session, r engine.Resource[T], ref engine.Key) error {
	namespace, name := s.Namespace(ref.Namespace), mapping.Data(ref.Name)
	copied, cached := r.In(s.Super).Get(namespace, name)
	if !cached {
		return r.In(s.Super).CheckNotForeign(ctx, namespace, name, s.ID)
	}
	// A controller of the super cluster may have passed the syncer's labels on to an object of its own.
	if _, _, ours := s.Original(copied); !ours {
		return policy.Refuse("the super cluster has a %s %q of its own in this namespace; use another name", r.Kind, ref.Name)
	}
	return nil
}
