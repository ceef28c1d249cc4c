package podspec

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Amounts yields each amount that the pod requests or is limited to.
func Amounts(spec *corev1.PodSpec) iter.Seq2[corev1.ResourceName, resource.Quantity] {
	return func(yield func(corev1.ResourceName, resource.Quantity) bool) {
		lists := []corev1.ResourceList{spec.Overhead}
		if spec.Resources != nil {
			lists = append(lists, spec.Resources.Requests, spec.Resources.Limits)
		}
		for c := range Containers(spec) {
			lists = append(lists, c.Resources.Requests, c.Resources.Limits)
		}
		for _, list := range lists {
			for name, amount := range list {
				if !yield(name, amount) {
					return
				}
			}
		}
	}
}

// OutOfRange reports whether an amount is larger than any machine. Adding or comparing such an amount can take minutes.
func OutOfRange(amount resource.Quantity) bool { return !(amount.AsApproximateFloat64() < 1e19) }
