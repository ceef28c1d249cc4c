// Package node is the cell node: a virtual node that runs each of its pods in a VM of its own. It wires these packages
// together:
//
//   - virtual registers the Node, and kubelet serves its kubelet API.
//   - lifecycle gives each pod a Cell and each Cell a VM. sizing picks the machine type, and budget enforces cost
//     limits.
//   - fleet polls each CellClass's cloud, and pool keeps warm VMs.
//   - gateway talks with the agent in each VM, and netpolicy resolves the NetworkPolicies that the agent enforces.
//   - serviceproxy lets the cluster reach tunnelled pods, and savedlog keeps logs after a VM is gone.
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
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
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
	// Namespace, PodName and PodIP identify this replica's pod.
	Namespace, PodName, PodIP string
	// LinkAddress is the listen address for cells, and KubeletAddress the one for the kubelet API.
	LinkAddress, KubeletAddress string
	Capacity                    corev1.ResourceList
	// Welcome holds the settings that every cell is sent. Setup fills in the node's name.
	Welcome link.Welcome
	Open    func(context.Context, cloud.Settings) (cloud.Cloud, error)
	// TLS is for the kubelet API. A cell's link is always TLS 1.3.
	TLS daemon.TLS
	// Clock decides when timeouts expire, what a VM has cost, and when the certificate is renewed.
	Clock clock.Clock
	Timing
}

// Timing holds the cell node's polling periods and timeouts.
type Timing struct {
	Fleet     fleet.Timing
	Lifecycle lifecycle.Timing
}

// DefaultTiming suits EC2.
func DefaultTiming() Timing {
	return Timing{
		Fleet:     fleet.Timing{IdlePeriod: 30 * time.Second, BusyPeriod: 2 * time.Second, ListLag: 5 * time.Minute, NoCapacityTTL: 3 * time.Minute},
		Lifecycle: lifecycle.Timing{Retry: time.Second, CellTimeout: time.Minute},
	}
}

// Setup runs the cell node whenever the manager is the leader. The manager's cache must use CacheOptions.
func Setup(mgr ctrl.Manager, o Options) error {
	o.Welcome.NodeName = names.CellNode
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		err := runAsLeader(ctx, mgr, o)
		if ctx.Err() != nil {
			return nil
		}
		return err
	}))
}

func runAsLeader(ctx context.Context, mgr ctrl.Manager, o Options) error {
	cluster, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	kubeletListener, err := net.Listen("tcp", o.KubeletAddress)
	if err != nil {
		return err
	}
	defer func() { _ = kubeletListener.Close() }()
	group, ctx := errgroup.WithContext(ctx)
	loadOnce := sync.OnceValues(func() (*identity, error) { return loadIdentity(ctx, mgr.GetClient(), mgr.GetAPIReader(), o) })
	group.Go(func() error {
		virtual.Node{
			Cluster: cluster, Cache: mgr.GetCache(), Name: names.CellNode, Capacity: o.Capacity,
			IP: o.PodIP, Port: int32(kubeletListener.Addr().(*net.TCPAddr).Port),
			CA: func() (string, error) {
				own, err := loadOnce()
				if err != nil {
					return "", err
				}
				return string(own.authority.SigningCert()), nil
			},
		}.Run(ctx)
		return nil
	})
	group.Go(func() error {
		// The caches are filled only once there is a CellClass, so a cluster without cells does not pay for them.
		err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			return virtual.Used(ctx, mgr.GetCache()), nil
		})
		if err != nil {
			return err
		}
		own, err := loadOnce()
		if err != nil {
			return err
		}
		gw, err := startControllers(ctx, mgr, cluster, o, string(own.authority.SigningCert()))
		if err != nil {
			return err
		}
		cells, err := net.Listen("tcp", o.LinkAddress)
		if err != nil {
			return err
		}
		api := kubelet.API{Cache: mgr.GetCache(), Live: mgr.GetAPIReader(), Gateway: gw, NodeName: names.CellNode, TLS: o.TLS, Clock: o.Clock}
		group.Go(func() error { return gw.Serve(ctx, cells, own.certificate) })
		group.Go(func() error { return api.Serve(ctx, kubeletListener, cluster, own.certificate) })
		return labelLeader(ctx, cluster.CoreV1().Pods(o.Namespace), o.PodName)
	})
	return group.Wait()
}

// startControllers fills the caches and starts the controllers.
func startControllers(ctx context.Context, mgr ctrl.Manager, cluster kubernetes.Interface, o Options, nodeCA string) (*gateway.Gateway, error) {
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
		Owner: string(system.UID), Namespace: o.Namespace, Timing: o.Fleet, Clock: o.Clock, Changed: changed,
	}
	gw := &gateway.Gateway{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Identify: vms.Identify, Welcome: o.Welcome, Clock: o.Clock, Changed: changed}
	peers, err := netpolicy.NewPodCache(ctx, cluster, gw.PeersChanged)
	if err != nil {
		return nil, err
	}
	gw.Policies, gw.Events = netpolicy.Resolver{Client: mgr.GetClient(), Pods: peers.In}, mgr.GetEventRecorder(names.CellNodeDeployment)
	cells := &lifecycle.Reconciler{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: gw.Events,
		Fleet: vms, Gateway: gw, NodeCA: nodeCA, Timing: o.Lifecycle,
		Budget: budget.NewTracker(mgr.GetClient()), Clock: o.Clock,
	}
	pools := &pool.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}
	ip, err := netip.ParseAddr(o.PodIP)
	if err != nil {
		return nil, fmt.Errorf("the node's own address: %w", err)
	}
	proxy := &serviceproxy.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: cells.Events, Gateway: gw, IP: ip}
	// Budgets read profiles under a lock, which must not be held while an informer starts.
	_, err = mgr.GetCache().GetInformer(ctx, &infrav1.TenantProfile{})
	if err := errors.Join(err, index.Setup(ctx, mgr.GetCache()), gw.Watch(ctx, mgr.GetCache())); err != nil {
		return nil, err
	}
	if !mgr.GetCache().WaitForCacheSync(ctx) {
		return nil, ctx.Err()
	}
	return gw, errors.Join(vms.SetupWithManager(mgr), cells.SetupWithManager(mgr, changes), pools.SetupWithManager(mgr), proxy.SetupWithManager(ctx, mgr))
}
