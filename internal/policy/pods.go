package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	psa "k8s.io/pod-security-admission/api"
	checks "k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

var podSecurity = func() checks.Evaluator {
	evaluator, err := checks.NewEvaluator(checks.DefaultChecks(), nil)
	utilruntime.Must(err)
	return evaluator
}()

// Level is the Pod Security level. One that cannot be read counts as restricted.
func (p Policy) Level() psa.Level {
	level, _ := psa.ParseLevel(p.PodSecurity)
	return level
}

// CheckPod refuses a pod that the profile does not allow. The super namespace enforces the same Pod Security level.
func (p Policy) CheckPod(pod *corev1.Pod) error {
	level := psa.LevelVersion{Level: p.Level(), Version: psa.LatestVersion()}
	if result := checks.AggregateCheckResults(podSecurity.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		return Refuse("violates PodSecurity %q of profile %q: %s", level.Level, p.Profile, result.ForbiddenDetail())
	}
	if class := pod.Spec.RuntimeClassName; class != nil && !p.Classes.Runtime.Match(*class) {
		return p.Forbid("spec.runtimeClassName", "the class "+strconv.Quote(*class))
	}
	for i, volume := range pod.Spec.Volumes {
		if level.Level != psa.LevelPrivileged && !tenantOnlyVolume(volume.VolumeSource) {
			return p.Forbid(fmt.Sprintf("spec.volumes[%d]", i), "inline network or CSI volumes; use a PersistentVolumeClaim")
		}
	}
	if p.Confined() && namesDomainAccount(&pod.Spec) {
		return p.Forbid("securityContext.windowsOptions", "the super cluster's group managed service accounts")
	}
	return p.CheckResources(&pod.Spec)
}

func namesDomainAccount(spec *corev1.PodSpec) bool {
	named := func(o *corev1.WindowsSecurityContextOptions) bool {
		return o != nil && (o.GMSACredentialSpec != nil || o.GMSACredentialSpecName != nil)
	}
	for c := range podspec.Containers(spec) {
		if c.SecurityContext != nil && named(c.SecurityContext.WindowsOptions) {
			return true
		}
	}
	return spec.SecurityContext != nil && named(spec.SecurityContext.WindowsOptions)
}

// CheckRunning returns why the profile would no longer allow a pod's existing copy. The node is nil if the copy has
// none. A setting that the original does not have was added by the super cluster, and is not refused.
func (p Policy) CheckRunning(original, copied *corev1.Pod, node *corev1.Node) error {
	spec, class := &copied.Spec, copied.Annotations[keys.CellClass]
	allowed := p.Tolerations(original.Spec.Tolerations)
	for _, toleration := range spec.Tolerations {
		same := func(other corev1.Toleration) bool { return other.Key == toleration.Key }
		if slices.ContainsFunc(original.Spec.Tolerations, same) && !slices.ContainsFunc(allowed, same) && toleration.Key != keys.CellNode {
			return p.Forbid("spec.tolerations", "the taint "+strconv.Quote(toleration.Key))
		}
	}
	switch {
	// Unlike AllowsPriority, this spares a pod that a wildcard once gave a system class, so that no upgrade evicts it.
	case spec.PriorityClassName != "" && spec.PriorityClassName == original.Spec.PriorityClassName && ptr.Deref(spec.Priority, 0) > 0 &&
		!p.Classes.Priority.Match(spec.PriorityClassName):
		return p.Forbid("spec.priorityClassName", strconv.Quote(spec.PriorityClassName))
	case spec.NodeName == names.CellNode && class != p.DefaultCellClass() && !p.Placement.Cells.Classes.Match(class):
		return p.Forbid("annotation "+keys.CellClass, strconv.Quote(class))
	case spec.NodeName == names.CellNode && p.Isolated() && copied.Annotations[keys.CellIsolated] == "":
		return p.Forbid("annotation "+keys.Placement, "a cell whose network is open")
	case spec.NodeName == names.CellNode && !p.Allows(infrav1.PlaceCell) && !p.Allows(infrav1.PlaceBurst):
		return p.Forbid("annotation "+keys.Placement, "cells")
	case node != nil && node.Name != names.CellNode && !p.InPool(node):
		return p.Forbid("spec.nodeName", "the node "+strconv.Quote(node.Name))
	case p.Grace(ptr.Deref(spec.TerminationGracePeriodSeconds, 0)) < ptr.Deref(spec.TerminationGracePeriodSeconds, 0):
		return p.Forbid("spec.terminationGracePeriodSeconds", "so long a time")
	}
	return p.CheckPod(copied)
}

// CheckResources refuses what a pod may not ask for, also by a resize.
func (p Policy) CheckResources(spec *corev1.PodSpec) error {
	for name, amount := range podspec.Amounts(spec) {
		class, device := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
		if device && p.Confined() && !p.Classes.Device.Match(class) {
			return p.Forbid("resources", "the DeviceClass "+strconv.Quote(class))
		}
		if podspec.OutOfRange(amount) {
			return Refuse("resources: the amount of %s is out of range", name)
		}
	}
	return nil
}

// PullsAlways reports whether each start of a container must ask the registry, which checks the pod's credentials.
func (p Policy) PullsAlways() bool { return !ptr.Deref(p.Images.ReuseCached, !p.Confined()) }

// SuperScheduler returns the name of the super cluster's scheduler that the pod names, unless that is the default one.
func (p Policy) SuperScheduler(spec *corev1.PodSpec) string {
	if name := spec.SchedulerName; name != corev1.DefaultSchedulerName && p.Classes.Scheduler.Match(name) {
		return name
	}
	return ""
}

// tenantOnlyVolume reports whether the volume holds only the tenant's own data. The node mounts other kinds from
// wherever the pod says, with the node's own network and credentials.
func tenantOnlyVolume(v corev1.VolumeSource) bool {
	return v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil || v.EmptyDir != nil ||
		v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.Image != nil
}
