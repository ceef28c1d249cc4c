package node

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
// remove, so it is recorded as the super cluster's.
func newView(p policy.Policy, source *corev1.Node) *corev1.Node {
	view := withSpec(p, &corev1.Node{ObjectMeta: translate.ManagedMeta("", source.Name)}, source)
	view.Annotations[keys.Taints] += "," + taintID(notReadyTaint)
	return view
}

// sameMachine is false if a field that cannot change has, as when a node is replaced under its old name.
func sameMachine(view, source *corev1.Node) bool {
	return (view.Spec.ProviderID == "" || view.Spec.ProviderID == source.Spec.ProviderID) &&
		(len(view.Spec.PodCIDRs) == 0 || slices.Equal(view.Spec.PodCIDRs, source.Spec.PodCIDRs))
}

// withSpec returns the view with the super node's labels, taints and cordon beside the tenant's own.
func withSpec(p policy.Policy, view, source *corev1.Node) *corev1.Node {
	changed := view.DeepCopy()
	changed.Spec.ProviderID, changed.Spec.PodCIDR, changed.Spec.PodCIDRs = source.Spec.ProviderID, source.Spec.PodCIDR, source.Spec.PodCIDRs

	var record []string
	cordoned := ownCordon(view)
	changed.Spec.Unschedulable = cordoned || source.Spec.Unschedulable
	if source.Spec.Unschedulable && !cordoned {
		record = append(record, superCordon)
	}
	synced := slices.DeleteFunc(slices.Clone(source.Spec.Taints), func(taint corev1.Taint) bool { return p.HidesTaintOn(source, taint) })
	if cordoned && !hasTaint(synced, cordonTaint) {
		synced = append(synced, cordonTaint)
	}
	for _, taint := range synced {
		record = append(record, taintID(taint))
	}
	// Taints keep their places, so that the tenant's adding one causes no write.
	recorded := list(view, keys.Taints)
	changed.Spec.Taints = slices.DeleteFunc(changed.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(recorded, taintID(taint)) && !hasTaint(synced, taint)
	})
	for _, taint := range synced {
		if i := taintIndex(changed.Spec.Taints, taint); i >= 0 {
			changed.Spec.Taints[i] = taint
		} else {
			changed.Spec.Taints = append(changed.Spec.Taints, taint)
		}
	}

	want := translate.ManagedMeta("", source.Name)
	maps.Copy(want.Labels, source.Labels)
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

// Cordon marks a node unschedulable, with the taint that goes with that.
func Cordon(node *corev1.Node) {
	if !hasTaint(node.Spec.Taints, cordonTaint) {
		node.Spec.Unschedulable, node.Spec.Taints = true, append(node.Spec.Taints, cordonTaint)
	}
}

// AddTaint adds a taint to a view that lacks it. The taint is recorded as the super cluster's, so the next sync of the view
// removes it unless the node has it too.
func AddTaint(view *corev1.Node, taint corev1.Taint) {
	if !hasTaint(view.Spec.Taints, taint) {
		view.Spec.Taints = append(view.Spec.Taints, taint)
		metav1.SetMetaDataAnnotation(&view.ObjectMeta, keys.Taints, view.Annotations[keys.Taints]+","+taintID(taint))
	}
}
