package networkpolicy

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

var policedLabels = map[networkingv1.PolicyType]string{
	networkingv1.PolicyTypeIngress: keys.IngressPolicySelected, networkingv1.PolicyTypeEgress: keys.EgressPolicySelected,
}

// Label gives a pod's copy the labels by which policies know it. A pod that one of the tenant's policies selects has only
// what the copies of those allow, so a policy that has no copy, for whatever reason, allows nothing.
func Label(s *engine.Session, original, copied *corev1.Pod) {
	delete(copied.Labels, keys.IngressPolicySelected)
	delete(copied.Labels, keys.EgressPolicySelected)
	for _, policy := range Policies.In(s.Tenant).List(original.Namespace) {
		if !selects(policy, original) {
			continue
		}
		for _, direction := range policy.Spec.PolicyTypes {
			metav1.SetMetaDataLabel(&copied.ObjectMeta, policedLabels[direction], "true")
		}
	}
	labelBlocks(s, copied)
}

// Prepare returns nil once a pod may start: policies are enforced, its namespace has its isolation policies, and each
// policy that selects it is up to date or allows nothing.
func Prepare(ctx context.Context, s *engine.Session, original *corev1.Pod) error {
	if err := CheckIsolation(ctx, s); err != nil {
		return err
	}
	for _, policy := range Policies.In(s.Tenant).List(original.Namespace) {
		sent, ok := Policies.In(s.Super).Get(s.Namespace(policy.Namespace), copyName(policy.Name))
		if !selects(policy, original) && (!ok || !selects(sent, original)) {
			continue
		}
		// A policy that is refused gets an event of its own.
		if err := s.Sync(ctx, Policies.Key(policy.Namespace, policy.Name)); err != nil && !engine.Refused(err) {
			return err
		}
	}
	return Ensure(ctx, s, original.Namespace)
}

func selects(policy *networkingv1.NetworkPolicy, pod *corev1.Pod) bool {
	return Matches(&policy.Spec.PodSelector, pod.Labels)
}

// Matches reports whether a selector is valid and matches the labels.
func Matches(selector *metav1.LabelSelector, has map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(has))
}

// enqueueSubjects has a namespace's pods labelled anew if a policy there applies to other pods than before.
func (iso *isolator) enqueueSubjects(s *engine.Session, key engine.Key) {
	var changed bool
	if policy, ok := Policies.In(s.Tenant).Get(key.Namespace, key.Name); ok {
		now := translate.Hash(networkingv1.NetworkPolicySpec{PodSelector: policy.Spec.PodSelector, PolicyTypes: policy.Spec.PolicyTypes})
		before, _ := iso.subjects.Swap(key, now)
		changed = before != now
	} else {
		// A pod may have been labelled for a policy that went before its first reconcile.
		iso.subjects.Delete(key)
		changed = true
	}
	if changed {
		resources.Pods.EnqueueAll(s, key.Namespace)
	}
}
