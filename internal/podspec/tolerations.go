package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// NodeDownTaints are the keys of the taints that evict the pods of a node that is not heard from.
var NodeDownTaints = []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}

// TolerateNodeDown returns the tolerations with no time limit on NodeDownTaints. The API server allows this change to
// an existing pod.
func TolerateNodeDown(tolerations []corev1.Toleration) []corev1.Toleration {
	tolerations = slices.Clone(tolerations)
	for _, key := range NodeDownTaints {
		found := false
		for i, t := range tolerations {
			if t.Key == key && t.Effect == corev1.TaintEffectNoExecute {
				tolerations[i].TolerationSeconds, found = nil, true
			}
		}
		if !found {
			tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
		}
	}
	return tolerations
}
