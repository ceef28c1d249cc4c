package pod

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// Conditions that tell the tenant how a pod runs differently from its spec.
const (
	// ChangeRefused is there while a change to the pod cannot be made to its copy.
	ChangeRefused corev1.PodConditionType = keys.Prefix + "ChangeRefused"
	// FieldsDropped names the fields that the pod runs without. None is a security field.
	FieldsDropped corev1.PodConditionType = keys.Prefix + "FieldsDropped"
)

// showRefusal says why a pod has no copy.
func showRefusal(ctx context.Context, s *engine.Session, original *corev1.Pod, refusal error) error {
	changed := original.DeepCopy()
	if !setRefusedCondition(&changed.Status, corev1.PodScheduled, corev1.ConditionFalse, s.Explain(original.Namespace, refusal)) {
		return nil
	}
	_, err := resources.Pods.In(s.Tenant).PatchItems(ctx, original, changed, "status")
	return err
}

// noteUpdate records in the status what came of updating the copy.
func noteUpdate(ctx context.Context, s *engine.Session, original, copied *corev1.Pod, status *corev1.PodStatus, outcome error) {
	if engine.Refused(outcome) {
		setRefusedCondition(status, ChangeRefused, corev1.ConditionTrue, s.Explain(original.Namespace, outcome))
	}
	if outcome != nil {
		return
	}
	removeCondition(status, ChangeRefused)
	// This check is made once, no later than the write that marks the pod as started.
	if _, known := podspec.Condition(original, FieldsDropped); known || started(original) {
		return
	}
	if fields := podtranslate.Dropped(s.Settings, original, copied); len(fields) > 0 {
		reason := policy.Refuse("the pod runs without %s, which the super cluster does not support", strings.Join(fields, ", "))
		setRefusedCondition(status, FieldsDropped, corev1.ConditionTrue, s.Explain(original.Namespace, resources.Pods.Report(ctx, s, original, reason)))
	}
}

// setRefusedCondition sets a condition with the reason Refused, and reports whether that changed anything.
func setRefusedCondition(status *corev1.PodStatus, of corev1.PodConditionType, value corev1.ConditionStatus, message string) bool {
	if slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == of && c.Status == value && c.Reason == engine.RefusedReason && c.Message == message
	}) {
		return false
	}
	SetCondition(status, corev1.PodCondition{Type: of, Status: value, LastTransitionTime: metav1.Now(), Reason: engine.RefusedReason, Message: message})
	return true
}

// rewordsRefusal reports whether a change replaced one refusal's message with another. An immediate retry would
// loop for ever with a webhook whose message is different each time.
func rewordsRefusal(old, now *corev1.Pod) bool {
	return slices.ContainsFunc(now.Status.Conditions, func(c corev1.PodCondition) bool {
		before, _ := podspec.Condition(old, c.Type)
		return c.Reason == engine.RefusedReason && before.Reason == c.Reason && before.Message != c.Message
	})
}

// SetCondition adds a condition to a status, in place of any of the same type.
func SetCondition(status *corev1.PodStatus, c corev1.PodCondition) {
	removeCondition(status, c.Type)
	status.Conditions = append(status.Conditions, c)
}

func removeCondition(status *corev1.PodStatus, of corev1.PodConditionType) {
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == of })
}
