package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// nodeVariable holds the name that a pod's node has in its target.
const nodeVariable = "NESTED_TARGET_NODE"

// ServiceVariables is, in a target, a ConfigMap of the variables that name a namespace's Services.
var ServiceVariables = mapping.Own("services")

// Localizer turns the names of nodes that the tenant knows into a target's own.
type Localizer struct {
	Target string
	// Node and Hostname are not ok for what is not one of the target's.
	Node, Hostname func(string) (string, bool)
}

// Pod returns the pod with selectors that pick, of the target's nodes, those whose views the original's pick.
func (l Localizer) Pod(original *corev1.Pod) *corev1.Pod {
	pod := original.DeepCopy()
	spec := &pod.Spec
	if spec.NodeName != "" {
		spec.NodeName = local(l.Node, spec.NodeName)
	}
	if hostname, ok := spec.NodeSelector[corev1.LabelHostname]; ok {
		spec.NodeSelector[corev1.LabelHostname] = local(l.Hostname, hostname)
	}
	if spec.NodeSelector[keys.Target] == l.Target {
		delete(spec.NodeSelector, keys.Target)
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return pod
	}
	affinity := spec.Affinity.NodeAffinity
	for _, term := range ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms {
		l.term(term)
	}
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		l.term(preferred.Preference)
	}
	return pod
}

func (l Localizer) term(term corev1.NodeSelectorTerm) {
	for _, field := range term.MatchFields {
		for i, name := range field.Values {
			field.Values[i] = local(l.Node, name)
		}
	}
	for i, requirement := range term.MatchExpressions {
		switch requirement.Key {
		case corev1.LabelHostname:
			for j, hostname := range requirement.Values {
				requirement.Values[j] = local(l.Hostname, hostname)
			}
		case keys.Target:
			// No node in the target has the label, and each of their views has. So the answer is the same for all.
			alone := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: term.MatchExpressions[i : i+1]}}})
			operator := corev1.NodeSelectorOpExists
			if holds, _ := alone.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{keys.Target: l.Target}}}); holds {
				operator = corev1.NodeSelectorOpDoesNotExist
			}
			term.MatchExpressions[i] = corev1.NodeSelectorRequirement{Key: keys.Target, Operator: operator}
		}
	}
}

// local keeps another cluster's node from being taken for this one's of the same name.
func local(resolve func(string) (string, bool), name string) string {
	if own, ok := resolve(name); ok && own != "" {
		return own
	}
	return mapping.Own("elsewhere")
}

// adaptToTarget gives a copy the variables that its kubelet would fill with the target's own names and addresses.
func adaptToTarget(spec *corev1.PodSpec, target string) {
	links := ptr.Deref(spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	spec.EnableServiceLinks = new(false)
	for c := range podspec.Containers(spec) {
		if links {
			c.EnvFrom = slices.Insert(c.EnvFrom, 0, corev1.EnvFromSource{
				ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: ServiceVariables}},
			})
		}
		var source *corev1.EnvVarSource
		for i, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "spec.nodeName" {
				source, c.Env[i] = from, corev1.EnvVar{Name: variable.Name, Value: target + ".$(" + nodeVariable + ")"}
			}
		}
		if source != nil {
			c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{Name: nodeVariable, ValueFrom: source})
		}
	}
}

// ServiceLinks returns the content of ServiceVariables.
func ServiceLinks(services []*corev1.Service) map[string]string {
	variables := map[string]string{}
	for _, service := range services {
		address := service.Spec.ClusterIP
		if address != "" && address != corev1.ClusterIPNone && len(service.Spec.Ports) > 0 && service.Name != "kubernetes" {
			addLinks(variables, service.Name, address, service.Spec.Ports)
		}
	}
	return variables
}
