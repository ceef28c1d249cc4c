package policy

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// confinedQuota keeps a tenant from using up what all share: addresses, ports, nodes, the super cluster's etcd.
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
	"cells":                        resource.MustParse("50"),
	"bytes":                        resource.MustParse("256Mi"),
}

var otherCounts = resource.MustParse("5000")

// Most returns the quota of a resource, if it has one.
func (p Policy) Most(name corev1.ResourceName) (resource.Quantity, bool) {
	if most, set := p.Quota[name]; set || !p.Confined() {
		return most, set
	}
	if most, set := confinedQuota[name]; set {
		return most, true
	}
	return otherCounts, strings.HasPrefix(string(name), "count/")
}
