// Package networkpolicy isolates a tenant's traffic with NetworkPolicies of the super cluster, and copies the tenant's own.
//
// NetworkPolicies only add permissions, so a tenant's policy could widen any that the syncer made. Three rules prevent that:
//
//   - Each super namespace has an isolation policy that denies all traffic (namespace.go).
//   - The isolation policies that allow traffic select only the pods that no policy of the tenant's selects (pods.go).
//   - The rules of a tenant's policy are narrowed to the tenant's boundary when they are copied (copies.go, narrow.go).
//
// No pod starts until a probe has shown that the cluster enforces NetworkPolicies (isolation.go, probe.go).
package networkpolicy

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// Cluster is what the policies need to know of the session's super cluster.
type Cluster interface {
	// APIServer returns the grant that lets the tenant's pods dial their API server.
	APIServer(ctx context.Context, s *engine.Session, addresses netpol.Cluster) (netpol.Grant, error)
	// Waker returns the grant that lets them dial the waker, which answers at that address while the API server sleeps.
	Waker(s *engine.Session) netpol.Grant
	// HasTenant reports whether the tenant is in the cluster now, and so needs the shared Services there.
	HasTenant(s *engine.Session) bool
	// CheckEnforcement returns why no pod may start in the cluster, or nil. Its other arguments are those of [Finding.Judge].
	CheckEnforcement(s *engine.Session, outside *netipx.IPSet, exposed []netip.Addr) error
	// Needs reports whether a policy of the tenant's is copied to the cluster.
	Needs(s *engine.Session, policy *networkingv1.NetworkPolicy) bool
	// Exemptions returns the requirements that keep the tenant's policies in a namespace from selecting the syncer's pods.
	Exemptions(namespace string) []metav1.LabelSelectorRequirement
	// Openings returns the Services in one of the tenant's namespaces whose pods anyone may dial.
	Openings(s *engine.Session, namespace string) []Opening
}

// RemotePods are the tenant's pods that the session's cluster does not run, and that no selector there can name.
type RemotePods interface {
	// Addresses returns those of all remote pods. Enqueue RemotePodsKey or BoundaryKey when they change.
	Addresses(s *engine.Session) []string
	// Peers returns, as ipBlocks, the remote pods that the peers of a rule in that namespace select.
	Peers(s *engine.Session, namespace string, peers []networkingv1.NetworkPolicyPeer) []networkingv1.NetworkPolicyPeer
}

// Config is what the controllers of one session are made from.
type Config struct {
	// Live reads the session's cluster past the caches.
	Live client.Reader
	// Addresses knows which addresses are the super clusters'.
	Addresses *netpol.AddressWatcher
	Cluster   Cluster
	Remote    RemotePods
	// Watches and Reads are those that Cluster and Remote need.
	Watches []engine.Watch
	Reads   []engine.CacheRef
}

// isolator is the state that one session's controllers share.
type isolator struct {
	Config
	// current is nil until the boundary has been computed, and for a tenant that is not isolated.
	current atomic.Pointer[boundary]

	// updating is held while the boundary is computed, and guards apiServer and shared.
	updating  sync.Mutex
	apiServer netpol.Grant
	shared    []netpol.Grant

	// subjects has, by a policy's key, a digest of the pods and directions that the policy last applied to.
	subjects sync.Map
	// exposed is the last result of Stray, and is valid while exposedKnown. Only the reconcile of IsolationKey touches it.
	exposed      []netip.Addr
	exposedKnown atomic.Bool
	// blocked is set while no pod may start.
	blocked atomic.Bool
}

// Controllers returns the controllers that isolate one session's tenant and copy its NetworkPolicies.
func Controllers(config Config) []engine.Controller {
	iso := &isolator{Config: config}
	return []engine.Controller{
		iso.namespaceController(),
		iso.copyController().WithWatches(config.Watches...).WithReads(config.Reads...),
		iso.enforcementController(),
		iso.boundaryController(),
	}
}
