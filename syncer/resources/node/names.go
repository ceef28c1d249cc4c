package node

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// InSuper returns the node of the session's cluster that the tenant knows by that name.
func InSuper(s *engine.Session, name string) (*corev1.Node, bool) {
	if !s.InTarget() {
		return Nodes.In(s.Super).Get("", name)
	}
	return find(s, name, validation.DNS1123SubdomainMaxLength, func(source *corev1.Node) string { return s.NodeName(source.Name) })
}

// Hostname returns the hostname label in a target that the tenant knows by that value, if the value is one of that target's.
func Hostname(s *engine.Session, value string) (string, bool) {
	shown := func(source *corev1.Node) string {
		return mapping.Hostname(s.TargetName, source.Labels[corev1.LabelHostname])
	}
	if source, ok := find(s, value, validation.LabelValueMaxLength, shown); ok {
		return source.Labels[corev1.LabelHostname], true
	}
	return strings.CutPrefix(value, s.TargetName+".")
}

// find tries the node whose name follows the prefix, and goes through all only for a name that may have been shortened.
func find(s *engine.Session, name string, limit int, shown func(*corev1.Node) string) (*corev1.Node, bool) {
	rest, ours := strings.CutPrefix(name, s.TargetName+".")
	if source, ok := Nodes.In(s.Super).Get("", rest); ours && ok && shown(source) == name {
		return source, true
	}
	if ours && len(name) > limit/2 {
		for _, source := range Nodes.In(s.Super).List("") {
			if shown(source) == name {
				return source, true
			}
		}
	}
	return nil, false
}

// Unprefixed returns a view with the name and labels that its node has in a target, as far as a selector can tell.
func Unprefixed(view, source *corev1.Node) *corev1.Node {
	local := view.DeepCopy()
	local.Name, local.Labels[corev1.LabelHostname] = source.Name, source.Labels[corev1.LabelHostname]
	delete(local.Labels, keys.Target)
	return local
}
