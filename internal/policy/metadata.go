package policy

import (
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// never are the keys that no profile lets down: ours, those by which a tool in the super cluster would take the copy
// for its own and prune it, and those that make a server or a kubelet treat the object as something else.
var never = infrav1.Patterns{
	keys.Prefix + "*",
	"argocd.argoproj.io/*", "kustomize.toolkit.fluxcd.io/*", "helm.toolkit.fluxcd.io/*", "applyset.kubernetes.io/*",
	"config.k8s.io/owning-inventory", "meta.helm.sh/*", "kubectl.kubernetes.io/last-applied-configuration",
	"clusterctl.cluster.x-k8s.io*",
	"kubernetes.io/config.*", "kubernetes.io/service-account.*",
}

// Labels returns the labels that go down.
func (p Policy) Labels(labels map[string]string) map[string]string {
	return filter(labels, p.allowsLabel)
}

// Annotations returns the annotations that go down.
func (p Policy) Annotations(annotations map[string]string) map[string]string {
	return filter(annotations, func(key string) bool {
		return p.Metadata.AllowedAnnotations.Match(key) && !never.Match(key)
	})
}

// CheckSelector refuses a selector on a label that does not go down, as it would pick other pods below than above.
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
	return !never.Match(key) && !p.Metadata.DeniedLabels.Match(key)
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
