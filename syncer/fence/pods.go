package fence

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

var policedLabels = map[networkingv1.PolicyType]string{
	networkingv1.PolicyTypeIngress: keys.PolicedIngress, networkingv1.PolicyTypeEgress: keys.PolicedEgress,
}

// Label marks a pod's copy as selected by the tenant's policies, or not. A policy counts once it has a copy, so that a
// pod never loses our allowance before it has the tenant's.
func Label(t *engine.Tenant, original, below *corev1.Pod) {
	delete(below.Labels, keys.PolicedIngress)
	delete(below.Labels, keys.PolicedEgress)
	if !t.Policy.Isolated() {
		return
	}
	for _, policy := range policies.In(t.Above).List(original.Namespace) {
		sent, ok := policies.In(t.Below).Get(below.Namespace, copyName(policy.Name))
		if !ok || !selects(sent, original) {
			continue
		}
		for _, direction := range sent.Spec.PolicyTypes {
			metav1.SetMetaDataLabel(&below.ObjectMeta, policedLabels[direction], "true")
		}
	}
}

// Prepare returns nil once a pod may start: its namespace is fenced, and the policies that select it have gone down.
func Prepare(ctx context.Context, t *engine.Tenant, original *corev1.Pod) error {
	for _, policy := range policies.In(t.Above).List(original.Namespace) {
		if _, sent := policies.In(t.Below).Get(t.Namespace(policy.Namespace), copyName(policy.Name)); sent || !selects(policy, original) {
			continue
		}
		// One that is refused says so itself.
		if err := t.Sync(ctx, policies.Key(policy.Namespace, policy.Name)); err != nil && !engine.Refused(err) {
			return err
		}
	}
	return Ensure(ctx, t, original.Namespace)
}

func selects(policy *networkingv1.NetworkPolicy, pod *corev1.Pod) bool {
	return picks(&policy.Spec.PodSelector, pod.Labels)
}

func picks(selector *metav1.LabelSelector, has map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(has))
}

// enqueueSelected hears of a change to a policy's copy.
func enqueueSelected(t *engine.Tenant, c engine.Change[*networkingv1.NetworkPolicy]) {
	namespace, _, isCopy := t.Original(c.Last)
	if !isCopy || !c.Added && !c.Gone && slices.Equal(c.Old.Spec.PolicyTypes, c.Now.Spec.PolicyTypes) &&
		equality.Semantic.DeepEqual(c.Old.Spec.PodSelector, c.Now.Spec.PodSelector) {
		return
	}
	for _, pod := range resources.Pods.In(t.Above).Names(engine.NamespaceIndex, namespace) {
		t.Enqueue(resources.Pods.Key(namespace, pod.Name))
	}
}
