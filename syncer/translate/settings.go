// Package translate maps names, labels, annotations and selectors between a tenant and a super cluster, in the ways that
// all resources share. It is pure: it calls no server and reads no cache. What is particular to pods is in podtranslate.
package translate

import (
	"cmp"
	"net"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Settings are all that translation needs to know of one tenant in one super cluster. They do not change during a session.
type Settings struct {
	mapping.Tenant
	// Shard is the value of the shard label on the tenant's objects in the super cluster.
	Shard string
	// Identity is the UID of the tenant's kube-system namespace, as it was when the tenant was first synced.
	Identity types.UID
	// Policy is the tenant's profile. Its quota may change during a session, so a controller asks the session for that.
	Policy policy.Policy
	// Domain is the tenant's cluster domain.
	Domain string
	// APIAddresses are the cluster IPs at which the tenant's API server answers on port 443.
	APIAddresses []string
	// WakerPort is the port of the waker to which those addresses lead while only the control plane sleeps. It is 0 for none.
	WakerPort int32
	// Endpoint is the URL at which the tenant's users reach its API server.
	Endpoint string
	// OwnScheduler says that the tenant binds its pods itself.
	OwnScheduler bool
	// Source is the tenant's NestedCluster.
	Source types.NamespacedName
	// Restore identifies the last restore of the tenant's data.
	Restore string
	// ResumedAt is when the tenant was last restored, or woke from a sleep that stopped its pods.
	ResumedAt time.Time
	// TokenKey changes with the key that signs the tenant's tokens.
	TokenKey string
	// WebhookEpoch is part of what the URL of the tenant's Service webhook is signed with.
	WebhookEpoch string
	// Revision is an etcd revision that the tenant is known to have reached. A change to it restarts no session.
	Revision int64 `json:"-"`
	// Arriving says that the tenant's objects in the super cluster may have another shard's label. A change to it restarts
	// no session.
	Arriving bool `json:"-"`

	// TargetName names the super cluster if that is a target. It is empty for the home cluster.
	TargetName string
	// Unrouted says that the super cluster's pods cannot reach those of the home cluster.
	Unrouted bool
}

// InTarget reports whether the super cluster is a target.
func (s Settings) InTarget() bool { return s.TargetName != "" }

// NodeName returns the name under which the tenant sees a node of the super cluster. An empty name stays empty.
func (s Settings) NodeName(superName string) string {
	if superName == "" {
		return ""
	}
	return mapping.Node(s.TargetName, superName)
}

// APIServer returns where the super cluster's pods find the tenant's API server. Pods on another network use the
// endpoint's host name, if it has one, because an ingress may route by that name.
func (s Settings) APIServer() (host, port string) {
	if endpoint, err := url.Parse(s.Endpoint); err == nil && s.Unrouted && net.ParseIP(endpoint.Hostname()) == nil {
		return endpoint.Hostname(), cmp.Or(endpoint.Port(), "443")
	}
	return s.APIAddresses[0], "443"
}
