package targetcluster

import (
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// The keys of a Roster, beside one for each cluster.
const (
	// APIServersKey has the addresses and ports of the API server's ready pods.
	APIServersKey = "api"
	// EndpointKey has those of the Cluster's endpoint, for targets that are not routed.
	EndpointKey = "endpoint"
)

const podsKeyPrefix = "pods-of."

// PeerAddressesName is that of the ConfigMap, in the home cluster's copy of the tenant's kube-system.
var PeerAddressesName = mapping.Own("roster")

// PeerAddresses says in which targets a tenant has anything, and which addresses its pods hold in the clusters that are routed.
// It is made from the clusters' own word and never from the tenant's, so policies may go by it. It is stored so that it
// outlasts a restart while a target is away. A tenant that is only in its home cluster has none.
type PeerAddresses map[string]string

// PeerAddressesKey returns where a tenant's is.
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

// SetPods enters a cluster, with addresses or none.
func (r PeerAddresses) SetPods(target string, addresses []string) { r.Set(podsKey(target), addresses) }

// Set stores values in an order that lasts. Each has a space on both sides, so that it can be searched for.
func (r PeerAddresses) Set(key string, values []string) {
	r[key] = " " + strings.Join(slices.Sorted(slices.Values(values)), " ") + " "
}

// Servers returns what is under RosterAPI or RosterEndpoint.
func (r PeerAddresses) Servers(key string) (servers []netip.AddrPort) {
	for field := range strings.FieldsSeq(r[key]) {
		if server, err := netip.ParseAddrPort(field); err == nil {
			servers = append(servers, server)
		}
	}
	return servers
}

// PodsOutside returns the part that lists the pods of the other clusters.
func (r PeerAddresses) PodsOutside(target string) (pods Addresses) {
	for key, list := range r {
		if key != podsKey(target) && strings.HasPrefix(key, podsKey("")) && strings.TrimSpace(list) != "" {
			pods = append(pods, list)
		}
	}
	return pods
}

// Addresses is a part of a Roster.
type Addresses []string

// Has reports whether an address, in its canonical form, is listed.
func (a Addresses) Has(address netip.Addr) bool {
	return slices.ContainsFunc(a, func(list string) bool { return strings.Contains(list, " "+address.String()+" ") })
}

// All returns each address.
func (a Addresses) All() []string { return strings.Fields(strings.Join(a, " ")) }
