package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TenantProfileSpec is what the super cluster's admin allows. What it does not name is refused.
type TenantProfileSpec struct {
	// namespaceSelector picks the super namespaces whose NestedClusters may use this profile. Absent, all may.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// podSecurity is the Pod Security level that the tenant's pods must meet.
	// +optional
	// +kubebuilder:default=baseline
	// +kubebuilder:validation:Enum=privileged;baseline;restricted
	PodSecurity string `json:"podSecurity,omitempty"`

	// weight is the tenant's share of the syncer while several have work waiting.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight int32 `json:"weight,omitempty"`

	// nodePool is the set of nodes that the tenant sees and runs on.
	// +optional
	NodePool NodePool `json:"nodePool,omitempty,omitzero"`

	// placement says whether pods run in the pool, in other super clusters or in VMs of their own.
	// +optional
	Placement PlacementPolicy `json:"placement,omitempty,omitzero"`

	// metadata says which labels and annotations reach the super cluster, where controllers may act on them.
	// +optional
	Metadata MetadataPolicy `json:"metadata,omitempty,omitzero"`

	// classes are the super cluster's classes that the tenant sees and may use.
	// +optional
	Classes Classes `json:"classes,omitempty,omitzero"`

	// services says where the tenant's Services may lead.
	// +optional
	Services ServicePolicy `json:"services,omitempty,omitzero"`

	// network says what the tenant's pods and its API server can reach, and what can reach the pods.
	// +optional
	Network Network `json:"network,omitempty,omitzero"`

	// images says how the tenant's pods come by their images.
	// +optional
	Images ImagePolicy `json:"images,omitempty,omitzero"`

	// drain bounds how long the tenant can hold up the drain of a super node.
	// +optional
	Drain DrainPolicy `json:"drain,omitempty,omitzero"`

	// quota is the most that the tenant may have in the super cluster, over all its namespaces. A confined profile has
	// defaults for what it does not name. The keys are requests.RESOURCE, limits.RESOURCE, count/RESOURCE[.GROUP],
	// services.nodeports, services.loadbalancers, services.ports, services.endpoints, services.sourceranges,
	// ingresses.rules, networkpolicies.entries, cells and bytes.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.startsWith('count/') || key.startsWith('requests.') || key.startsWith('limits.') || key in ['services.nodeports', 'services.loadbalancers', 'services.ports', 'services.endpoints', 'services.sourceranges', 'ingresses.rules', 'networkpolicies.entries', 'cells', 'bytes'])",message="a key is requests.RESOURCE, limits.RESOURCE, count/RESOURCE, services.nodeports, services.loadbalancers, services.ports, services.endpoints, services.sourceranges, ingresses.rules, networkpolicies.entries, cells or bytes"
	Quota corev1.ResourceList `json:"quota,omitempty"`

	// defaultResources are the requests and limits that pods which state none run with in the super cluster.
	// +optional
	DefaultResources DefaultResources `json:"defaultResources,omitempty,omitzero"`

	// retentionSeconds is how long a deleted tenant's data is kept, so that it can be brought back. The default is 72 hours,
	// and 0 keeps nothing.
	// +optional
	// +kubebuilder:validation:Minimum=0
	RetentionSeconds *int32 `json:"retentionSeconds,omitempty"`

	// limits bound what the tenant may cost the syncer and the vn-agent.
	// +optional
	Limits Limits `json:"limits,omitempty,omitzero"`

	// customKinds are the super cluster's custom resources that the tenant may use. Taking one out deletes none of its
	// objects, on either side.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	CustomKinds []CustomKind `json:"customKinds,omitempty"`
}

