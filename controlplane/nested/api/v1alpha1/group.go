// Package v1alpha1 holds the kinds that describe a control plane which runs as pods.
// +kubebuilder:object:generate=true
// +groupName=controlplane.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1alpha1"}

// NestedControlPlaneKind is the kind that a Cluster's controlPlaneRef names.
const NestedControlPlaneKind = "NestedControlPlane"

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NestedControlPlane{}, &NestedControlPlaneList{},
		&NestedControlPlaneTemplate{}, &NestedControlPlaneTemplateList{},
		&NestedBackup{}, &NestedBackupList{},
		&TenantPool{}, &TenantPoolList{},
		&TenantClaim{}, &TenantClaimList{},
		&NestedEtcd{}, &NestedEtcdList{},
		&NestedAPIServer{}, &NestedAPIServerList{},
		&NestedControllerManager{}, &NestedControllerManagerList{},
		&NestedScheduler{}, &NestedSchedulerList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
