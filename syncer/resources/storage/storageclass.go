package storage

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	defaultStorageMarker     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultStorageMarker = "storageclass.beta.kubernetes.io/is-default-class"
)

// storageClasses come up without their parameters and mount options, which may hold credentials.
var storageClasses = engine.ToTenant[*storagev1.StorageClass]{
	Resource: resources.StorageClasses,
	Select: func(s *engine.Session, below *storagev1.StorageClass) bool {
		return s.Policy.Classes.Storage.Match(below.Name)
	},
	Fill: func(s *engine.Session, view, below *storagev1.StorageClass) {
		view.Provisioner, view.ReclaimPolicy, view.VolumeBindingMode = below.Provisioner, below.ReclaimPolicy, below.VolumeBindingMode
		view.AllowVolumeExpansion, view.AllowedTopologies = below.AllowVolumeExpansion, below.AllowedTopologies
		if isDefaultStorage(below) && !s.InTarget() {
			metav1.SetMetaDataAnnotation(&view.ObjectMeta, defaultStorageMarker, "true")
		}
	},
}

func isDefaultStorage(class *storagev1.StorageClass) bool {
	return class.Annotations[defaultStorageMarker] == "true" || class.Annotations[betaDefaultStorageMarker] == "true"
}

// defaultStorage returns the class that Kubernetes gives a claim that names none: the newest default, if there is one.
func defaultStorage(classes []*storagev1.StorageClass) string {
	defaults := slices.DeleteFunc(slices.Clone(classes), func(c *storagev1.StorageClass) bool { return !isDefaultStorage(c) })
	if len(defaults) == 0 {
		return ""
	}
	return slices.MinFunc(defaults, func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Name
}
