package engine

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Settings are all that translation needs to know of a tenant. They hold for the life of a session.
type Settings struct {
	mapping.Tenant
	Shard string
	// Identity is the UID of the tenant's kube-system namespace, as it was when the tenant was first synced.
	Identity types.UID
	Policy   policy.Policy
	// Domain is the tenant's cluster domain.
	Domain string
	// APIAddresses are the cluster IPs at which the tenant's API server answers on port 443.
	APIAddresses []string
	// Endpoint is the URL at which its users reach it.
	Endpoint string
	// Target is nil but in a branch.
	Target *Target `json:"-"`
	// OwnScheduler says that the tenant binds its pods itself.
	OwnScheduler bool
	// Source is the Secret whose annotations the next three come from.
	Source types.NamespacedName
	// Restore names the last time that the tenant's data went back.
	Restore string
	// ResumedAt is when the tenant last woke or was restored.
	ResumedAt time.Time
	// TokenKey changes with the key that signs the tenant's tokens.
	TokenKey string
	// WebhookEpoch is part of what the URL of the tenant's Service webhook is signed with.
	WebhookEpoch string
	// Revision is one that the tenant's data is known to have reached. A later one is no reason for a new session.
	Revision int64 `json:"-"`
	// Arriving says that its super objects may have another shard's label. Its end is no reason for a new session either.
	Arriving bool `json:"-"`
}

// TargetName is empty but in a branch.
func (s Settings) TargetName() string {
	if s.Target == nil {
		return ""
	}
	return s.Target.Name
}

// Allowed reports whether the profile lets the tenant use the cluster below.
func (s Settings) Allowed() bool {
	return s.Target == nil || s.Policy.AllowsTarget(s.Target.Name, s.Target.Labels)
}

// Routed reports whether the pods below reach those of the home cluster.
func (s Settings) Routed() bool { return s.Target == nil || s.Target.Routed }

// InPool reports whether the tenant may see and use a node of the cluster below.
func (s Settings) InPool(node *corev1.Node) bool { return s.Allowed() && s.Policy.InPool(node) }

// NodeName returns the name under which the tenant sees a node of the cluster below. Empty stays so.
func (s Settings) NodeName(below string) string {
	if below == "" {
		return ""
	}
	return mapping.Node(s.TargetName(), below)
}

// APIServer returns where the pods below find the tenant's API server. From afar that is by its name, if it has one, as
// an ingress may route by that.
func (s Settings) APIServer() (host, port string) {
	if endpoint, err := url.Parse(s.Endpoint); err == nil && !s.Routed() && net.ParseIP(endpoint.Hostname()) == nil {
		return endpoint.Hostname(), cmp.Or(endpoint.Port(), "443")
	}
	return s.APIAddresses[0], "443"
}

// ViewMeta is ManagedMeta for the view of a cluster-scoped object of the cluster below.
func (s Settings) ViewMeta(name string) metav1.ObjectMeta {
	meta := ManagedMeta("", name)
	if s.Target != nil {
		meta.Labels[keys.Target] = s.Target.Name
	}
	return meta
}

// OwnMeta returns the metadata of an object that we keep in the super namespace of a tenant's namespace.
func (s Settings) OwnMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:   s.Namespace(namespace),
		Name:        name,
		Labels:      map[string]string{keys.Tenant: s.ID, keys.Shard: s.Shard},
		Annotations: map[string]string{keys.Namespace: namespace},
	}
}

// CopyMeta returns the metadata of the copy of a tenant's object: what the policy lets down, and whose copy it is.
func (s Settings) CopyMeta(original metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace:   s.Namespace(original.GetNamespace()),
		Name:        original.GetName(),
		Labels:      s.Policy.Labels(original.GetLabels()),
		Annotations: s.Policy.Annotations(original.GetAnnotations()),
	}
	// Argo CD may track by this label. Only pods need it, for selectors, and their owner keeps them from being pruned.
	if _, isPod := original.(*corev1.Pod); !isPod {
		delete(meta.Labels, "app.kubernetes.io/instance")
	}
	meta.Labels[keys.Tenant], meta.Labels[keys.Shard] = s.ID, s.Shard
	meta.Annotations[keys.Namespace], meta.Annotations[keys.UID] = original.GetNamespace(), string(original.GetUID())
	return meta
}

// Original returns the name of the tenant's object that a super object stands for. It is not ok if the object is not
// a copy of this tenant's, as when a super controller has passed our labels on to something of its own.
func (s Settings) Original(obj metav1.Object) (namespace, name string, ok bool) {
	annotations := obj.GetAnnotations()
	namespace = annotations[keys.Namespace]
	_, isCopy := annotations[keys.UID]
	if name = annotations[keys.Name]; name == "" {
		name = obj.GetName()
	}
	return namespace, name, isCopy && obj.GetLabels()[keys.Tenant] == s.ID && obj.GetNamespace() == s.Namespace(namespace)
}

// IsCopy reports whether a super object was made from that very original, and not from an earlier one of its name.
func IsCopy(below, original metav1.Object) bool {
	return below.GetAnnotations()[keys.UID] == string(original.GetUID())
}

// Reword puts the tenant's names into a message from the super cluster about one of its namespaces.
func (s Settings) Reword(namespace, message string) string {
	return strings.NewReplacer(s.Namespace(namespace), namespace, mapping.Data(mapping.RootCA), mapping.RootCA).Replace(message)
}

// ManagedMeta returns the metadata of an object that we keep in the tenant.
func ManagedMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{keys.Managed: "true"}}
}

// IsManaged reports whether we made an object of the tenant's.
func IsManaged(obj metav1.Object) bool { return obj.GetLabels()[keys.Managed] == "true" }
