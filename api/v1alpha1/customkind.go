package v1alpha1

// CustomKind is a custom resource of the super cluster that tenants may use. Its CRD is copied into each tenant. Objects
// of a namespaced kind are copied to the super cluster, and their status is synced back. Those of a cluster-scoped kind
// are synced to the tenant, to be read.
type CustomKind struct {
	// name is the name of the super cluster's CRD, such as httproutes.gateway.networking.k8s.io.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?){2,}$`
	// +kubebuilder:validation:XValidation:rule="!self.endsWith('.cluster.x-k8s.io')",message="Cluster API's kinds cannot be synced"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^.]+[.](admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol.apiserver|internal.apiserver|metrics|networking|node|rbac.authorization|resource|scheduling|storage|storagemigration)[.]k8s[.]io$')",message="built-in kinds cannot be configured"
	Name string `json:"name"`

	// version is the version of the kind that is synced, and that the paths are written for.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Version string `json:"version"`

	// visible are the names of the objects that the tenant sees, if the kind is cluster-scoped.
	// +optional
	Visible Patterns `json:"visible,omitempty"`

	// fields are the fields that are translated or checked. All others pass as they are.
	// +optional
	// +listType=map
	// +listMapKey=path
	// +kubebuilder:validation:MaxItems=32
	Fields []CustomField `json:"fields,omitempty"`
}

// FieldType says what a field of a custom kind means.
// +kubebuilder:validation:Enum=Namespace;Reference;NamespaceSelector;Secret;ConfigMap;ResultSecret;Restricted;Refused
type FieldType string

const (
	// FieldNamespace is the name of a namespace.
	FieldNamespace FieldType = "Namespace"
	// FieldReference is an object with a name and an optional namespace.
	FieldReference FieldType = "Reference"
	// FieldNamespaceSelector is a label selector of namespaces.
	FieldNamespaceSelector FieldType = "NamespaceSelector"
	// FieldSecret is the name of a Secret, or a reference to one, that is copied with the object.
	FieldSecret FieldType = "Secret"
	// FieldConfigMap is the name of a ConfigMap, or a reference to one, that is copied with the object.
	FieldConfigMap FieldType = "ConfigMap"
	// FieldResultSecret is the name of a Secret that a controller of the super cluster makes, and that is synced to the tenant.
	FieldResultSecret FieldType = "ResultSecret"
	// FieldRestricted may have only the listed values.
	FieldRestricted FieldType = "Restricted"
	// FieldRefused must be absent. It is left out of what is synced to the tenant.
	FieldRefused FieldType = "Refused"
)

// CustomField says how one field of a custom kind is translated or checked.
// +kubebuilder:validation:XValidation:rule="has(self.values) == (self.type == 'Restricted')",message="values must be set for type Restricted, and for no other"
// +kubebuilder:validation:XValidation:rule="!has(self.shared) || (self.type == 'Reference' && !self.path.startsWith('status.'))",message="shared is only for type Reference, outside status"
// +kubebuilder:validation:XValidation:rule="!self.path.startsWith('status.') || (self.type in ['Namespace', 'Reference', 'Refused'] && !(has(self.required) && self.required))",message="a field of status must be of type Namespace, Reference or Refused, and cannot be required"
// +kubebuilder:validation:XValidation:rule="self.type != 'Refused' || !(has(self.required) && self.required)",message="a Refused field cannot be required"
type CustomField struct {
	// path leads to the field from the top of the object. [*] stands for every item of a list, as in
	// spec.rules[*].backendRefs[*].namespace.
	// +required
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_-]+(\[\*\])?(\.[A-Za-z0-9_-]+(\[\*\])?)*$`
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(apiVersion|kind|metadata)($|[.[])|^status($|[[])')",message="must not be apiVersion, kind, metadata or the whole status"
	Path string `json:"path"`

	// type says what the field means.
	// +required
	Type FieldType `json:"type"`

	// required refuses an object in which the path leads to nothing, for a field whose default is not safe.
	// +optional
	Required bool `json:"required,omitempty"`

	// values are what a Restricted field may be. One * in a value stands for any text, and {name} and {namespace}
	// for the NestedCluster's.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[^*]*\*?[^*]*$`
	Values []string `json:"values,omitempty"`

	// shared are the super cluster's own objects that a Reference may name. Such a reference is not translated.
	// +optional
	// +listType=map
	// +listMapKey=namespace
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Shared []SharedObject `json:"shared,omitempty"`
}

// SharedObject names an object of the super cluster.
type SharedObject struct {
	// namespace is the object's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// name is the object's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}
