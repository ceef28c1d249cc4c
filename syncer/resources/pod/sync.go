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

// sync keeps a pod and its copy in step.
func (r *reconciler) sync(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) error {
	if refusal := checkStored(s, original, copied); refusal != nil {
		return withdraw(ctx, s, original, copied, refusal)
	}
	boundTo, copyOn := original.Spec.NodeName, s.NodeName(copied.Spec.NodeName)
	switch {
	case boundTo == "" && podspec.Finished(original):
		// The pod was marked as failed while this cluster did not answer.
		return deleteCopy(ctx, s, copied, 1)
	case misplaced(s, original, copied):
		// The tenant's binding cannot be undone, so the copy gives way.
		return deleteCopy(ctx, s, copied, 1)
	case original.DeletionTimestamp != nil:
		if err := deleteCopy(ctx, s, copied, ptr.Deref(original.DeletionGracePeriodSeconds, 0)); err != nil {
			return err
		}
	case copied.DeletionTimestamp != nil && (!mayHaveRun(s, original, copied) || resumes(s, original, copied) || interruptsJob(s, original, copied)):
		// What becomes of the pod is decided when this copy is gone.
		return nil
	case boundTo == "" && copyOn != "":
		// The binding's event triggers the next reconcile.
		return bind(ctx, s, original, copied)
	case copied.DeletionTimestamp != nil && !podspec.Finished(original):
		// The super cluster is evicting the copy. The tenant's controllers should start on a replacement now.
		return deleteOriginal(ctx, s, original, copied)
	case copyOn == "":
		var err error
		if copied, err = r.syncUnscheduled(ctx, s, original, copied); copied == nil || err != nil {
			return err
		}
	}
	tokens := release(ctx, s, original, copied)
	copied, outcome := update(ctx, s, original, copied)
	return errors.Join(resources.Pods.Report(ctx, s, original, outcome), copyStatus(ctx, s, original, copied, outcome), tokens)
}

// update applies each changed part of the pod through its own subresource. A refused part does not hold up the others.
// It returns the copy as it then is.
func update(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) (*corev1.Pod, error) {
	var failures []error
	send := func(changed *corev1.Pod, subresource ...string) bool {
		if changed == nil || translate.Same(changed, copied) {
			return true
		}
		reply, err := resources.Pods.In(s.Super).PatchItems(ctx, copied, changed, subresource...)
		failures = append(failures, err)
		if err == nil {
			copied = reply
		}
		return err == nil
	}
	resized := true
	if larger := podtranslate.Resized(original, copied); larger != nil {
		err := s.Policy.CheckResources(&larger.Spec)
		failures = append(failures, err)
		resized = err == nil && send(larger, "resize")
	}
	updated := podtranslate.Updated(s.Settings, original, copied, resized)
	failures = append(failures, podtranslate.KeepImages(s.Settings, updated, copied))
	networkpolicy.Label(s, original, updated)
	if value, ok := copied.Annotations[keys.StopIfUnbound]; ok {
		updated.Annotations[keys.StopIfUnbound] = value
	}
	if copied.DeletionTimestamp == nil {
		delete(updated.Annotations, keys.StoppedBySleep) // The tenant woke before the deletion was sent.
	}
	if podtranslate.Differs(updated, copied) && !send(updated) && engine.Refused(failures[len(failures)-1]) {
		// A refused image or label must not keep the tenant's NetworkPolicies from the pod.
		relabelled := copied.DeepCopy()
		networkpolicy.Label(s, original, relabelled)
		send(relabelled)
	}
	send(podtranslate.Gated(original, copied), "status")
	// Ephemeral containers go one at a time, because a refused one can never be removed from the pod.
	for _, container := range podtranslate.NewEphemeralContainers(original, copied) {
		alone := original.DeepCopy()
		alone.Spec.EphemeralContainers = []corev1.EphemeralContainer{container}
		err := podtranslate.Check(s.Settings, alone)
		if err == nil {
			err = syncReferences(ctx, s, &corev1.Pod{ObjectMeta: alone.ObjectMeta, Spec: corev1.PodSpec{EphemeralContainers: alone.Spec.EphemeralContainers}})
		}
		extended := podtranslate.WithEphemeralContainer(copied, podtranslate.Pulled(s.Settings, copied, container))
		if err == nil {
			err = checkEphemeralContainer(ctx, s, original, copied, extended)
		}
		failures = append(failures, err)
		if err == nil {
			send(extended, "ephemeralcontainers")
		}
	}
	return copied, errors.Join(failures...)
}

func copyStatus(ctx context.Context, s *engine.Session, original, copied *corev1.Pod, outcome error) error {
	status := podtranslate.Status(s.Settings, original, copied, outcome == nil)
	noteUpdate(ctx, s, original, copied, &status, outcome)
	if translate.Same(&status, &original.Status) {
		return nil
	}
	changed := *original
	changed.Status = status
	_, err := resources.Pods.In(s.Tenant).MirrorStatus(ctx, &changed, translate.Version(&status))
	return err
}
