package podspec

import (
	corev1 "k8s.io/api/core/v1"
)

// The kinds that VisitData reports.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
)

// VisitData calls visit with each name of a ConfigMap or Secret in the spec.
func VisitData(spec *corev1.PodSpec, visit func(kind string, name *string)) {
	configMap := func(name *string) { visit(ConfigMap, name) }
	secret := func(name *string) { visit(Secret, name) }
	for i := range spec.ImagePullSecrets {
		secret(&spec.ImagePullSecrets[i].Name)
	}
	for c := range Containers(spec) {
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
	for source := range Projections(spec) {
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
