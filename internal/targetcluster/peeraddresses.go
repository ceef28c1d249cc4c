package targetcluster

import (
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// The keys of PeerAddresses, beside the one for each cluster.
const (
	// APIServersKey has the addresses and ports of the API server's ready pods.
	APIServersKey = "api"
	// EndpointKey has the addresses and ports of the Cluster's endpoint, for targets that are not routed.
	EndpointKey = "endpoint"
)

const podsKeyPrefix = "pods-of."

// PeerAddressesName is the name of the ConfigMap, in the home cluster's copy of the tenant's kube-system.
var PeerAddressesName = mapping.Own("roster")

// PeerAddresses records in which targets a tenant has objects, and its pods' addresses in the clusters that are routed.
// It is built from the super clusters and never from the tenant, so policies can trust it. It is stored so that it
// outlasts a restart while a target is unreachable. A tenant that is only in its home cluster has none.
type PeerAddresses map[string]string

// PeerAddressesKey returns the name of a tenant's ConfigMap.
func PeerAddressesKey(tenant mapping.Tenant) client.ObjectKey {
	return client.ObjectKey{Namespace: tenant.Namespace(metav1.NamespaceSystem), Name: PeerAddressesName}
}

func podsKey(target string) string { return strings.TrimSuffix(podsKeyPrefix+target, ".") }

// Has reports whether the tenant has anything in the target.
func (r PeerAddresses) Has(target string) bool {
	_, ok := r[podsKey(target)]
	return ok
}

// Pods returns the addresses in a target, or with "" in the home cluster.
func (r PeerAddresses) Pods(target string) []string { return strings.Fields(r[podsKey(target)]) }

// SetPods records a cluster and its pods' addresses, of which there may be none.
func (r PeerAddresses) SetPods(target string, addresses []string) { r.Set(podsKey(target), addresses) }

// Set stores the values sorted. Each has a space on both sides, so that a substring search finds it.
func (r PeerAddresses) Set(key string, values []string) {
	r[key] = " " + strings.Join(slices.Sorted(slices.Values(values)), " ") + " "
}

// Servers returns the addresses under APIServersKey or EndpointKey.
func (r PeerAddresses) Servers(key string) (servers []netip.AddrPort) {
	for field := range strings.FieldsSeq(r[key]) {
		if server, err := netip.ParseAddrPort(field); err == nil {
			servers = append(servers, server)
		}
	}
	return servers
}

// PodsOutside returns the addresses of the pods in every cluster but the given one.
func (r PeerAddresses) PodsOutside(target string) (pods Addresses) {
	for key, list := range r {
		if key != podsKey(target) && strings.HasPrefix(key, podsKey("")) && strings.TrimSpace(list) != "" {
			pods = append(pods, list)
		}
	}
	return pods
}

// Addresses holds some of the lists of a PeerAddresses.
type Addresses []string

// Has reports whether an address, in its canonical form, is listed.
func (a Addresses) Has(address netip.Addr) bool {
	return slices.ContainsFunc(a, func(list string) bool { return strings.Contains(list, " "+address.String()+" ") })
}

// All returns each address.
func (a Addresses) All() []string { return strings.Fields(strings.Join(a, " ")) }
