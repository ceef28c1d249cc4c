package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EtcdSettings is what can be set for etcd.
type EtcdSettings struct {
	ComponentSettings `json:",inline"`

	// replicas is the number of members: 1, the default, 3 or 5.
	// +optional
	// +kubebuilder:validation:Enum=1;3;5
	Replicas int32 `json:"replicas,omitempty"`

	// storage describes the volume that holds the tenant's data. It cannot be changed.
	// +optional
	// +kubebuilder:default={}
	Storage Storage `json:"storage,omitempty,omitzero"`

	// quotaMiB is the size at which etcd refuses writes. The default is half of the volume, from 2048 to 8192.
	// +optional
	// +kubebuilder:validation:Minimum=16
	// +kubebuilder:validation:Maximum=16384
	QuotaMiB int32 `json:"quotaMiB,omitempty"`

	// recoverAt asks for a recovery from lost quorum: set it to the present time. etcd starts anew from the member with
	// the newest data, or empty if no member has any. It is passed over while etcd has a quorum, and after ten minutes.
	// +optional
	RecoverAt metav1.Time `json:"recoverAt,omitempty,omitzero"`

	// external has the tenant use a part of an etcd that someone else runs. The other fields then have no effect. It
	// cannot be changed.
	// +optional
	External *ExternalEtcd `json:"external,omitempty"`
}

// ExternalEtcd names an etcd that tenants share.
type ExternalEtcd struct {
	// secretName names a Secret in the provider's namespace, with the keys endpoints, ca.crt, tls.crt and tls.key.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName,omitempty"`
}

// Storage describes a volume.
type Storage struct {
	// sizeGiB is the size of the volume.
	// +optional
	// +kubebuilder:default=4
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	SizeGiB int32 `json:"sizeGiB,omitempty"`

	// storageClassName names a StorageClass of the super cluster. Without it, the default class is used.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	StorageClassName string `json:"storageClassName,omitempty"`

	// ephemeral keeps the data in an emptyDir, where it ends with the pod. A single member is then never restarted.
	// +optional
	Ephemeral bool `json:"ephemeral,omitempty"`
}
