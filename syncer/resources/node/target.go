package node

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// lostTaints are those that Kubernetes gives a node whose kubelet has gone silent.
var lostTaints = []corev1.Taint{
	{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute},
}

// InSuper returns the node of the session's cluster that the tenant knows by that name.
func InSuper(s *engine.Session, name string) (*corev1.Node, bool) {
	if !s.InTarget() {
		return Nodes.In(s.Super).Get("", name)
	}
	return find(s, name, validation.DNS1123SubdomainMaxLength, func(below *corev1.Node) string { return s.NodeName(below.Name) })
}

// Hostname returns the hostname label below that the tenant knows by that value, if that is one of the target's.
func Hostname(s *engine.Session, value string) (string, bool) {
	shown := func(below *corev1.Node) string {
		return mapping.Hostname(s.TargetName, below.Labels[corev1.LabelHostname])
	}
	if below, ok := find(s, value, validation.LabelValueMaxLength, shown); ok {
		return below.Labels[corev1.LabelHostname], true
	}
	return strings.CutPrefix(value, s.TargetName+".")
}

// find tries the node whose name follows the prefix, and goes through all only for a name that may have been shortened.
func find(s *engine.Session, name string, limit int, shown func(*corev1.Node) string) (*corev1.Node, bool) {
	rest, ours := strings.CutPrefix(name, s.TargetName+".")
	if below, ok := Nodes.In(s.Super).Get("", rest); ours && ok && shown(below) == name {
		return below, true
	}
	if ours && len(name) > limit/2 {
		for _, below := range Nodes.In(s.Super).List("") {
			if shown(below) == name {
				return below, true
			}
		}
	}
	return nil, false
}

// prefixed returns a target's node under the name and labels that the tenant sees. It is cordoned while the target takes no pods.
func prefixed(target *engine.Cluster, below *corev1.Node) *corev1.Node {
	shown := below.DeepCopy()
	shown.Name = mapping.Node(target.Name, below.Name)
	metav1.SetMetaDataLabel(&shown.ObjectMeta, keys.Target, target.Name)
	if hostname, ok := below.Labels[corev1.LabelHostname]; ok {
		shown.Labels[corev1.LabelHostname] = mapping.Hostname(target.Name, hostname)
	}
	if (target.Draining || target.NotReady != "") && !hasTaint(shown.Spec.Taints, cordonTaint) {
		shown.Spec.Unschedulable, shown.Spec.Taints = true, append(shown.Spec.Taints, cordonTaint)
	}
	return shown
}

// Unprefixed is the reverse of prefixed, as far as a selector can tell.
func Unprefixed(view, below *corev1.Node) *corev1.Node {
	local := view.DeepCopy()
	local.Name, local.Labels[corev1.LabelHostname] = below.Name, below.Labels[corev1.LabelHostname]
	delete(local.Labels, keys.Target)
	return local
}

// showLost does for a silent target's node what the node lifecycle controller would. The target's own word undoes it.
func showLost(ctx context.Context, s *engine.Session, view *corev1.Node) (err error) {
	above, now := Nodes.In(s.Tenant), metav1.Now()
	changed := view.DeepCopy()
	for _, taint := range lostTaints {
		if taint.TimeAdded = &now; !hasTaint(view.Spec.Taints, taint) {
			changed.Spec.Taints = append(changed.Spec.Taints, taint)
			metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.Taints, changed.Annotations[keys.Taints]+","+taintID(taint))
		}
	}
	if !translate.Same(changed, view) {
		if view, err = above.Patch(ctx, view, changed); err != nil {
			return err
		}
	}
	changed = view.DeepCopy()
	for i, c := range view.Status.Conditions {
		if c.Status != corev1.ConditionUnknown {
			changed.Status.Conditions[i] = corev1.NodeCondition{
				Type: c.Type, Status: corev1.ConditionUnknown, LastHeartbeatTime: c.LastHeartbeatTime, LastTransitionTime: now,
				Reason: "NodeStatusUnknown", Message: "The node's target does not answer.",
			}
		}
	}
	if !translate.Same(changed, view) {
		_, err = above.Patch(ctx, view, changed, "status")
	}
	return err
}
