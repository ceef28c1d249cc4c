package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// References returns the ConfigMaps, Secrets and claims that a tenant's pod names.
func References(pod *corev1.Pod) []engine.Key {
	var refs []engine.Key
	add := func(kind, name string) {
		if key := (engine.Key{Kind: kind, Namespace: pod.Namespace, Name: name}); name != "" && !slices.Contains(refs, key) {
			refs = append(refs, key)
		}
	}
	visitData(&pod.Spec, func(kind string, name *string) { add(kind, *name) })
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

// visitData calls visit with each name of a ConfigMap or Secret in the spec.
func visitData(spec *corev1.PodSpec, visit func(kind string, name *string)) {
	configMap := func(name *string) { visit(resources.ConfigMaps.Kind, name) }
	secret := func(name *string) { visit(resources.Secrets.Kind, name) }
	for i := range spec.ImagePullSecrets {
		secret(&spec.ImagePullSecrets[i].Name)
	}
	for c := range containers(spec) {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				configMap(&from.ConfigMapRef.Name)
			}
			if from.SecretRef != nil {
				secret(&from.SecretRef.Name)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				configMap(&from.ConfigMapKeyRef.Name)
			} else if from != nil && from.SecretKeyRef != nil {
				secret(&from.SecretKeyRef.Name)
			}
		}
	}
	for source := range projections(spec) {
		if source.ConfigMap != nil {
			configMap(&source.ConfigMap.Name)
		}
		if source.Secret != nil {
			secret(&source.Secret.Name)
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.ConfigMap != nil:
			configMap(&volume.ConfigMap.Name)
		case volume.Secret != nil:
			secret(&volume.Secret.SecretName)
		case volume.AzureFile != nil:
			secret(&volume.AzureFile.SecretName)
		default:
			if credentials := mountCredentials(volume.VolumeSource); credentials != nil {
				secret(&credentials.Name)
			}
		}
	}
}

func mountCredentials(v corev1.VolumeSource) *corev1.LocalObjectReference {
	switch {
	case v.CSI != nil:
		return v.CSI.NodePublishSecretRef
	case v.ISCSI != nil:
		return v.ISCSI.SecretRef
	case v.FlexVolume != nil:
		return v.FlexVolume.SecretRef
	case v.CephFS != nil:
		return v.CephFS.SecretRef
	case v.Cinder != nil:
		return v.Cinder.SecretRef
	case v.RBD != nil:
		return v.RBD.SecretRef
	case v.ScaleIO != nil:
		return v.ScaleIO.SecretRef
	case v.StorageOS != nil:
		return v.StorageOS.SecretRef
	}
	return nil
}
