package policy

import (
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// neverCopied are the keys that no profile copies to the super cluster: the provider's own, those that would make a
// tool there adopt and prune the copy, and those that make a server or a kubelet treat the object as something else.
var neverCopied = infrav1.Patterns{
	keys.Prefix + "*",
	"argocd.argoproj.io/*", "kustomize.toolkit.fluxcd.io/*", "helm.toolkit.fluxcd.io/*", "applyset.kubernetes.io/*",
	"config.k8s.io/owning-inventory", "meta.helm.sh/*", "kubectl.kubernetes.io/last-applied-configuration",
	"clusterctl.cluster.x-k8s.io*",
	"kubernetes.io/config.*", "kubernetes.io/service-account.*",
}

// Labels returns the labels that are copied to the super cluster.
func (p Policy) Labels(labels map[string]string) map[string]string {
	return filter(labels, p.allowsLabel)
}

// Annotations returns the annotations that are copied to the super cluster.
func (p Policy) Annotations(annotations map[string]string) map[string]string {
	return filter(annotations, func(key string) bool {
		return p.Metadata.AllowedAnnotations.Match(key) && !neverCopied.Match(key)
	})
}

// CheckSelector refuses a selector on a label that is not copied, because it would select other pods in the super
// cluster than in the tenant.
func (p Policy) CheckSelector(field string, selector *metav1.LabelSelector) error {
	if selector == nil {
		return nil
	}
	used := slices.Sorted(maps.Keys(selector.MatchLabels))
	for _, requirement := range selector.MatchExpressions {
		used = append(used, requirement.Key)
	}
	for _, key := range used {
		if !p.allowsLabel(key) {
			return p.Forbid(field, "selecting by the label "+strconv.Quote(key))
		}
	}
	return nil
}

func (p Policy) allowsLabel(key string) bool {
	return !neverCopied.Match(key) && !p.Metadata.DeniedLabels.Match(key)
}

func filter(all map[string]string, keep func(string) bool) map[string]string {
	kept := make(map[string]string, len(all))
	for key, value := range all {
		if keep(key) {
			kept[key] = value
		}
	}
	return kept
}
