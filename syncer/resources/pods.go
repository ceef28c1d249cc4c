package resources

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

const (
	byNode            = "node"
	unstarted         = "unstarted"
	byPublic          = "public"
	byAssignedCluster = "assignedCluster"
)

// Pods are the tenant's pods and their copies.
var Pods = engine.Resource[*corev1.Pod]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Kind: "Pod",
	Quota: engine.QuotaRules{ReleasedWhenLost: true},
	// A copy's last state holds its containers' exit codes, or why it found no node.
	KeepTombstones: true,
	Indexes: map[string]func(*corev1.Pod) []string{
		byNode: func(pod *corev1.Pod) []string {
			return indexIf(pod.Labels[keys.Tenant] != "", pod.Labels[keys.Tenant]+"/"+pod.Spec.NodeName)
		},
		byAddress: func(pod *corev1.Pod) (values []string) {
			for _, address := range HeldAddresses(pod) {
				values = append(values, indexIf(pod.Labels[keys.Tenant] != "", pod.Labels[keys.Tenant]+"/"+address.String())...)
			}
			return values
		},
		byPublic: func(pod *corev1.Pod) []string {
			return indexIf(slices.ContainsFunc(HeldAddresses(pod), netpol.Public), pod.Labels[keys.Tenant])
		},
		byAssignedCluster: func(pod *corev1.Pod) []string {
			history := targetcluster.PlacementHistoryOf(pod)
			if len(history.Targets) == 0 {
				return nil
			}
			values := []string{history.AssignedCluster() + "/", history.AssignedCluster() + "/" + pod.Namespace}
			return append(values, indexIf(pod.DeletionTimestamp == nil && !podspec.Finished(pod), history.AssignedCluster()+"/"+Workload(pod))...)
		},
		unstarted: func(pod *corev1.Pod) []string { return indexIf(pod.Status.StartTime == nil, unstarted) },
	},
}

// Workload names what a pod is one of: its controller, or else the bare pods of its namespace.
func Workload(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return pod.Namespace + "/" + string(owner.UID)
	}
	return pod.Namespace + "/"
}

// AssignedTo names the tenant's pods that are assigned to a target. Of is a namespace, a Workload, whose unfinished pods alone
// count, or empty for all.
func AssignedTo(s *engine.Session, target, of string) []toolscache.ObjectName {
	return Pods.In(s.Tenant).Names(byAssignedCluster, target+"/"+of)
}

// RunsOn reports whether the tenant has a pod on the super cluster's node.
func RunsOn(s *engine.Session, node string) bool {
	return Pods.In(s.Super).Count(byNode, s.ID+"/"+node) > 0
}

// Holds reports whether an address is that of one of the tenant's copies.
func Holds(s *engine.Session, address netip.Addr) bool {
	return Pods.In(s.Super).Count(byAddress, s.ID+"/"+address.String()) > 0
}

// Addresses returns those that the tenant's copies hold.
func Addresses(s *engine.Session) (all []string) {
	for _, pod := range Pods.In(s.Super).OfTenant(s.ID) {
		for _, address := range HeldAddresses(pod) {
			all = append(all, address.String())
		}
	}
	return all
}

// PublicPods returns the tenant's copies that hold an address from no private range.
func PublicPods(s *engine.Session) []*corev1.Pod { return Pods.In(s.Super).ByIndex(byPublic, s.ID) }

// HeldAddresses returns the addresses that are a super pod's alone. A finished pod still shows those that it gave back.
func HeldAddresses(pod *corev1.Pod) (addresses []netip.Addr) {
	if pod == nil || pod.Spec.HostNetwork || podspec.Finished(pod) {
		return nil
	}
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// EnqueueUnstarted enqueues the tenant's pods that no kubelet has taken.
func EnqueueUnstarted(s *engine.Session) {
	// A session begins by enqueuing every pod.
	if !s.HasSynced() {
		return
	}
	for _, pod := range Pods.In(s.Tenant).Names(unstarted, unstarted) {
		s.Enqueue(Pods.Key(pod.Namespace, pod.Name))
	}
}

func indexIf(condition bool, value string) []string {
	if condition {
		return []string{value}
	}
	return nil
}
