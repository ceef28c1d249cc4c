package netpol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	// resyncPeriod is how soon a new Service range or API server address is noticed. Nodes and Targets are watched.
	resyncPeriod = time.Minute
	// debounce batches the nodes that change together, because each change may rewrite a policy in every tenant's
	// namespaces.
	debounce = 2 * time.Second
)

// SuperAPI is the Service of the super cluster's API server.
var SuperAPI = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// Cluster holds the super cluster's addresses.
type Cluster struct {
	// Inside has the addresses of its nodes, pod ranges, Services and API server, and those of every target.
	Inside *netipx.IPSet
	// Nodes has the addresses at which node ports answer.
	Nodes *netipx.IPSet
	// PodRanges are the CIDRs that nodes state for their pods, by target. The home cluster's are under "".
	PodRanges map[string][]string
}

// AddressWatcher keeps a Cluster up to date while its manager is the leader.
type AddressWatcher struct {
	// Changed is called when the addresses change. Set it before the watcher starts.
	Changed func(before, now Cluster)

	mgr   ctrl.Manager
	known atomic.Pointer[Cluster]
	ready chan struct{}
}

// NewAddressWatcher returns a watcher to add to the manager, whose cache should use TrimNode.
func NewAddressWatcher(mgr ctrl.Manager) *AddressWatcher {
	return &AddressWatcher{mgr: mgr, ready: make(chan struct{})}
}

// TrimNode is a cache's transform that keeps a node's name, spec and addresses.
func TrimNode(obj any) (any, error) {
	node, ok := obj.(*corev1.Node)
	if !ok {
		return obj, nil
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion},
		Spec:       node.Spec, Status: corev1.NodeStatus{Addresses: node.Status.Addresses},
	}, nil
}

// Cluster returns the latest addresses. It waits until they have first been read.
func (w *AddressWatcher) Cluster(ctx context.Context) (Cluster, error) {
	select {
	case <-w.ready:
		return *w.known.Load(), nil
	case <-ctx.Done():
		return Cluster{}, fmt.Errorf("waiting for the super cluster's addresses: %w", ctx.Err())
	}
}

// Start implements manager.Runnable.
func (w *AddressWatcher) Start(ctx context.Context) error {
	due, err := w.watch(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	for ctx.Err() == nil {
		next := resyncPeriod
		if now, err := w.read(ctx); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot read the super cluster's addresses")
			next = debounce
		} else if before := w.known.Swap(&now); before == nil {
			close(w.ready)
		} else if !before.Inside.Equal(now.Inside) || !before.Nodes.Equal(now.Nodes) {
			w.Changed(*before, now)
		}
		select {
		case <-ctx.Done():
		case <-time.After(next):
		case <-due:
		}
	}
	return nil
}

func (w *AddressWatcher) watch(ctx context.Context) (<-chan struct{}, error) {
	informer, err := w.mgr.GetCache().GetInformer(ctx, &corev1.Node{})
	if err != nil {
		return nil, err
	}
	targets, err := w.mgr.GetCache().GetInformer(ctx, &infrav1.Target{})
	if err != nil {
		return nil, err
	}
	due, scheduled := make(chan struct{}, 1), atomic.Bool{}
	schedule := func(any) {
		if scheduled.CompareAndSwap(false, true) {
			time.AfterFunc(debounce, func() {
				scheduled.Store(false)
				select {
				case due <- struct{}{}:
				default:
				}
			})
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: schedule, DeleteFunc: schedule, UpdateFunc: func(old, now any) {
		a, b := old.(*corev1.Node), now.(*corev1.Node)
		if !slices.Equal(a.Status.Addresses, b.Status.Addresses) || !slices.Equal(a.Spec.PodCIDRs, b.Spec.PodCIDRs) {
			schedule(now)
		}
	}})
	_, otherErr := targets.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: schedule, UpdateFunc: func(old, now any) {
		if !equality.Semantic.DeepEqual(old.(*infrav1.Target).Status.Ranges, now.(*infrav1.Target).Status.Ranges) {
			schedule(now)
		}
	}})
	return due, errors.Join(err, otherErr)
}

func (w *AddressWatcher) read(ctx context.Context) (Cluster, error) {
	var nodes corev1.NodeList
	var targets infrav1.TargetList
	err := errors.Join(w.mgr.GetClient().List(ctx, &nodes, client.UnsafeDisableDeepCopy), w.mgr.GetClient().List(ctx, &targets))
	own, otherErr := RangesOf(ctx, w.mgr.GetAPIReader(), nodes.Items)
	all := slices.Concat(own.Services, own.Pods, own.Hosts)
	pods := map[string][]string{"": own.Pods}
	for _, target := range targets.Items {
		pods[target.Name] = target.Status.Ranges.Pods
		all = slices.Concat(all, target.Status.Ranges.Services, target.Status.Ranges.Pods, target.Status.Ranges.Hosts)
	}
	return Cluster{Nodes: nodeAddresses(nodes.Items), Inside: Parse(all...), PodRanges: pods}, errors.Join(err, otherErr)
}

// RangesOf returns the addresses of the cluster that has those nodes.
func RangesOf(ctx context.Context, live client.Reader, nodes []corev1.Node) (infrav1.ClusterRanges, error) {
	var cidrs networkingv1.ServiceCIDRList
	api, _, err := Endpoints(ctx, live, SuperAPI)
	err = errors.Join(err, live.List(ctx, &cidrs))
	var services, pods []string
	for _, cidr := range cidrs.Items {
		services = append(services, cidr.Spec.CIDRs...)
	}
	for _, node := range nodes {
		pods = append(pods, node.Spec.PodCIDRs...)
	}
	return infrav1.ClusterRanges{Services: CIDRs(Parse(services...)), Pods: CIDRs(Parse(pods...)), Hosts: CIDRs(Union(api, nodeAddresses(nodes)))}, err
}

func nodeAddresses(nodes []corev1.Node) *netipx.IPSet {
	var hosts []string
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			// The cell node's address is that of one of the provider's pods.
			if node.Name != names.CellNode {
				hosts = append(hosts, address.Address)
			}
		}
	}
	return Parse(hosts...)
}
