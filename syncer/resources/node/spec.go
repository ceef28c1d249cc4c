package node

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// superCordon, in the record of taints, says that spec.unschedulable is the super cluster's doing.
const superCordon = "cordon"

var (
	cordonTaint   = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	notReadyTaint = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
)

// newView returns the Node to create. Admission adds a not-ready taint that no controller of the tenant's would
// remove, so it is recorded as ours.
func newView(p policy.Policy, below *corev1.Node) *corev1.Node {
	view := withSpec(p, &corev1.Node{ObjectMeta: translate.ManagedMeta("", below.Name)}, below)
	view.Annotations[keys.Taints] += "," + taintID(notReadyTaint)
	return view
}

// sameMachine is false if a field that cannot change has, as when a node is replaced under its old name.
func sameMachine(view, below *corev1.Node) bool {
	return (view.Spec.ProviderID == "" || view.Spec.ProviderID == below.Spec.ProviderID) &&
		(len(view.Spec.PodCIDRs) == 0 || slices.Equal(view.Spec.PodCIDRs, below.Spec.PodCIDRs))
}

// withSpec returns the view with the super node's labels, taints and cordon beside the tenant's own.
func withSpec(p policy.Policy, view, below *corev1.Node) *corev1.Node {
	changed := view.DeepCopy()
	changed.Spec.ProviderID, changed.Spec.PodCIDR, changed.Spec.PodCIDRs = below.Spec.ProviderID, below.Spec.PodCIDR, below.Spec.PodCIDRs

	var record []string
	cordoned := ownCordon(view)
	changed.Spec.Unschedulable = cordoned || below.Spec.Unschedulable
	if below.Spec.Unschedulable && !cordoned {
		record = append(record, superCordon)
	}
	ours := slices.DeleteFunc(slices.Clone(below.Spec.Taints), func(taint corev1.Taint) bool { return p.HidesTaintOn(below, taint) })
	if cordoned && !hasTaint(ours, cordonTaint) {
		ours = append(ours, cordonTaint)
	}
	for _, taint := range ours {
		record = append(record, taintID(taint))
	}
	// Taints keep their places, so that the tenant's adding one causes no write.
	recorded := list(view, keys.Taints)
	changed.Spec.Taints = slices.DeleteFunc(changed.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(recorded, taintID(taint)) && !hasTaint(ours, taint)
	})
	for _, taint := range ours {
		if i := taintIndex(changed.Spec.Taints, taint); i >= 0 {
			changed.Spec.Taints[i] = taint
		} else {
			changed.Spec.Taints = append(changed.Spec.Taints, taint)
		}
	}

	want := translate.ManagedMeta("", below.Name)
	maps.Copy(want.Labels, below.Labels)
	want.Annotations = map[string]string{keys.Taints: strings.Join(record, ","), keys.Resources: view.Annotations[keys.Resources]}
	translate.RecordKeys(&want)
	translate.MergeMetadata(changed, &want)
	return changed
}

// OwnTaints returns the taints that the tenant put on its view of a node, a cordon included.
func OwnTaints(view *corev1.Node) []corev1.Taint {
	recorded := list(view, keys.Taints)
	own := slices.DeleteFunc(slices.Clone(view.Spec.Taints), func(taint corev1.Taint) bool {
		return slices.Contains(recorded, taintID(taint))
	})
	if ownCordon(view) {
		own = append(own, cordonTaint)
	}
	return own
}

func ownCordon(view *corev1.Node) bool {
	return view.Spec.Unschedulable && !slices.Contains(list(view, keys.Taints), superCordon)
}

func ownLabels(view *corev1.Node) []string {
	recorded := list(view, keys.Labels)
	return slices.DeleteFunc(slices.Collect(maps.Keys(view.Labels)), func(key string) bool {
		return strings.HasPrefix(key, keys.Prefix) || slices.Contains(recorded, key)
	})
}

func list(view *corev1.Node, annotation string) []string {
	return strings.Split(view.Annotations[annotation], ",")
}

func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

func taintIndex(taints []corev1.Taint, taint corev1.Taint) int {
	return slices.IndexFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool { return taintIndex(taints, taint) >= 0 }
