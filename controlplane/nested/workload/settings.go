package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// withExtra replaces the flags that extra names, and adds the rest.
func withExtra(args []string, extra []v1alpha1.Arg) []string {
	args = slices.DeleteFunc(args, func(arg string) bool {
		return slices.ContainsFunc(extra, func(e v1alpha1.Arg) bool { return strings.HasPrefix(arg, "--"+e.Name+"=") })
	})
	for _, e := range extra {
		args = append(args, "--"+e.Name+"="+escapeVariables(e.Value))
	}
	return args
}

// hasExtra reports whether the name of an extra flag begins with one of the prefixes.
func hasExtra(extra []v1alpha1.Arg, prefixes ...string) bool {
	return slices.ContainsFunc(extra, func(e v1alpha1.Arg) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.Name, prefix) })
	})
}

func featureGates(gates map[string]bool) []string {
	if len(gates) == 0 {
		return nil
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, gates[name]))
	}
	return []string{"--feature-gates=" + strings.Join(pairs, ",")}
}

func pullSecrets(images v1alpha1.Images) []corev1.LocalObjectReference {
	var refs []corev1.LocalObjectReference
	for _, name := range images.PullSecrets {
		refs = append(refs, corev1.LocalObjectReference{Name: name})
	}
	return refs
}

// spread keeps a component's pods apart. It is the same for any number of them, so that scaling replaces none. A soft
// spread constraint would not do: it passes over every node that lacks a zone.
func spread(placement v1alpha1.Placement, pods *metav1.LabelSelector) *corev1.Affinity {
	node := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: pods}
	zone := corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: pods}
	apart := &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
		{Weight: 100, PodAffinityTerm: node}, {Weight: 50, PodAffinityTerm: zone},
	}}
	if placement.Spread == v1alpha1.SpreadRequired {
		apart.RequiredDuringSchedulingIgnoredDuringExecution = []corev1.PodAffinityTerm{node}
	}
	return &corev1.Affinity{PodAntiAffinity: apart}
}

// Patch applies a user's strategic merge patch to the pod template. The provider's labels and annotations stay.
func (w Workload) Patch(patch *runtime.RawExtension) error {
	if patch == nil {
		return nil
	}
	template := &w.StatefulSet.Spec.Template
	original, err := json.Marshal(template)
	if err != nil {
		return err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch.Raw, template)
	if err != nil {
		return fmt.Errorf("the patch does not apply: %w", err)
	}
	var patched corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict(merged, &patched); err != nil {
		return fmt.Errorf("the patch does not give a pod template: %w", err)
	}
	own := template.Spec.Containers[0]
	i := slices.IndexFunc(patched.Spec.Containers, func(c corev1.Container) bool { return c.Name == own.Name })
	if i < 0 {
		return errors.New("the patch removes the container " + own.Name)
	}
	// A patch that raises only the request must not take it past the limit.
	resources := patched.Spec.Containers[i].Resources
	if limit, ok := resources.Limits[corev1.ResourceMemory]; ok && limit.Equal(*own.Resources.Limits.Memory()) && limit.Cmp(*resources.Requests.Memory()) < 0 {
		resources.Limits[corev1.ResourceMemory] = limitAboveRequest(limit, *resources.Requests.Memory())
	}
	// A variable's fields are merged one by one, and it may not have both the provider's value and the user's source.
	for j, variable := range patched.Spec.Containers[i].Env {
		if variable.ValueFrom != nil && slices.Contains(own.Env, corev1.EnvVar{Name: variable.Name, Value: variable.Value}) {
			patched.Spec.Containers[i].Env[j].Value = ""
		}
	}
	patched.Labels, patched.Annotations = labels.Merge(patched.Labels, template.Labels), labels.Merge(patched.Annotations, template.Annotations)
	*template = patched
	return nil
}

// Budget returns the disruption budget of a StatefulSet that has several pods.
func Budget(set *appsv1.StatefulSet) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name, Labels: set.Spec.Selector.MatchLabels},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: set.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}
