package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Settings is the part of a control plane's spec that a template can give as well.
// +kubebuilder:validation:XValidation:rule="!has(self.sleep) || !has(self.etcd.storage.ephemeral) || !self.etcd.storage.ephemeral",message="an etcd with no disk would lose its data in sleep",fieldPath=".sleep"
// +kubebuilder:validation:XValidation:rule="!has(self.backup) || !has(self.etcd.external)",message="an external etcd is backed up by whoever runs it",fieldPath=".backup"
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

	// expose makes the API server reachable from outside the super cluster.
	// +optional
	Expose Expose `json:"expose,omitempty,omitzero"`

	// oidc has the API server accept the ID tokens of an OpenID Connect issuer.
	// +optional
	OIDC *OIDC `json:"oidc,omitempty"`

	// audit has the API server write an audit log to its standard output; {} is enough.
	// +optional
	Audit *Audit `json:"audit,omitempty"`

	// encryption says what is encrypted before it is stored in etcd. The default is Secrets.
	// +optional
	Encryption Encryption `json:"encryption,omitempty,omitzero"`

	// featureGates turns Kubernetes features on or off in the API server, the controller manager and the scheduler.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[A-Za-z0-9]{1,100}$'))",message="a gate's name has only letters and digits"
	FeatureGates map[string]bool `json:"featureGates,omitempty"`

	// images says where the control plane's images come from.
	// +optional
	Images Images `json:"images,omitempty,omitzero"`

	// backup says where backups go, and when they are taken.
	// +optional
	Backup *BackupSettings `json:"backup,omitempty"`

	// lifetime says when the tenant may be deleted, and what is left of it.
	// +optional
	Lifetime Lifetime `json:"lifetime,omitempty,omitzero"`

	// sleep stops the control plane when the tenant is not in use, and by default the tenant's pods too.
	// +optional
	Sleep *Sleep `json:"sleep,omitempty"`
}

// ComponentSettings is what can be set for every component.
type ComponentSettings struct {
	// resources are those of the component's container. They are laid over the default requests and memory limit, and
	// that limit is at least twice the request. With any, the component runs with Go's default garbage collection.
	// +optional
	Resources Resources `json:"resources,omitempty,omitzero"`

	// placement says where the component's pods run.
	// +optional
	Placement Placement `json:"placement,omitempty,omitzero"`

	// extraArgs are further flags. One replaces the provider's flag of its name. Flags that say where the data is, or
	// who etcd's members are, are refused.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	ExtraArgs []Arg `json:"extraArgs,omitempty"`

	// patch is a strategic merge patch of the pod template, applied last. The container has the component's name: etcd,
	// apiserver, controller-manager or scheduler.
	// +optional
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch *runtime.RawExtension `json:"patch,omitempty"`
}

// Arg is a flag.
type Arg struct {
	// name is the flag's name, without the leading dashes.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[a-z][-a-z0-9]*$`
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(name|data-dir|wal-dir|config-file|force-new-cluster|initial-cluster.*|initial-advertise-peer-urls|etcd-servers|etcd-prefix|encryption-provider-config|secure-port|leader-elect)$')",message="the provider has to set this flag itself"
	Name string `json:"name,omitempty"`

	// value is passed as it is: $(NAME) is no variable.
	// +required
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value"`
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

// Placement says where a component's pods run.
type Placement struct {
	// nodeSelector holds labels that the nodes must have.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations are the pods' tolerations.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// priorityClassName names a PriorityClass of the super cluster. The default is nested-system-control-plane.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// spread is Required to leave a pod pending rather than put two on one node. The default, Preferred, spreads them over
	// nodes and zones as far as there is room.
	// +optional
	// +kubebuilder:validation:Enum=Preferred;Required
	Spread string `json:"spread,omitempty"`
}

// SpreadRequired allows one pod of a component on each node.
const SpreadRequired = "Required"

// Images says where images come from.
type Images struct {
	// registry takes the place of registry.k8s.io, and may have a path. The default is the provider's --image-registry.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*$`
	Registry string `json:"registry,omitempty"`

	// pullSecrets name Secrets in the control plane's namespace.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	PullSecrets []string `json:"pullSecrets,omitempty"`
}
