package policy

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// conditionTaints are set by Kubernetes for a node's state. They reserve a node for no one, and DaemonSets must
// tolerate them.
var conditionTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure,
	corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
}

// InPool reports whether the tenant may see and use the node.
func (p Policy) InPool(node *corev1.Node) bool {
	if node.Name == names.CellNode {
		return p.CellsOnly()
	}
	return !p.CellsOnly() && labels.SelectorFromValidatedSet(p.NodePool.Selector).Matches(labels.Set(node.Labels))
}

// HidesTaint reports whether the profile tolerates the taint on the tenant's behalf.
func (p Policy) HidesTaint(taint corev1.Taint) bool {
	return Tolerates(p.NodePool.Tolerations, taint)
}

// HidesTaintOn is HidesTaint for a taint of the given node. Cells keep running while the cell node is down, so its
// taints must evict no tenant's pod.
func (p Policy) HidesTaintOn(node *corev1.Node, taint corev1.Taint) bool {
	return p.HidesTaint(taint) || node.Name == names.CellNode && (taint.Key == keys.CellNode && p.CellsOnly() ||
		taint.Key == corev1.TaintNodeNetworkUnavailable || taint.Effect == corev1.TaintEffectNoExecute && slices.Contains(podspec.NodeDownTaints, taint.Key))
}

// Tolerates reports whether one of the tolerations covers the taint.
func Tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Background(), &taint, true)
	})
}

// Tolerations returns the pool's tolerations, and as much of the tenant's as the profile allows.
func (p Policy) Tolerations(tenants []corev1.Toleration) []corev1.Toleration {
	allowed := slices.Clone(p.NodePool.Tolerations)
	for _, toleration := range tenants {
		switch {
		case p.NodePool.TolerableTaints.Match(toleration.Key), slices.Contains(conditionTaints, toleration.Key):
			allowed = append(allowed, toleration)
		case toleration.Key == "":
			// A toleration of every taint becomes one toleration for each taint that the profile allows.
			for _, key := range slices.Concat(conditionTaints, []string(p.NodePool.TolerableTaints)) {
				toleration.Key = key
				if !strings.Contains(key, "*") {
					allowed = append(allowed, toleration)
				}
			}
		}
	}
	return allowed
}
