package engine

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// NamespaceFor returns the super namespace for a tenant's. The tenant's labels go under keys of ours, where selectors
// find them and nothing else does, so they cannot lower its Pod Security level.
func (s Settings) NamespaceFor(name string, labels map[string]string) *corev1.Namespace {
	below := &corev1.Namespace{ObjectMeta: s.OwnMeta(name, s.Namespace(name))}
	below.Namespace = ""
	below.Labels[keys.Namespace] = name
	below.Labels[psa.EnforceLevelLabel] = string(s.Policy.Level())
	for key, value := range labels {
		below.Labels[namespaceLabel(key)] = value
	}
	return below
}

// NamespaceSelector returns a selector of those super namespaces whose originals the tenant's selector picks.
func (s Settings) NamespaceSelector(original *metav1.LabelSelector) *metav1.LabelSelector {
	if original == nil {
		return nil
	}
	below := &metav1.LabelSelector{MatchLabels: map[string]string{keys.Tenant: s.ID}}
	for key, value := range original.MatchLabels {
		below.MatchLabels[namespaceLabel(key)] = value
	}
	for _, requirement := range original.MatchExpressions {
		requirement.Key = namespaceLabel(requirement.Key)
		below.MatchExpressions = append(below.MatchExpressions, requirement)
	}
	return below
}

func namespaceLabel(key string) string { return keys.NamespaceLabelPrefix + mapping.Digest(key) }
