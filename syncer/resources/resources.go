// Package resources declares the built-in types that more than one controller reads, with the indexes of their caches.
package resources

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Resources of which the super cluster holds the syncer's copies.
var (
	ConfigMaps = core[*corev1.ConfigMap]("configmaps", "ConfigMap")
	Secrets    = core[*corev1.Secret]("secrets", "Secret")
	Services   = engine.Resource[*corev1.Service]{
		GroupVersionResource: corev1.SchemeGroupVersion.WithResource("services"), Kind: "Service", Quota: engine.QuotaRules{HomeOnly: true},
	}
	ServiceAccounts = core[*corev1.ServiceAccount]("serviceaccounts", "ServiceAccount")
	Claims          = engine.Resource[*corev1.PersistentVolumeClaim]{
		GroupVersionResource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"), Kind: "PersistentVolumeClaim", HoldsData: true,
	}
)

// PriorityClasses are the super cluster's own.
var PriorityClasses = engine.Resource[*schedulingv1.PriorityClass]{
	GroupVersionResource: schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"), Kind: "PriorityClass",
	Scope: engine.Shared,
}

// StorageClasses are the super cluster's own.
var StorageClasses = engine.Resource[*storagev1.StorageClass]{
	GroupVersionResource: storagev1.SchemeGroupVersion.WithResource("storageclasses"), Kind: "StorageClass", Scope: engine.Shared,
}

// RuntimeClasses are the super cluster's own.
var RuntimeClasses = engine.Resource[*nodev1.RuntimeClass]{
	GroupVersionResource: nodev1.SchemeGroupVersion.WithResource("runtimeclasses"), Kind: "RuntimeClass", Scope: engine.Shared,
}

func core[T client.Object](resource, kind string) engine.Resource[T] {
	return engine.Resource[T]{GroupVersionResource: corev1.SchemeGroupVersion.WithResource(resource), Kind: kind}
}
