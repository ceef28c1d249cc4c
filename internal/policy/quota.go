package policy

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Quota keys for what each node's kube-proxy and CNI, or a shared ingress controller, must program.
const (
	// ServicePorts counts each port of a Service, and again for each of its external IPs.
	ServicePorts corev1.ResourceName = "services.ports"
	// ServiceEndpoints counts each endpoint once for each port.
	ServiceEndpoints corev1.ResourceName = "services.endpoints"
	// SourceRanges counts each source range of a load balancer once for each port.
	SourceRanges corev1.ResourceName = "services.sourceranges"
	// IngressRules counts the paths and the TLS hosts of Ingresses.
	IngressRules corev1.ResourceName = "ingresses.rules"
	// PolicyEntries counts the peers, exceptions and ports of NetworkPolicies.
	PolicyEntries corev1.ResourceName = "networkpolicies.entries"
)

// confinedQuota keeps a tenant from using up shared resources: addresses, ports, nodes and the super cluster's etcd.
var confinedQuota = corev1.ResourceList{
	"count/namespaces":             resource.MustParse("500"),
	"count/pods":                   resource.MustParse("5000"),
	"count/services":               resource.MustParse("500"),
	"count/persistentvolumeclaims": resource.MustParse("500"),
	"services.nodeports":           resource.MustParse("100"),
	"services.loadbalancers":       resource.MustParse("20"),
	"requests.cpu":                 resource.MustParse("128"),
	"requests.memory":              resource.MustParse("512Gi"),
	"requests.storage":             resource.MustParse("10Ti"),
	"cells":                        resource.MustParse("10"),
	"bytes":                        resource.MustParse("256Mi"),

	"requests.ephemeral-storage": resource.MustParse("1Ti"),
	ServicePorts:                 resource.MustParse("1000"),
	ServiceEndpoints:             resource.MustParse("10000"),
	SourceRanges:                 resource.MustParse("1000"),
	IngressRules:                 resource.MustParse("1000"),
	PolicyEntries:                resource.MustParse("50000"),

	// Each of these may be a cloud's load balancer, a stored copy of a disk, or an order against a shared rate limit.
	"count/ingresses.networking.k8s.io":                       resource.MustParse("100"),
	"count/gateways.gateway.networking.k8s.io":                resource.MustParse("20"),
	"count/httproutes.gateway.networking.k8s.io":              resource.MustParse("500"),
	"count/volumesnapshots.snapshot.storage.k8s.io":           resource.MustParse("100"),
	"count/volumegroupsnapshots.groupsnapshot.storage.k8s.io": resource.MustParse("20"),
	"count/certificates.cert-manager.io":                      resource.MustParse("100"),
}

// The default quotas of the resources that confinedQuota cannot list by name.
var (
	otherCounts       = resource.MustParse("5000")
	hugePages         = resource.MustParse("1Gi")
	extendedResources = resource.MustParse("4")
)

// IsExtended reports whether a quota key is that of an extended resource, such as requests.nvidia.com/gpu.
func IsExtended(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix) && strings.Contains(string(name), "/")
}

// QuotaFor returns the quota of a resource, if it has one.
func (p Policy) QuotaFor(name corev1.ResourceName) (resource.Quantity, bool) {
	if limit, set := p.Quota[name]; set || !p.Confined() {
		return limit, set
	}
	if limit, set := confinedQuota[name]; set {
		return limit, true
	}
	switch {
	case strings.HasPrefix(string(name), corev1.ResourceRequestsHugePagesPrefix):
		return hugePages, true
	case IsExtended(name):
		return extendedResources, true
	}
	return otherCounts, strings.HasPrefix(string(name), "count/")
}

// confinedRequests are small enough for an idle sidecar. They make a pod count, for the quota and for the scheduler.
var confinedRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("5m"),
	corev1.ResourceMemory: resource.MustParse("32Mi"),
}

// DefaultRequest returns the request of a container whose pod has none of the resource, if there is one.
func (p Policy) DefaultRequest(name corev1.ResourceName) (resource.Quantity, bool) {
	amount, set := p.DefaultResources.Requests[name]
	if !set && p.Confined() {
		amount = confinedRequests[name]
	}
	return amount, amount.Sign() > 0
}

// DefaultLimit returns the limit of a container that has none of the resource, if there is one.
func (p Policy) DefaultLimit(name corev1.ResourceName) (resource.Quantity, bool) {
	amount := p.DefaultResources.Limits[name]
	return amount, amount.Sign() > 0
}
