package podtranslate

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func requires(pod *corev1.Pod, node *corev1.Node) bool {
	fits, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return fits
}

func TestPlacementSelectsTheNodesThatTheTenantsViewDoes(t *testing.T) {
	g, r, p := NewWithT(t), rand.New(rand.NewPCG(1, 2)), hardened.Policy
	p.NodePool.Selector = map[string]string{"pool": "0"}
	value := func() string { return strconv.Itoa(r.IntN(2)) }
	key := func() string { return []string{"pool", "zone", "own"}[r.IntN(3)] }
	operators := []corev1.NodeSelectorOperator{corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn}
	for range 1000 {
		pod := newPod()
		if r.IntN(2) == 0 {
			pod.Spec.NodeSelector = map[string]string{key(): value()}
		}
		tolerant := r.IntN(2) == 0
		if tolerant {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "own", Operator: corev1.TolerationOpExists}}
		}
		if terms := make([]corev1.NodeSelectorTerm, r.IntN(3)); len(terms) > 0 {
			for i := range terms {
				for range r.IntN(3) {
					terms[i].MatchExpressions = append(terms[i].MatchExpressions,
						corev1.NodeSelectorRequirement{Key: key(), Operator: operators[r.IntN(2)], Values: []string{value()}})
				}
			}
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: requiring(nil, terms)}
		}
		var custom []CustomNode
		want := map[*corev1.Node]bool{}
		for i := range 6 {
			source := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n" + strconv.Itoa(i), Labels: map[string]string{"pool": value(), "zone": value()}}}
			node := CustomNode{View: source.DeepCopy(), Source: source}
			if r.IntN(2) == 0 {
				node.View.Labels["own"] = value()
			}
			if r.IntN(3) == 0 {
				node.Taints = []corev1.Taint{{Key: "own", Effect: corev1.TaintEffectNoSchedule}}
			}
			if node.Taints != nil || !maps.Equal(node.View.Labels, source.Labels) {
				custom = append(custom, node)
			}
			want[source] = source.Labels["pool"] == "0" && requires(pod, node.View) && (tolerant || node.Taints == nil)
		}
		source := pod.DeepCopy()
		Place(p, pod, custom).apply(&source.Spec)
		for node, fits := range want {
			g.Expect(requires(source, node)).To(Equal(fits), "%v on %v", &pod.Spec, node)
		}
	}
}

func TestPreferenceForATenantsLabelIsRepeatedByName(t *testing.T) {
	pod, source := newPod(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	view := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"own": ""}}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
		Weight: 9, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "own", Operator: corev1.NodeSelectorOpExists}}},
	}}}}
	NewWithT(t).Expect(Place(hardened.Policy, pod, []CustomNode{{View: view, Source: source}}).NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution).
		To(ContainElement(corev1.PreferredSchedulingTerm{Weight: 9, Preference: isNode("n")}))
}
