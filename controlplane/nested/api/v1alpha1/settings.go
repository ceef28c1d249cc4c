package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Settings is the part of a control plane's spec that a template can give as well.
type Settings struct {
	// serviceAccountIssuer is the issuer of the tenant's ServiceAccount tokens, an https URL with no query or fragment.
	// The default is https://kubernetes.default.svc.DOMAIN, with the Cluster's service domain. After a change, tokens of
	// the seven issuers before it stay valid.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https://[^/?#@ ][^?# ]*$') && isURL(self)",message="must be an https URL with no query or fragment"
	ServiceAccountIssuer string `json:"serviceAccountIssuer,omitempty"`

	// etcd configures the tenant's etcd.
	// +optional
	// +kubebuilder:default={}
	Etcd EtcdSettings `json:"etcd,omitempty,omitzero"`

	// apiServer configures the tenant's API server.
	// +optional
	APIServer ComponentSettings `json:"apiServer,omitempty,omitzero"`

	// controllerManager configures the tenant's controller manager.
	// +optional
	ControllerManager ComponentSettings `json:"controllerManager,omitempty,omitzero"`

	// scheduler, when present, gives the tenant a scheduler of its own; {} is enough. Without one, the super cluster's
	// scheduler places the tenant's pods.
	// +optional
	Scheduler *ComponentSettings `json:"scheduler,omitempty"`
}

// ComponentSettings is what can be set for every component.
type ComponentSettings struct {
	// resources are those of the component's container. When given, they replace the default requests as a whole.
	// +optional
	Resources Resources `json:"resources,omitempty,omitzero"`
}

// EtcdSettings is what can be set for etcd.
type EtcdSettings struct {
	ComponentSettings `json:",inline"`

	// storage describes the volume that holds the tenant's data. It cannot be changed.
	// +optional
	// +kubebuilder:default={}
	Storage Storage `json:"storage,omitempty,omitzero"`
}

// Resources are the compute resources of a container.
type Resources struct {
	// requests is what the container is guaranteed.
	// +optional
	// +kubebuilder:validation:MaxProperties=8
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// limits is the most that the container may use.
	// +optional
	// +kubebuilder:validation:MaxProperties=8
	Limits corev1.ResourceList `json:"limits,omitempty"`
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
}
