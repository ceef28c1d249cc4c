package serviceproxy

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const (
	// callerLife is how long an address is taken to stay with its pod.
	callerLife = 2 * time.Second
	// statusLag is how long a new pod may call before its status has its address.
	statusLag = 3 * time.Second
)

// caller is the pod behind an address.
type caller struct {
	tenant       string
	controlPlane bool
}

// callers spares the API server a list for each connection. The node's cache has only its own pods.
type callers struct {
	known   *cache.Expiring
	lookups singleflight.Group
}

// enter admits the pods of the cell's own tenant, that tenant's API server, and the super cluster's own pods, as far
// as the pod's NetworkPolicies do. The CNI cannot: it sees one pod, the node's, behind every door.
func (r *Reconciler) enter(ctx context.Context, d door, from netip.Addr) (*link.Flow, error) {
	pod, err := index.Pod(ctx, r.Client, d.cell)
	if pod == nil {
		return nil, errors.Join(link.ErrNotAllowed, err)
	}
	who, err := r.caller(ctx, from)
	if err != nil {
		return nil, err
	}
	if who.tenant != "" && who.tenant != d.tenant || who.tenant == "" && who.controlPlane && !r.isAPIServerOf(ctx, pod, from) {
		return nil, link.ErrNotAllowed
	}
	session := r.Gateway.Session(d.cell)
	if session == nil {
		return nil, errors.New("the cell is not connected")
	}
	// The node calls only for another cell, and has then checked the policies of both.
	if from != r.IP && !session.Admits(netpolicy.Peer{Address: from}, d.network, d.port) {
		return nil, link.ErrNotAllowed
	}
	return session.Tunnel(ctx, d.network, d.port, pod.Spec.HostNetwork)
}

func (r *Reconciler) caller(ctx context.Context, from netip.Addr) (caller, error) {
	if who, ok := r.callers.known.Get(from); ok {
		return who.(caller), nil
	}
	who, err, _ := r.callers.lookups.Do(from.String(), func() (any, error) {
		var who *caller
		// Others may wait for this caller's answer.
		err := wait.PollUntilContextTimeout(context.WithoutCancel(ctx), statusLag/10, statusLag, true, func(ctx context.Context) (_ bool, err error) {
			who, err = r.lookUp(ctx, from)
			return who != nil, err
		})
		if err != nil {
			return caller{}, err
		}
		r.callers.known.Set(from, *who, callerLife)
		return *who, nil
	})
	return who.(caller), err
}

// lookUp returns nil unless exactly one pod has the address to itself.
func (r *Reconciler) lookUp(ctx context.Context, address netip.Addr) (*caller, error) {
	var pods corev1.PodList
	err := r.Live.List(ctx, &pods, client.MatchingFields{"status.podIP": address.String()}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	holders := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.HostNetwork || podspec.Finished(&pod) })
	if err != nil || len(holders) != 1 {
		return nil, err
	}
	// The namespace says whose a pod is. Anyone who may create a pod could write its labels.
	var namespace corev1.Namespace
	if err := r.Client.Get(ctx, client.ObjectKey{Name: holders[0].Namespace}, &namespace); err != nil {
		return nil, err
	}
	labels := holders[0].Labels
	return &caller{namespace.Labels[keys.Tenant], labels[keys.ControlPlane] != "" || labels[clusterv1.ClusterNameLabel] != ""}, nil
}

// isAPIServerOf goes by the cluster IPs that the pod's cell may know of, which are its API server's.
func (r *Reconciler) isAPIServerOf(ctx context.Context, pod *corev1.Pod, address netip.Addr) bool {
	for topic := range strings.SplitSeq(pod.Annotations[keys.CellServices], ",") {
		if _, err := netip.ParseAddr(topic); err != nil {
			continue
		}
		services, _ := index.Services(ctx, r.Client, topic) // The cache fails only as it stops.
		for i := range services {
			all, _ := index.Slices(ctx, r.Client, &services[i])
			for _, slice := range all {
				if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Addresses[0] == address.String() }) {
					return true
				}
			}
		}
	}
	return false
}
