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
	// surveyPeriod is how soon a new Service range or API server address is noticed. Nodes and Targets are watched.
	surveyPeriod = time.Minute
	// surveyPause gathers the nodes that come together, as a change may rewrite a policy in every tenant's namespaces.
	surveyPause = 2 * time.Second
)

// SuperAPI is the Service of the super cluster's API server.
var SuperAPI = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// Cluster is what is known of the super cluster's addresses.
type Cluster struct {
	// Inside are those of its nodes, pod ranges, Services and API server, and those of every target.
	Inside *netipx.IPSet
	// Nodes are those at which node ports answer.
	Nodes *netipx.IPSet
	// PodRanges are the CIDRs that nodes state for their pods, by target. The home cluster's are under "".
	PodRanges map[string][]string
}

// AddressWatcher keeps a Cluster up to date while its manager leads.
type AddressWatcher struct {
	// Changed must be set before the survey starts.
	Changed func(before, now Cluster)

	mgr   ctrl.Manager
	known atomic.Pointer[Cluster]
	begun chan struct{}
}

// NewAddressWatcher returns a survey to be added to the manager, whose cache should TrimNode.
func NewAddressWatcher(mgr ctrl.Manager) *AddressWatcher {
	return &AddressWatcher{mgr: mgr, begun: make(chan struct{})}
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

// Cluster waits for the first survey, and returns the latest.
func (s *AddressWatcher) Cluster(ctx context.Context) (Cluster, error) {
	select {
	case <-s.begun:
		return *s.known.Load(), nil
	case <-ctx.Done():
		return Cluster{}, fmt.Errorf("waiting for the super cluster's addresses: %w", ctx.Err())
	}
}

// Start implements manager.Runnable.
func (s *AddressWatcher) Start(ctx context.Context) error {
	due, err := s.watch(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	for ctx.Err() == nil {
		next := surveyPeriod
		if now, err := s.take(ctx); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot read the super cluster's addresses")
			next = surveyPause
		} else if before := s.known.Swap(&now); before == nil {
			close(s.begun)
		} else if !before.Inside.Equal(now.Inside) || !before.Nodes.Equal(now.Nodes) {
			s.Changed(*before, now)
		}
		select {
		case <-ctx.Done():
		case <-time.After(next):
		case <-due:
		}
	}
	return nil
}

func (s *AddressWatcher) watch(ctx context.Context) (<-chan struct{}, error) {
	informer, err := s.mgr.GetCache().GetInformer(ctx, &corev1.Node{})
	if err != nil {
		return nil, err
	}
	targets, err := s.mgr.GetCache().GetInformer(ctx, &infrav1.Target{})
	if err != nil {
		return nil, err
	}
	due, coming := make(chan struct{}, 1), atomic.Bool{}
	soon := func(any) {
		if coming.CompareAndSwap(false, true) {
			time.AfterFunc(surveyPause, func() {
				coming.Store(false)
				select {
				case due <- struct{}{}:
				default:
				}
			})
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: soon, DeleteFunc: soon, UpdateFunc: func(old, now any) {
		a, b := old.(*corev1.Node), now.(*corev1.Node)
		if !slices.Equal(a.Status.Addresses, b.Status.Addresses) || !slices.Equal(a.Spec.PodCIDRs, b.Spec.PodCIDRs) {
			soon(now)
		}
	}})
	_, failure := targets.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: soon, UpdateFunc: func(old, now any) {
		if !equality.Semantic.DeepEqual(old.(*infrav1.Target).Status.Ranges, now.(*infrav1.Target).Status.Ranges) {
			soon(now)
		}
	}})
	return due, errors.Join(err, failure)
}

func (s *AddressWatcher) take(ctx context.Context) (Cluster, error) {
	var nodes corev1.NodeList
	var targets infrav1.TargetList
	err := errors.Join(s.mgr.GetClient().List(ctx, &nodes, client.UnsafeDisableDeepCopy), s.mgr.GetClient().List(ctx, &targets))
	own, failure := RangesOf(ctx, s.mgr.GetAPIReader(), nodes.Items)
	all := slices.Concat(own.Services, own.Pods, own.Hosts)
	pods := map[string][]string{"": own.Pods}
	for _, target := range targets.Items {
		pods[target.Name] = target.Status.Ranges.Pods
		all = slices.Concat(all, target.Status.Ranges.Services, target.Status.Ranges.Pods, target.Status.Ranges.Hosts)
	}
	return Cluster{Nodes: nodeAddresses(nodes.Items), Inside: Parse(all...), PodRanges: pods}, errors.Join(err, failure)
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
			// The cell node's address is that of a pod of ours.
			if node.Name != names.CellNode {
				hosts = append(hosts, address.Address)
			}
		}
	}
	return Parse(hosts...)
}
