package v1alpha1

// Expose lists the ways to an API server from outside the super cluster. None ends TLS.
// +kubebuilder:validation:XValidation:rule="!has(self.nodePort) || !has(self.loadBalancer)",message="a Service is of type NodePort or LoadBalancer, not both"
type Expose struct {
	// nodePort opens a port on every node; {} is enough.
	// +optional
	NodePort *NodePortExposure `json:"nodePort,omitempty"`

	// loadBalancer asks the super cluster for a load balancer; {} is enough.
	// +optional
	LoadBalancer *LoadBalancerExposure `json:"loadBalancer,omitempty"`

	// ingress makes an Ingress, for a controller that can pass TLS through.
	// +optional
	Ingress *IngressExposure `json:"ingress,omitempty"`

	// gateway makes a TLSRoute, for a Gateway's listener in Passthrough mode.
	// +optional
	Gateway *GatewayExposure `json:"gateway,omitempty"`

	// extraHosts are further names and addresses for the serving certificate.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	ExtraHosts []Host `json:"extraHosts,omitempty"`
}

// Host is a DNS name or an IP address.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$`
// +kubebuilder:validation:XValidation:rule="!self.contains(':') || isIP(self)",message="must be a DNS name or an IP address, with no port"
type Host string

// NodePortExposure describes a Service of type NodePort.
type NodePortExposure struct {
	// port is the node port. The default is a free one.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// host leads to the nodes. The default is the addresses of the first five nodes, which change as nodes come and go.
	// +optional
	Host Host `json:"host,omitempty"`
}

// LoadBalancerExposure describes a Service of type LoadBalancer.
type LoadBalancerExposure struct {
	// host is a name of yours for the load balancer. The default is the address that it is given.
	// +optional
	Host Host `json:"host,omitempty"`

	// className is the Service's loadBalancerClass.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`

	// sourceRanges are the only networks that may connect.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:Format=cidr
	SourceRanges []string `json:"sourceRanges,omitempty"`

	// annotations are put on the Service.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Passthrough is where users reach a proxy that routes by the TLS server name.
type Passthrough struct {
	// host is a DNS name that leads to the proxy.
	// +required
	// +kubebuilder:validation:XValidation:rule="!isIP(self)",message="must be a DNS name, as the proxy routes by it"
	Host Host `json:"host,omitempty"`

	// port is the proxy's port. The default is 443.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// IngressExposure describes an Ingress.
type IngressExposure struct {
	Passthrough `json:",inline"`

	// className names the IngressClass.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`

	// annotations are added to those that ask ingress-nginx, both HAProxy controllers and Cilium for passthrough.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// GatewayExposure describes a TLSRoute.
type GatewayExposure struct {
	Passthrough `json:",inline"`

	// name is that of the Gateway.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// namespace is that of the Gateway. The default is the control plane's.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// sectionName names one of the Gateway's listeners.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	SectionName string `json:"sectionName,omitempty"`
}

// The types of Endpoint.
const (
	NodePortEndpoint     = "NodePort"
	LoadBalancerEndpoint = "LoadBalancer"
	IngressEndpoint      = "Ingress"
	GatewayEndpoint      = "Gateway"
)

// Endpoint is an address of the API server outside the super cluster.
type Endpoint struct {
	// type is NodePort, LoadBalancer, Ingress or Gateway.
	// +required
	// +kubebuilder:validation:MaxLength=32
	Type string `json:"type,omitempty"`

	// url is the server's address in a kubeconfig.
	// +required
	// +kubebuilder:validation:MaxLength=512
	URL string `json:"url,omitempty"`
}
