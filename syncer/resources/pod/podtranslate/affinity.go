package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// scopeToTenant makes pod affinity and topology spread see the tenant's pods and no others. It drops the label keys
// that the tenant's API server has merged into a selector, which the super cluster would refuse to merge again.
func scopeToTenant(s translate.Settings, spec *corev1.PodSpec) {
	for _, term := range affinityTerms(spec.Affinity) {
		for i, namespace := range term.Namespaces {
			term.Namespaces[i] = s.Namespace(namespace)
		}
		term.NamespaceSelector = s.NamespaceSelector(term.NamespaceSelector)
		term.MatchLabelKeys, term.MismatchLabelKeys = nil, nil
	}
	for i := range spec.TopologySpreadConstraints {
		spread := &spec.TopologySpreadConstraints[i]
		spread.MatchLabelKeys = slices.DeleteFunc(spread.MatchLabelKeys, func(key string) bool {
			return spread.LabelSelector != nil && slices.ContainsFunc(spread.LabelSelector.MatchExpressions,
				func(r metav1.LabelSelectorRequirement) bool { return r.Key == key })
		})
	}
}

func checkSelectors(p policy.Policy, spec *corev1.PodSpec) error {
	for _, term := range affinityTerms(spec.Affinity) {
		if err := p.CheckSelector("spec.affinity", term.LabelSelector); err != nil {
			return err
		}
	}
	for _, spread := range spec.TopologySpreadConstraints {
		if err := p.CheckSelector("spec.topologySpreadConstraints", spread.LabelSelector); err != nil {
			return err
		}
	}
	return nil
}

func affinityTerms(affinity *corev1.Affinity) []*corev1.PodAffinityTerm {
	var terms []*corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			terms = append(terms, &required[i])
		}
		for i := range preferred {
			terms = append(terms, &preferred[i].PodAffinityTerm)
		}
	}
	if affinity != nil && affinity.PodAffinity != nil {
		add(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		add(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}
