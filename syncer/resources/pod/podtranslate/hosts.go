package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/hosts"
)

const etcHosts = "/etc/hosts"

var (
	hostsVolume = mapping.Own("hosts")
	// helperNeeds is enough for the helper's program to start.
	helperNeeds = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
)

// writeHosts gives a pod with a subdomain its full name. The kubelet would build that from the super namespace, so a
// first init container writes the file, and the others mount it over the kubelet's.
func writeHosts(spec *corev1.PodSpec, original *corev1.Pod, domain, image string) {
	subdomain := spec.Subdomain
	spec.Subdomain = ""
	if subdomain == "" || spec.HostNetwork || spec.HostnameOverride != nil || spec.OS != nil && spec.OS.Name != corev1.Linux {
		return
	}
	for c := range podspec.Containers(spec) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == etcHosts }) {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: hostsVolume, MountPath: etcHosts, SubPath: "hosts"})
		}
	}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: hostsVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	spec.InitContainers = slices.Insert(spec.InitContainers, 0, corev1.Container{
		Name:            mapping.HelperContainer,
		Image:           image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            []string{hosts.Command, subdomain + "." + original.Namespace + ".svc." + domain, "/out/hosts"},
		VolumeMounts:    []corev1.VolumeMount{{Name: hostsVolume, MountPath: "/out"}},
		Resources:       helperResources(original),
		SecurityContext: helperSecurity(spec.SecurityContext),
	})
}

// helperResources sets what the first container sets, which keeps the pod's QoS class and satisfies the same quotas.
// The amounts are small, as a pod holds what an init container requests even after it has been resized to less.
func helperResources(pod *corev1.Pod) corev1.ResourceRequirements {
	if pod.Spec.Resources != nil {
		return corev1.ResourceRequirements{}
	}
	first := pod.Spec.Containers[0].Resources
	helper := corev1.ResourceRequirements{Requests: capped(first.Requests), Limits: capped(first.Limits)}
	// Too little CPU is only slow. Too little memory is fatal.
	if !helper.Limits.Memory().IsZero() {
		helper.Limits[corev1.ResourceMemory] = helperNeeds[corev1.ResourceMemory]
		if pod.Status.QOSClass == corev1.PodQOSGuaranteed {
			helper.Requests[corev1.ResourceMemory] = helperNeeds[corev1.ResourceMemory]
		}
	}
	return helper
}

func capped(amounts corev1.ResourceList) corev1.ResourceList {
	result := corev1.ResourceList{}
	for name, most := range helperNeeds {
		if amount, ok := amounts[name]; ok {
			result[name] = slices.MinFunc([]resource.Quantity{amount, most}, func(a, b resource.Quantity) int { return a.Cmp(b) })
		}
	}
	return result
}

// helperSecurity meets every Pod Security level. The user is the pod's, or else the image's, which is not root.
func helperSecurity(pod *corev1.PodSecurityContext) *corev1.SecurityContext {
	security := runas.Container()
	security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	security.RunAsNonRoot = new(pod == nil || ptr.Deref(pod.RunAsUser, 1) != 0)
	return security
}
