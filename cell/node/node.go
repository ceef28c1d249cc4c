// Package node is the cell node: a virtual node that runs each of its pods in a VM of its own.
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/kubelet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/lifecycle"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/pool"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/serviceproxy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/virtual"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Options are the node's settings.
type Options struct {
	// Namespace, PodName and PodIP are this replica's.
	Namespace, PodName, PodIP string
	// LinkAddress is where cells are answered, and KubeletAddress where the kubelet API is.
	LinkAddress, KubeletAddress string
	Capacity                    corev1.ResourceList
	// Welcome has what every cell is told, but for the node's name.
	Welcome link.Welcome
	Open    func(context.Context, cloud.Settings) (cloud.Cloud, error)
	// TLS is for the kubelet API. A cell's link is always TLS 1.3.
	TLS daemon.TLS
	Timing
}

// Timing is how long the node waits, and how often it asks.
type Timing struct {
	Fleet     fleet.Timing
	Lifecycle lifecycle.Timing
}

// DefaultTiming suits EC2.
func DefaultTiming() Timing {
	return Timing{
		Fleet:     fleet.Timing{Idle: 30 * time.Second, Busy: 2 * time.Second, Settle: 5 * time.Minute, Avoid: 3 * time.Minute},
		Lifecycle: lifecycle.Timing{Retry: time.Second, Patience: time.Minute},
	}
}

// Setup has the manager run the node while it leads. Its cache must have CacheOptions.
func Setup(mgr ctrl.Manager, o Options) error {
	o.Welcome.NodeName = names.CellNode
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := lead(ctx, mgr, o); ctx.Err() == nil {
			return err
		}
		return nil
	}))
}

func lead(ctx context.Context, mgr ctrl.Manager, o Options) error {
	cluster, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	calls, err := net.Listen("tcp", o.KubeletAddress)
	if err != nil {
		return err
	}
	defer func() { _ = calls.Close() }()
	group, ctx := errgroup.WithContext(ctx)
	identify := sync.OnceValues(func() (*identity, error) { return loadIdentity(ctx, mgr.GetClient(), mgr.GetAPIReader(), o) })
	group.Go(func() error {
		virtual.Node{
			Cluster: cluster, Cache: mgr.GetCache(), Name: names.CellNode, Capacity: o.Capacity,
			IP: o.PodIP, Port: int32(calls.Addr().(*net.TCPAddr).Port),
			CA: func() (string, error) {
				own, err := identify()
				if err != nil {
					return "", err
				}
				return string(own.authority.SigningCert()), nil
			},
		}.Run(ctx)
		return nil
	})
	group.Go(func() error {
		// A cluster that uses no cells is spared the caches.
		err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			return virtual.Used(ctx, mgr.GetCache()), nil
		})
		if err != nil {
			return err
		}
		own, err := identify()
		if err != nil {
			return err
		}
		links, err := start(ctx, mgr, cluster, o, string(own.authority.SigningCert()))
		if err != nil {
			return err
		}
		cells, err := net.Listen("tcp", o.LinkAddress)
		if err != nil {
			return err
		}
		api := kubelet.API{Cache: mgr.GetCache(), Live: mgr.GetAPIReader(), Gateway: links, NodeName: names.CellNode, TLS: o.TLS}
		group.Go(func() error { return links.Serve(ctx, cells, own.certificate) })
		group.Go(func() error { return api.Serve(ctx, calls, cluster, own.certificate) })
		return announce(ctx, cluster.CoreV1().Pods(o.Namespace), o.PodName)
	})
	return group.Wait()
}

// start fills the caches and starts the controllers.
func start(ctx context.Context, mgr ctrl.Manager, cluster kubernetes.Interface, o Options, nodeCA string) (*gateway.Gateway, error) {
	var system corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return nil, err
	}
	changes := make(chan event.TypedGenericEvent[string], 1024)
	changed := func(cell string) {
		select {
		case changes <- event.TypedGenericEvent[string]{Object: cell}:
		case <-ctx.Done():
		}
	}
	vms := &fleet.Fleet{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Open: o.Open,
		Owner: string(system.UID), Namespace: o.Namespace, Timing: o.Fleet, Changed: changed,
	}
	links := &gateway.Gateway{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Identify: vms.Identify, Welcome: o.Welcome, Changed: changed}
	peers, err := netpolicy.NewPodCache(ctx, cluster, links.PeersChanged)
	if err != nil {
		return nil, err
	}
	links.Policies, links.Events = netpolicy.Resolver{Client: mgr.GetClient(), Pods: peers.In}, mgr.GetEventRecorder(names.CellNodeDeployment)
	cells := &lifecycle.Reconciler{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: links.Events,
		Fleet: vms, Gateway: links, NodeCA: nodeCA, Timing: o.Lifecycle,
	}
	pools := &pool.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}
	ip, err := netip.ParseAddr(o.PodIP)
	if err != nil {
		return nil, fmt.Errorf("the node's own address: %w", err)
	}
	entries := &serviceproxy.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: cells.Events, Gateway: links, IP: ip}
	// Budgets are read under a lock, which must not wait for a cache to fill.
	_, err = mgr.GetCache().GetInformer(ctx, &infrav1.TenantProfile{})
	if err := errors.Join(err, index.Setup(ctx, mgr.GetCache()), links.Watch(ctx, mgr.GetCache())); err != nil {
		return nil, err
	}
	if !mgr.GetCache().WaitForCacheSync(ctx) {
		return nil, ctx.Err()
	}
	return links, errors.Join(vms.SetupWithManager(mgr), cells.SetupWithManager(mgr, changes), pools.SetupWithManager(mgr), entries.SetupWithManager(ctx, mgr))
}
