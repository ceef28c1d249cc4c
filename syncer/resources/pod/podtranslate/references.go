package podtranslate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// References returns the ConfigMaps, Secrets and claims that a tenant's pod names.
func References(pod *corev1.Pod) []engine.Key {
	var refs []engine.Key
	add := func(kind, name string) {
		if key := (engine.Key{Controller: kind, Namespace: pod.Namespace, Name: name}); name != "" && !slices.Contains(refs, key) {
			refs = append(refs, key)
		}
	}
	podspec.VisitData(&pod.Spec, func(kind string, name *string) { add(kind, *name) })
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			add(resources.Claims.Kind, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			add(resources.Claims.Kind, EphemeralClaim(pod.Name, volume))
		}
	}
	return refs
}

// EphemeralClaim returns the name of the claim that the tenant makes for a generic ephemeral volume.
func EphemeralClaim(pod string, volume corev1.Volume) string { return pod + "-" + volume.Name }

// claimEphemeralVolumes uses the claims that the tenant makes, or the super cluster would make a second of each.
func claimEphemeralVolumes(pod string, spec *corev1.PodSpec) {
	for i, volume := range spec.Volumes {
		if volume.Ephemeral != nil {
			spec.Volumes[i].VolumeSource = corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: EphemeralClaim(pod, volume)},
			}
		}
	}
}
