package podtranslate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// cellTolerations let a pod onto the cell node. A cloud's route controller taints a node that it has no route for.
var cellTolerations = []corev1.Toleration{
	{Key: keys.CellNode, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeNetworkUnavailable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// Choose returns where the pod is to run, given its namespace's annotations: as Place does, or in a cell, or either.
func Choose(s translate.Settings, pod *corev1.Pod, namespace map[string]string, custom []CustomNode, now time.Time) (Placement, error) {
	p, node := s.Policy, pod.Spec.NodeName
	asked := func(key string) string { return cmp.Or(pod.Annotations[key], namespace[key]) }
	where, err := p.ChoosePlacement(asked(keys.Placement))
	if err != nil {
		return Placement{}, err
	}
	unfit := cellrequest.Check(pod)
	switch {
	case node == names.CellNode && (where == infrav1.PlaceBurst || p.Allows(infrav1.PlaceCell)):
		where = infrav1.PlaceCell
	case where == infrav1.PlaceBurst && (unfit != nil || node != ""):
		where = infrav1.PlaceSuper
	case where == infrav1.PlaceBurst && s.OwnScheduler:
		// There is no copy while the tenant's scheduler finds no room.
		if left, waiting := BurstsIn(p, pod, now); waiting && left <= 0 {
			where = infrav1.PlaceCell
		} else {
			placement := Place(p, pod, custom)
			placement.Bursts = true
			return placement, nil
		}
	case where == infrav1.PlaceCell && podspec.IsDaemon(pod) && pod.Annotations[keys.Placement] == "" && !p.CellsOnly():
		where = infrav1.PlaceSuper
	}
	if where == infrav1.PlaceSuper {
		return Place(p, pod, custom), nil
	}
	if unfit != nil {
		return Placement{}, policy.Refusal(unfit.Error())
	}
	annotations, err := cellAnnotations(s, pod, asked)
	if err != nil {
		return Placement{}, err
	}
	placement := Placement{
		NodeSelector: map[string]string{keys.CellNode: "true"}, Gates: pod.Spec.SchedulingGates, Bound: true,
		Tolerations: slices.Concat(p.Tolerations(pod.Spec.Tolerations), cellTolerations),
	}
	if where == infrav1.PlaceBurst {
		placement = orCell(Place(p, pod, custom))
	}
	placement.Cell = annotations
	return placement, nil
}

// cellAnnotations tell the cell node what the pod asks for. It refuses what the profile does not allow.
func cellAnnotations(s translate.Settings, pod *corev1.Pod, asked func(string) string) (map[string]string, error) {
	annotations := map[string]string{keys.CellClass: s.Policy.DefaultCellClass()}
	if architecture := requiredArchitecture(&pod.Spec); architecture != "" {
		annotations[keys.CellArchitecture] = architecture
	}
	for _, key := range cellrequest.Annotations {
		if value := asked(key); value != "" {
			annotations[key] = value
		}
	}
	vm, err := cellrequest.Read(annotations, &pod.Spec)
	if err != nil {
		return nil, policy.Refusal(err.Error())
	}
	services := slices.Clone(s.APIAddresses)
	for _, shared := range s.Policy.Services.Shared {
		services = append(services, shared.Namespace+"/"+shared.Name)
	}
	annotations[keys.CellServices] = strings.Join(services, ",")
	if s.Policy.Isolated() {
		annotations[keys.CellIsolated] = "true"
	}
	return annotations, s.Policy.CheckCell(vm)
}

// requiredArchitecture returns the one that the pod's selector or affinity leaves, if it leaves only one.
func requiredArchitecture(spec *corev1.PodSpec) string {
	if named := spec.NodeSelector[corev1.LabelArchStable]; named != "" {
		return named
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	var allowed []string
	for _, term := range spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == corev1.LabelArchStable && r.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 {
			return ""
		}
		allowed = append(allowed, term.MatchExpressions[i].Values...)
	}
	if allowed = slices.Compact(allowed); len(allowed) == 1 {
		return allowed[0]
	}
	return ""
}

// orCell lets a placement's affinity, which can never change, take the cell node too. Its taint holds the pod back
// until Burst.
func orCell(placement Placement) Placement {
	for _, key := range slices.Sorted(maps.Keys(placement.NodeSelector)) {
		placement.NodeAffinity = narrowed(placement.NodeAffinity, hasLabel(key, placement.NodeSelector[key]))
	}
	affinity := narrowed(placement.NodeAffinity, policy.NotCellNode)
	terms := &affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	*terms = append(*terms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{hasLabel(keys.CellNode, "true")}})
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{policy.NotCellNode}}})
	placement.NodeSelector, placement.NodeAffinity, placement.Bursts = nil, affinity, true
	return placement
}

// BurstsIn returns how much longer a pod must wait before it may have a cell, if a scheduler has found no room for it.
func BurstsIn(p policy.Policy, pod *corev1.Pod, now time.Time) (left time.Duration, waiting bool) {
	c, _ := podspec.Condition(pod, corev1.PodScheduled)
	// A scheduler says why only in words.
	waiting = c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable &&
		(strings.Contains(c.Message, "Insufficient ") || strings.Contains(c.Message, "Too many pods"))
	return c.LastTransitionTime.Add(p.BurstAfter()).Sub(now), waiting
}

// Burst returns the copy with the tolerations that let it onto the cell node.
func Burst(copied *corev1.Pod) *corev1.Pod {
	changed := copied.DeepCopy()
	changed.Spec.Tolerations = tolerating(changed.Spec.Tolerations, cellTolerations)
	return changed
}
