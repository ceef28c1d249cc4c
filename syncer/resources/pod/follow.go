package pod

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// follow keeps a pod and its copy in step.
func (r *reconciler) follow(ctx context.Context, s *engine.Session, original, below *corev1.Pod) error {
	if refusal := checkStored(s, original, below); refusal != nil {
		return withdraw(ctx, s, original, below, refusal)
	}
	above, on := original.Spec.NodeName, s.NodeName(below.Spec.NodeName)
	switch {
	case above == "" && podspec.Finished(original):
		// It was given up while its target was away.
		return deleteCopy(ctx, s, below, 1)
	case misplaced(s, original, below):
		// The tenant's choice cannot be undone.
		return deleteCopy(ctx, s, below, 1)
	case original.DeletionTimestamp != nil:
		if err := deleteCopy(ctx, s, below, ptr.Deref(original.DeletionGracePeriodSeconds, 0)); err != nil {
			return err
		}
	case below.DeletionTimestamp != nil && (!mayHaveRun(s, original, below) || resumes(s, original, below) || interruptsJob(s, original, below)):
		// What becomes of the pod is settled when this copy is gone.
		return nil
	case above == "" && on != "":
		// Its event brings us back.
		return bind(ctx, s, original, below)
	case below.DeletionTimestamp != nil && !podspec.Finished(original):
		// The super cluster evicts it. The tenant's controllers should start on a replacement now.
		return deleteOriginal(ctx, s, original, below)
	case on == "":
		var err error
		if below, err = r.followPlacement(ctx, s, original, below); below == nil || err != nil {
			return err
		}
	}
	tokens := release(ctx, s, original, below)
	below, outcome := update(ctx, s, original, below)
	return errors.Join(resources.Pods.Report(ctx, s, original, outcome), copyStatus(ctx, s, original, below, outcome), tokens)
}

// update sends each part that has changed through its own subresource. One that is refused does not hold up the others.
// It returns the copy as it then is.
func update(ctx context.Context, s *engine.Session, original, below *corev1.Pod) (*corev1.Pod, error) {
	var failures []error
	send := func(changed *corev1.Pod, subresource ...string) bool {
		if changed == nil || translate.Same(changed, below) {
			return true
		}
		reply, err := resources.Pods.In(s.Super).PatchItems(ctx, below, changed, subresource...)
		if failures = append(failures, err); err == nil {
			below = reply
		}
		return err == nil
	}
	resized := true
	if larger := podtranslate.Resized(original, below); larger != nil {
		err := s.Policy.CheckResources(&larger.Spec)
		failures = append(failures, err)
		resized = err == nil && send(larger, "resize")
	}
	updated := podtranslate.Updated(s.Settings, original, below, resized)
	failures = append(failures, podtranslate.KeepImages(s.Settings, updated, below))
	networkpolicy.Label(s, original, updated)
	if value, ok := below.Annotations[keys.StopIfUnbound]; ok {
		updated.Annotations[keys.StopIfUnbound] = value
	}
	if below.DeletionTimestamp == nil {
		delete(updated.Annotations, keys.StoppedBySleep) // The tenant woke before the deletion was sent.
	}
	if !send(updated) && engine.Refused(failures[len(failures)-1]) {
		// A refused image or label must not keep the tenant's NetworkPolicies from the pod.
		policed := below.DeepCopy()
		networkpolicy.Label(s, original, policed)
		send(policed)
	}
	send(podtranslate.Gated(original, below), "status")
	// One at a time, as one that is refused can never be taken off the pod.
	for _, debugger := range podtranslate.NewDebuggers(original, below) {
		alone := original.DeepCopy()
		alone.Spec.EphemeralContainers = []corev1.EphemeralContainer{debugger}
		err := podtranslate.Check(s.Settings, alone)
		if err == nil {
			err = syncReferences(ctx, s, &corev1.Pod{ObjectMeta: alone.ObjectMeta, Spec: corev1.PodSpec{EphemeralContainers: alone.Spec.EphemeralContainers}})
		}
		debugged := podtranslate.Debugged(below, podtranslate.Pulled(s.Settings, below, debugger))
		if err == nil {
			err = checkDebugger(ctx, s, original, below, debugged)
		}
		if failures = append(failures, err); err == nil {
			send(debugged, "ephemeralcontainers")
		}
	}
	return below, errors.Join(failures...)
}

func copyStatus(ctx context.Context, s *engine.Session, original, below *corev1.Pod, outcome error) error {
	status := podtranslate.Status(s.Settings, original, below, outcome == nil)
	noteUpdate(ctx, s, original, below, &status, outcome)
	if translate.Same(&status, &original.Status) {
		return nil
	}
	changed := *original
	changed.Status = status
	_, err := resources.Pods.In(s.Tenant).MirrorStatus(ctx, &changed, translate.Hash(status))
	return err
}
