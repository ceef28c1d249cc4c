package storage

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	defaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

// storageClasses are synced to the tenant without their parameters and mount options, which may hold credentials.
var storageClasses = engine.ToTenant[*storagev1.StorageClass]{
	Resource: resources.StorageClasses,
	Select: func(s *engine.Session, source *storagev1.StorageClass) bool {
		return s.Policy.Classes.Storage.Match(source.Name)
	},
	Fill: func(s *engine.Session, view, source *storagev1.StorageClass) {
		view.Provisioner, view.ReclaimPolicy, view.VolumeBindingMode = source.Provisioner, source.ReclaimPolicy, source.VolumeBindingMode
		view.AllowVolumeExpansion, view.AllowedTopologies = source.AllowVolumeExpansion, source.AllowedTopologies
		if isDefaultClass(source) && !s.InTarget() {
			metav1.SetMetaDataAnnotation(&view.ObjectMeta, defaultClassAnnotation, "true")
		}
	},
}

// WaitsForPod reports whether a class makes a claim's volume only once a pod uses the claim.
func WaitsForPod(class *storagev1.StorageClass) bool {
	return ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

func isDefaultClass(class *storagev1.StorageClass) bool {
	return class.Annotations[defaultClassAnnotation] == "true" || class.Annotations[betaDefaultClassAnnotation] == "true"
}

// defaultClass returns the class that Kubernetes gives a claim that names none: the newest default, if there is one.
func defaultClass(classes []*storagev1.StorageClass) string {
	defaults := slices.DeleteFunc(slices.Clone(classes), func(c *storagev1.StorageClass) bool { return !isDefaultClass(c) })
	if len(defaults) == 0 {
		return ""
	}
	return slices.MinFunc(defaults, func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Name
}
