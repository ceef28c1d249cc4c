package v1alpha1

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Ranges is a list of CIDRs.
// +listType=set
// +kubebuilder:validation:MaxItems=64
// +kubebuilder:validation:items:MaxLength=49
// +kubebuilder:validation:items:XValidation:rule="isCIDR(self)",message="must be a CIDR, such as 192.0.2.0/24"
type Ranges []string

// Network says what a tenant can reach. It takes a CNI that enforces NetworkPolicies.
type Network struct {
	// isolated keeps the tenant's pods to each other, its DNS, its API server, the shared Services and public
	// addresses. Absent, it is true for a confined profile.
	// +optional
	Isolated *bool `json:"isolated,omitempty"`

	// internalRanges are public addresses that are to be as closed as private ones, such as those of IPv6 pods or of the
	// super API server's public endpoint. 0.0.0.0/0 and ::/0 close the internet.
	// +optional
	InternalRanges Ranges `json:"internalRanges,omitempty"`

	// egress are private addresses that the tenant's pods and its API server may dial all the same.
	// +optional
	Egress Ranges `json:"egress,omitempty"`

	// ingress are private addresses that may dial the tenant's pods, such as those of an ingress controller on the
	// nodes' network.
	// +optional
	Ingress Ranges `json:"ingress,omitempty"`
}

// ImagePolicy says how pods come by their images.
type ImagePolicy struct {
	// reuseCached lets a pod run an image that its node has without asking the registry, and so a private one that
	// another tenant pulled. Absent, it is false for a confined profile.
	// +optional
	ReuseCached *bool `json:"reuseCached,omitempty"`
}

// DrainPolicy bounds how long a tenant can hold up a drain. Absent, each is an hour for a confined profile, and has no
// bound for any other.
type DrainPolicy struct {
	// budgetSeconds is how long after a node is cordoned the tenant's disruption budgets still protect its pods there.
	// +optional
	// +kubebuilder:validation:Minimum=0
	BudgetSeconds *int32 `json:"budgetSeconds,omitempty"`

	// graceSeconds is the longest that a pod may take to stop.
	// +optional
	// +kubebuilder:validation:Minimum=1
	GraceSeconds *int32 `json:"graceSeconds,omitempty"`
}

// Limits bound what one tenant may cost the programs that serve all.
type Limits struct {
	// objects is how many of the tenant's objects the syncer keeps in memory. Past it, sync stops. Absent, it is 200000.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Objects int32 `json:"objects,omitempty"`

	// cacheMiB is the size of those objects, as they are encoded. Past it, sync stops. Absent, it is 256.
	// +optional
	// +kubebuilder:validation:Minimum=1
	CacheMiB int32 `json:"cacheMiB,omitempty"`

	// readKiBPerSecond is how fast the syncer reads from the tenant, after a burst of cacheMiB. Absent, it is 8192.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ReadKiBPerSecond int32 `json:"readKiBPerSecond,omitempty"`

	// writesPerSecond is how fast it writes to the super cluster for the tenant, after a burst of a minute's worth.
	// Absent, it is 200.
	// +optional
	// +kubebuilder:validation:Minimum=1
	WritesPerSecond int32 `json:"writesPerSecond,omitempty"`

	// eventsPerSecond is how fast it makes events in the tenant, after a burst of five minutes' worth. Absent, it is 20.
	// +optional
	// +kubebuilder:validation:Minimum=1
	EventsPerSecond int32 `json:"eventsPerSecond,omitempty"`

	// streams is how many logs, execs, attachments and port-forwards each vn-agent carries for the tenant at once.
	// Absent, it is 500.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Streams int32 `json:"streams,omitempty"`
}

// OrDefault returns the limits with none absent.
func (l Limits) OrDefault() Limits {
	return Limits{
		Objects: cmp.Or(l.Objects, 200000), CacheMiB: cmp.Or(l.CacheMiB, 256), ReadKiBPerSecond: cmp.Or(l.ReadKiBPerSecond, 8192),
		WritesPerSecond: cmp.Or(l.WritesPerSecond, 200), EventsPerSecond: cmp.Or(l.EventsPerSecond, 20), Streams: cmp.Or(l.Streams, 500),
	}
}

// Confined reports whether the profile is for tenants that are to be kept in. All are, but for those whose pods may be
// root on the super cluster's nodes, where no guard would hold.
func (s *TenantProfileSpec) Confined() bool {
	onNodes := func(p Placement) bool { return p != PlaceCell }
	return s.PodSecurity != "privileged" || !onNodes(s.Placement.Default) && !slices.ContainsFunc(s.Placement.Allowed, onNodes)
}

// Isolated reports whether the tenant's network is closed.
func (s *TenantProfileSpec) Isolated() bool { return ptr.Deref(s.Network.Isolated, s.Confined()) }

// Admits reports whether the NestedClusters of a super namespace with those labels may use the profile.
func (s *TenantProfileSpec) Admits(namespace map[string]string) (bool, error) {
	if s.NamespaceSelector == nil {
		return true, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(s.NamespaceSelector)
	return err == nil && selector.Matches(labels.Set(namespace)), err
}
