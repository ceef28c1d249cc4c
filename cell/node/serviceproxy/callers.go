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
	// callerTTL is how long the pod behind an address is cached.
	callerTTL = 2 * time.Second
	// statusLag is how long a new pod can send traffic before its status shows its address.
	statusLag = 3 * time.Second
)

// caller is the pod behind an address.
type caller struct {
	tenant       string
	controlPlane bool
}

// callers caches lookups by address. Each lookup lists pods from the API server, because the cell node caches only its
// own pods.
type callers struct {
	known   *cache.Expiring
	lookups singleflight.Group
}

// openFlow opens a flow to the backend, if the caller may reach it. The cell's own tenant, that tenant's API server and
// the super cluster's own pods may, as far as the pod's NetworkPolicies allow. The CNI cannot check this, because every
// proxy port belongs to the cell node's pod.
func (r *Reconciler) openFlow(ctx context.Context, b backend, from netip.Addr) (*link.Flow, error) {
	pod, err := index.Pod(ctx, r.Client, b.cell)
	if pod == nil {
		return nil, errors.Join(link.ErrNotAllowed, err)
	}
	who, err := r.caller(ctx, from)
	if err != nil {
		return nil, err
	}
	if who.tenant != "" && who.tenant != b.tenant || who.tenant == "" && who.controlPlane && !r.isAPIServerOf(ctx, pod, from) {
		return nil, link.ErrNotAllowed
	}
	connection := r.Gateway.Connection(b.cell)
	if connection == nil {
		return nil, errors.New("the cell is not connected")
	}
	// A call from the cell node's own address comes from another cell, and the gateway has checked the policies of
	// both.
	if from != r.IP && !connection.Admits(netpolicy.Peer{Address: from}, b.network, b.port) {
		return nil, link.ErrNotAllowed
	}
	return connection.Tunnel(ctx, b.network, b.port, pod.Spec.HostNetwork)
}

func (r *Reconciler) caller(ctx context.Context, from netip.Addr) (caller, error) {
	if who, ok := r.callers.known.Get(from); ok {
		return who.(caller), nil
	}
	who, err, _ := r.callers.lookups.Do(from.String(), func() (any, error) {
		var who *caller
		// Other connections may share this lookup, so it outlasts the first one's context.
		err := wait.PollUntilContextTimeout(context.WithoutCancel(ctx), statusLag/10, statusLag, true, func(ctx context.Context) (_ bool, err error) {
			who, err = r.lookUp(ctx, from)
			return who != nil, err
		})
		if err != nil {
			return caller{}, err
		}
		r.callers.known.Set(from, *who, callerTTL)
		return *who, nil
	})
	return who.(caller), err
}

// lookUp returns nil unless exactly one running pod, not on the host's network, has the address.
func (r *Reconciler) lookUp(ctx context.Context, address netip.Addr) (*caller, error) {
	var pods corev1.PodList
	err := r.Live.List(ctx, &pods, client.MatchingFields{"status.podIP": address.String()}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	owners := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.HostNetwork || podspec.Finished(&pod) })
	if err != nil || len(owners) != 1 {
		return nil, err
	}
	// The tenant comes from the namespace's label, because anyone who may create a pod can set the pod's labels.
	var namespace corev1.Namespace
	if err := r.Client.Get(ctx, client.ObjectKey{Name: owners[0].Namespace}, &namespace); err != nil {
		return nil, err
	}
	labels := owners[0].Labels
	return &caller{namespace.Labels[keys.Tenant], labels[keys.ControlPlane] != "" || labels[clusterv1.ClusterNameLabel] != ""}, nil
}

// isAPIServerOf reports whether the address is an endpoint of the API server of the pod's tenant. The cluster IPs in
// the pod's CellServices annotation are that API server's.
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
