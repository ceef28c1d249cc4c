package translate

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// NamespaceFor returns the super namespace for a tenant's namespace. The labels get keys under the provider's prefix,
// where only translated selectors find them, so they cannot lower the namespace's Pod Security level.
func (s Settings) NamespaceFor(name string, labels map[string]string) *corev1.Namespace {
	super := &corev1.Namespace{ObjectMeta: s.OwnMeta(name, s.Namespace(name))}
	super.Namespace = ""
	super.Labels[keys.Namespace] = name
	super.Labels[psa.EnforceLevelLabel] = string(s.Policy.Level())
	for key, value := range labels {
		super.Labels[namespaceLabel(key)] = value
	}
	return super
}

// NamespaceSelector returns a selector of those super namespaces whose originals the tenant's selector picks.
func (s Settings) NamespaceSelector(original *metav1.LabelSelector) *metav1.LabelSelector {
	if original == nil {
		return nil
	}
	super := &metav1.LabelSelector{MatchLabels: map[string]string{keys.Tenant: s.ID}}
	for key, value := range original.MatchLabels {
		super.MatchLabels[namespaceLabel(key)] = value
	}
	for _, requirement := range original.MatchExpressions {
		requirement.Key = namespaceLabel(requirement.Key)
		super.MatchExpressions = append(super.MatchExpressions, requirement)
	}
	return super
}

func namespaceLabel(key string) string { return keys.NamespaceLabelPrefix + mapping.Digest(key) }