// DefaultResources are given to a pod's copy when it is made. An amount of 0 gives nothing.
type DefaultResources struct {
	// requests go to each container of a pod that requests none of the resource. Under a confined profile, cpu is 5m
	// and memory is 32Mi unless they are set here.
	// +optional
	// +kubebuilder:validation:MaxProperties=3
	// +kubebuilder:validation:XValidation:rule="self.all(key, key in ['cpu', 'memory', 'ephemeral-storage'])",message="a key is cpu, memory or ephemeral-storage"
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// limits go to each container that has no limit of the resource. One that requests more is limited to its request.
	// +optional
	// +kubebuilder:validation:MaxProperties=3
	// +kubebuilder:validation:XValidation:rule="self.all(key, key in ['cpu', 'memory', 'ephemeral-storage'])",message="a key is cpu, memory or ephemeral-storage"
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// NodePool is a set of the super cluster's nodes.
type NodePool struct {
	// selector holds the labels that the pool's nodes have. Absent, every node is in the pool.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	Selector map[string]string `json:"selector,omitempty"`

	// tolerations are added to each of the tenant's pods. The taints that they tolerate are hidden from the tenant.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// tolerableTaints are the keys of the super cluster's taints that the tenant's own tolerations may overcome,
	// beyond those that Kubernetes sets for a node's conditions.
	// +optional
	TolerableTaints Patterns `json:"tolerableTaints,omitempty"`

	// directBinding lets a pod that names its node skip the super cluster's scheduler, and with it the node's NoSchedule
	// taints. Without it such a pod is scheduled to that node, and waits while there is no room.
	// +optional
	DirectBinding bool `json:"directBinding,omitempty"`
}

// MetadataPolicy filters labels and annotations on their way down. Keys that GitOps tools track by never pass.
type MetadataPolicy struct {
	// deniedLabels are the label keys that stay in the tenant. A selector on one of them is refused.
	// +optional
	DeniedLabels Patterns `json:"deniedLabels,omitempty"`

	// allowedAnnotations are the annotation keys that are copied to the super cluster. A pod's downward API shows the others too. A load
	// balancer, an Ingress or an object of a custom kind is refused if an annotation for its controller would not be copied.
	// Those that only restrict it, such as the ones that make a load balancer internal, are always copied.
	// +optional
	AllowedAnnotations Patterns `json:"allowedAnnotations,omitempty"`

	// ignoredAnnotations are keys that stay in the tenant without their object being refused, though they look like a
	// load balancer's or an ingress controller's.
	// +optional
	IgnoredAnnotations Patterns `json:"ignoredAnnotations,omitempty"`

	// controllerAnnotations are the keys of further load balancer and ingress controllers, beyond those that the syncer
	// knows. An object with one that would not be copied is refused.
	// +optional
	ControllerAnnotations Patterns `json:"controllerAnnotations,omitempty"`
}

// Classes are allow-lists of class names.
type Classes struct {
	// storage lists StorageClasses.
	// +optional
	Storage Patterns `json:"storage,omitempty"`

	// priority lists PriorityClasses. A pod of another class runs at the super cluster's default priority. A pattern
	// matches nested-system-*, or system-* under a confined profile, only if it begins with that prefix.
	// +optional
	Priority Patterns `json:"priority,omitempty"`

	// ingress lists IngressClasses.
	// +optional
	Ingress Patterns `json:"ingress,omitempty"`

	// loadBalancer lists the values of a Service's loadBalancerClass. A Service of another class gets no load balancer
	// from the super cluster. Only a confined profile checks them.
	// +optional
	LoadBalancer Patterns `json:"loadBalancer,omitempty"`

	// runtime lists RuntimeClasses.
	// +optional
	Runtime Patterns `json:"runtime,omitempty"`

	// device lists DeviceClasses, which a pod can ask for as the resource deviceclass.resource.kubernetes.io/NAME.
	// Only a confined profile checks them.
	// +optional
	Device Patterns `json:"device,omitempty"`

	// scheduler lists the super cluster's other schedulers. A pod that names one which is not listed waits for the
	// tenant to bind it.
	// +optional
	Scheduler Patterns `json:"scheduler,omitempty"`
}

// ServicePolicy says where a tenant's Services may lead.
type ServicePolicy struct {
	// allowExternalIPs permits spec.externalIPs, with which a Service can capture traffic to any address. A confined
	// profile needs it for spec.loadBalancerIP too.
	// +optional
	AllowExternalIPs bool `json:"allowExternalIPs,omitempty"`

	// endpointRanges are the CIDRs that hand-written endpoints may name, beyond the tenant's own pods.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=49
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self)",message="must be a CIDR, such as 192.0.2.0/24"
	EndpointRanges []string `json:"endpointRanges,omitempty"`

	// ingressHosts are the hosts that an Ingress may name. {name} and {namespace} stand for the NestedCluster's. Absent,
	// it may name any; under a confined profile, any that no one else has.
	// +optional
	IngressHosts Patterns `json:"ingressHosts,omitempty"`

	// shared are the super cluster's Services that resolve in the tenant, under the same namespace and name.
	// +optional
	// +listType=map
	// +listMapKey=namespace
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Shared []SharedService `json:"shared,omitempty"`
}

// SharedService names a Service of the super cluster.
type SharedService struct {
	// namespace is the Service's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// name is the Service's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// TenantProfile says what the tenants that name it may do in the super cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=cluster-api,shortName=tp
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name="Pod Security",type=string,JSONPath=`.spec.podSecurity`
// +kubebuilder:printcolumn:name="Weight",type=integer,JSONPath=`.spec.weight`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type TenantProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec TenantProfileSpec `json:"spec,omitempty"`
}

// TenantProfileList is a list of TenantProfiles.
// +kubebuilder:object:root=true
type TenantProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenantProfile `json:"items"`
}
