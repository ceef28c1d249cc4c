package podtranslate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Placement is what the super cluster is told of where a pod may run. Little of it can be changed on a pod, so a copy
// that has no node yet is replaced when its placement is different.
type Placement struct {
	NodeName     string
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity
	Tolerations  []corev1.Toleration
	Gates        []corev1.PodSchedulingGate
	// Bound says that the node is already chosen, so that nothing else is to be weighed.
	Bound bool
	// Cell has the annotations of a pod that may go to a cell. Bursts says that it does so only for want of room.
	Cell   map[string]string `json:",omitempty"`
	Bursts bool              `json:",omitempty"`
}

// InCell reports whether the pod goes to a cell and nowhere else.
func (p Placement) InCell() bool { return p.Cell != nil && !p.Bursts }

// CustomNode is a node whose view the tenant has labelled, tainted or cordoned.
type CustomNode struct {
	// Source is the super cluster's node, and View the tenant's view of it.
	View, Source *corev1.Node
	Taints       []corev1.Taint
}

// Place returns the pod's placement within the pool. The super scheduler cannot see what the tenant did to its nodes,
// so each node where that makes a difference is named. The rest stays as it is, for autoscalers to reason about.
func Place(p policy.Policy, pod *corev1.Pod, custom []CustomNode) Placement {
	placement := Placement{
		NodeSelector: p.NodePool.Selector, Tolerations: p.Tolerations(pod.Spec.Tolerations), Gates: pod.Spec.SchedulingGates,
		Bound: pod.Spec.NodeName != "",
	}
	switch {
	case placement.Bound && p.NodePool.DirectBinding:
		placement.NodeName = pod.Spec.NodeName
	case placement.Bound:
		placement.NodeAffinity = requiring(nil, []corev1.NodeSelectorTerm{isNode(pod.Spec.NodeName)})
	default:
		placement.NodeAffinity = nodeAffinity(pod, custom)
		if policy.Tolerates(placement.Tolerations, policy.CellTaint) {
			placement.NodeAffinity = narrowed(placement.NodeAffinity, policy.NotCellNode)
		}
	}
	return placement
}

func nodeAffinity(pod *corev1.Pod, custom []CustomNode) *corev1.NodeAffinity {
	var affinity *corev1.NodeAffinity
	if pod.Spec.Affinity != nil {
		affinity = pod.Spec.Affinity.NodeAffinity.DeepCopy()
	}
	// The pod's selector becomes affinity, which can have exceptions and cannot override the pool's selector.
	var everyTerm corev1.NodeSelectorTerm
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		everyTerm.MatchExpressions = append(everyTerm.MatchExpressions, hasLabel(key, pod.Spec.NodeSelector[key]))
	}
	var extraTerms []corev1.NodeSelectorTerm
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, node := range custom {
		fitsView, _ := required.Match(node.View)
		fitsView = fitsView && !repels(node.Taints, pod.Spec.Tolerations)
		switch fitsSource, _ := required.Match(node.Source); {
		case fitsView && !fitsSource:
			extraTerms = append(extraTerms, isNode(node.View.Name))
		case fitsSource && !fitsView:
			everyTerm.MatchFields = append(everyTerm.MatchFields, nodeName(corev1.NodeSelectorOpNotIn, node.View.Name))
		}
	}
	addPreferences(affinity, custom)
	if isEmpty(everyTerm) && len(extraTerms) == 0 {
		return affinity
	}
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return requiring(affinity, append(extraTerms, everyTerm))
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i, term := range terms {
		// An empty term matches no node, and must stay so.
		if !isEmpty(term) {
			terms[i].MatchExpressions = slices.Concat(term.MatchExpressions, everyTerm.MatchExpressions)
			terms[i].MatchFields = slices.Concat(term.MatchFields, everyTerm.MatchFields)
		}
	}
	return requiring(affinity, append(extraTerms, terms...))
}

// addPreferences repeats, by name, each preference that a node meets only through the tenant's labels.
func addPreferences(affinity *corev1.NodeAffinity, custom []CustomNode) {
	if affinity == nil {
		return
	}
	preferences := &affinity.PreferredDuringSchedulingIgnoredDuringExecution
	for _, preferred := range slices.Clone(*preferences) {
		selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{preferred.Preference}})
		for _, node := range custom {
			viewMatches, _ := selector.Match(node.View)
			if sourceMatches, _ := selector.Match(node.Source); viewMatches && !sourceMatches {
				*preferences = append(*preferences, corev1.PreferredSchedulingTerm{Weight: preferred.Weight, Preference: isNode(node.View.Name)})
			}
		}
	}
}

func (p Placement) apply(spec *corev1.PodSpec) {
	spec.NodeName, spec.NodeSelector, spec.Tolerations, spec.SchedulingGates = p.NodeName, p.NodeSelector, p.Tolerations, p.Gates
	if p.Bound {
		spec.Affinity, spec.TopologySpreadConstraints = nil, nil
	}
	if spec.Affinity == nil && p.NodeAffinity != nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity != nil {
		spec.Affinity.NodeAffinity = p.NodeAffinity
	}
}

// Repels reports whether a node's taints or cordon keep a pod away.
func Repels(node *corev1.Node, pod *corev1.Pod) bool {
	return repels(node.Spec.Taints, pod.Spec.Tolerations)
}

func repels(taints []corev1.Taint, tolerations []corev1.Toleration) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !policy.Tolerates(tolerations, taint)
	})
}

func requiring(affinity *corev1.NodeAffinity, terms []corev1.NodeSelectorTerm) *corev1.NodeAffinity {
	if affinity == nil {
		affinity = &corev1.NodeAffinity{}
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	return affinity
}

// narrowed returns the affinity with one more requirement in each of its terms.
func narrowed(affinity *corev1.NodeAffinity, requirement corev1.NodeSelectorRequirement) *corev1.NodeAffinity {
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return requiring(affinity, []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}})
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i, term := range terms {
		if !isEmpty(term) {
			terms[i].MatchExpressions = append(slices.Clip(term.MatchExpressions), requirement)
		}
	}
	return affinity
}

func hasLabel(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

func isEmpty(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func isNode(name string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{nodeName(corev1.NodeSelectorOpIn, name)}}
}

func nodeName(operator corev1.NodeSelectorOperator, name string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{name}}
}
