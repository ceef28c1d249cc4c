package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/hosts"
)

const etcHosts = "/etc/hosts"

var hostsVolume = mapping.Own("hosts")

// writeHosts gives a pod with a subdomain its full name. The kubelet would build that from the super namespace, so a
// first init container writes the file, and the others mount it over the kubelet's.
func writeHosts(spec *corev1.PodSpec, namespace, domain, image string) {
	subdomain := spec.Subdomain
	spec.Subdomain = ""
	if subdomain == "" || spec.HostNetwork || spec.HostnameOverride != nil {
		return
	}
	for c := range containers(spec) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == etcHosts }) {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: hostsVolume, MountPath: etcHosts, SubPath: "hosts"})
		}
	}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: hostsVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	spec.InitContainers = slices.Insert(spec.InitContainers, 0, corev1.Container{
		Name:            mapping.HelperContainer,
		Image:           image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            []string{hosts.Command, subdomain + "." + namespace + ".svc." + domain, "/out/hosts"},
		VolumeMounts:    []corev1.VolumeMount{{Name: hostsVolume, MountPath: "/out"}},
		Resources:       helperResources(spec.Containers[0].Resources),
		SecurityContext: helperSecurity(spec.SecurityContext),
	})
}

// helperResources copies a container's CPU and memory, which changes neither the pod's QoS class nor what it requests.
func helperResources(of corev1.ResourceRequirements) corev1.ResourceRequirements {
	pick := func(all corev1.ResourceList) corev1.ResourceList {
		picked := all.DeepCopy()
		maps.DeleteFunc(picked, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		return picked
	}
	return corev1.ResourceRequirements{Requests: pick(of.Requests), Limits: pick(of.Limits)}
}

// helperSecurity meets every Pod Security level. The user is the pod's, or else the image's, which is not root.
func helperSecurity(pod *corev1.PodSecurityContext) *corev1.SecurityContext {
	security := runas.Container()
	security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	security.RunAsNonRoot = new(pod == nil || ptr.Deref(pod.RunAsUser, 1) != 0)
	return security
}
