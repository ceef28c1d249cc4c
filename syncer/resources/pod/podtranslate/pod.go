// Package podtranslate turns a tenant's pod into the super cluster's, and that one's status into the tenant's. It is pure.
package podtranslate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// The objects that the syncer keeps in a super namespace for its pods.
var (
	// Account is a ServiceAccount with no rights, whose token is never mounted.
	Account = mapping.Own("pods")
	// APIVariables is a ConfigMap of the variables that name the tenant's API server.
	APIVariables = mapping.Own("api")
)

// Inputs are the facts, beyond the pod and the tenant's settings, that its copy depends on.
type Inputs struct {
	// Namespace is the super namespace.
	Namespace *corev1.Namespace
	// Resolver is the address of the tenant's DNS.
	Resolver string
	// HelperImage holds the program that writes /etc/hosts.
	HelperImage string
	// PriorityClass is the pod's class, if the super cluster has it and the profile allows it.
	PriorityClass string
	Placement     Placement
}

// Pod returns the copy of a pod that has passed Check.
func Pod(s translate.Settings, original *corev1.Pod, inputs Inputs) *corev1.Pod {
	copied := &corev1.Pod{ObjectMeta: Metadata(s, original), Spec: specFor(s, original, inputs)}
	// This is not in specFor, by which a running copy is also checked for dropped fields: it may be older than the defaults.
	defaultResources(s.Policy, &copied.Spec)
	copied.Annotations[keys.Hash] = digests(s, original, copied.ObjectMeta, translate.Hash(inputs.Placement)).String()
	maps.Copy(copied.Annotations, inputs.Placement.Cell)
	// kubectl drain and autoscalers will not evict a pod that has no controller.
	copied.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "v1", Kind: "Namespace", Name: inputs.Namespace.Name, UID: inputs.Namespace.UID, Controller: new(true),
	}}
	return copied
}

func specFor(s translate.Settings, original *corev1.Pod, inputs Inputs) corev1.PodSpec {
	spec := original.Spec.DeepCopy()
	spec.EphemeralContainers = nil // They may only be added later.
	spec.ServiceAccountName, spec.DeprecatedServiceAccount, spec.AutomountServiceAccountToken = Account, "", new(false)
	// Any other name is that of a controller of the tenant's, which does not see the copy.
	spec.SchedulerName, spec.EvictionResponders = s.Policy.SuperScheduler(spec), nil
	if grace := spec.TerminationGracePeriodSeconds; grace != nil {
		*grace = s.Policy.Grace(*grace)
	}
	// A cell's images are its own.
	if s.Policy.PullsAlways() && !inputs.Placement.InCell() {
		pullAlways(spec)
	}
	// The super cluster's admission computes these, and refuses other values.
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy, spec.Overhead = inputs.PriorityClass, nil, nil, nil

	claimEphemeralVolumes(original.Name, spec)
	rewriteReferences(spec)
	if s.InTarget() {
		adaptToTarget(spec, s.TargetName)
	}
	projectTokens(original.UID, spec)
	useResolver(spec, inputs.Resolver, original.Namespace, s.Domain)
	writeHosts(spec, original, s.Domain, inputs.HelperImage)
	scopeToTenant(s, spec)
	inputs.Placement.apply(spec)
	return *spec
}

// rewriteReferences points what the pod reads about itself and its cluster at the tenant's values.
func rewriteReferences(spec *corev1.PodSpec) {
	podspec.VisitData(spec, func(_ string, name *string) { *name = mapping.Data(*name) })
	visitFields(spec, redirectField)
	// The kubelet adds the Service variables itself, as copies have their originals' names and addresses. It would name
	// the super API server too, unless those variables are set. Coming first, the syncer's yield to the user's.
	for c := range podspec.Containers(spec) {
		c.EnvFrom = slices.Insert(c.EnvFrom, 0, corev1.EnvFromSource{
			ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: APIVariables}},
		})
	}
}

// Metadata returns the copy's labels and annotations, which follow the original's for as long as it lives.
func Metadata(s translate.Settings, original *corev1.Pod) metav1.ObjectMeta {
	meta := s.PodMeta(original)
	publishFields(original, meta.Annotations)
	if podspec.IsDaemon(original) {
		meta.Annotations[podspec.DaemonAnnotation] = "true"
	} else if _, chosen := meta.Annotations[safeToEvict]; metav1.GetControllerOf(original) != nil && !chosen {
		meta.Annotations[safeToEvict] = "true"
	}
	translate.RecordKeys(&meta)
	return meta
}

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Check refuses a pod that the profile forbids, or that could not behave in the super cluster as it would in a plain cluster.
func Check(s translate.Settings, pod *corev1.Pod) error {
	if err := s.Policy.CheckPod(pod); err != nil {
		return err
	}
	spec := &pod.Spec
	switch {
	case len(spec.ResourceClaims) > 0:
		return policy.Refuse("spec.resourceClaims: dynamic resource allocation is not available in this cluster")
	case spec.SchedulingGroup != nil:
		return policy.Refuse("spec.schedulingGroup: group scheduling is not available in this cluster")
	case spec.Subdomain != "" && spec.SetHostnameAsFQDN != nil && *spec.SetHostnameAsFQDN:
		return policy.Refuse("spec.setHostnameAsFQDN: not available in this cluster; `hostname -f` gives the full name without it")
	}
	for c := range podspec.Containers(spec) {
		if c.Name == mapping.HelperContainer {
			return policy.Refuse("the container name %q is reserved", c.Name)
		}
	}
	for source := range podspec.Projections(spec) {
		if source.ClusterTrustBundle != nil || source.PodCertificate != nil {
			return policy.Refuse("spec.volumes: clusterTrustBundle and podCertificate projections are not available in this cluster")
		}
	}
	return checkSelectors(s.Policy, spec)
}
