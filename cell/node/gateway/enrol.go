package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/sizing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// errUnknown is deliberately vague, because the caller is not authenticated.
var errUnknown = errors.New("no cell expects this caller")

// authenticate returns the Cell that has enrolled the caller's key. A Cell with no key enrols the first one that comes
// with its VM's signed identity. That is safe because the agent connects before any of the pod's code runs, and the
// identity is never accepted again.
func (g *Gateway) authenticate(ctx context.Context, hello link.Hello, key string) (*infrav1.Cell, error) {
	// This reads the cache, so that unknown callers cannot load the API server. The write below fails if the Cell is
	// stale.
	cell, _ := index.CellByAgentName(ctx, g.Client, hello.Cell)
	if cell == nil || cell.DeletionTimestamp != nil || cell.Status.Instance == nil {
		return nil, errUnknown
	}
	cell = cell.DeepCopy()
	if cell.Status.AgentKey == key {
		// Reconnecting is rate limited, because each connection is sent the whole view.
		if !g.stateOf(cell.Name).calls.AllowN(time.Now(), connectionCost) {
			return nil, errors.New("the cell connects too often")
		}
		return cell, nil
	}
	if cell.Status.AgentKey != "" {
		return nil, errUnknown
	}
	id, err := g.Identify(ctx, cell.Spec.Class, hello.Proof)
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("Cannot verify a VM's identity", "cell", cell.Name, "reason", err)
		return nil, fmt.Errorf("checking the VM's identity: %w", err)
	}
	if id != cell.Status.Instance.ID {
		return nil, errUnknown
	}
	if cell.Status.Instance.PodIP == "" {
		return nil, errors.New("the cloud has yet to confirm the VM's addresses")
	}
	cell.Status.AgentKey = key
	if cell.Spec.Warm == nil {
		cell.Status.State = infrav1.CellRunning
	}
	return cell, g.Client.Status().Update(ctx, cell)
}

func (g *Gateway) welcome(ctx context.Context, cell *infrav1.Cell) (link.Welcome, error) {
	welcome := g.Welcome
	var class infrav1.CellClass
	if err := g.Client.Get(ctx, client.ObjectKey{Name: cell.Spec.Class}, &class); err != nil {
		return welcome, err
	}
	welcome.Instance, welcome.Type, welcome.Zone = *cell.Status.Instance, cell.Status.Launch.Type, cell.Status.Launch.Zone
	welcome.Public = welcome.Instance.PublicIP != "" || class.Spec.PublicIP()
	welcome.Registries = class.Spec.Registries
	if warm, launch := cell.Spec.Warm, cell.Status.Launch; warm != nil {
		welcome.GPUs, welcome.Warm = launch.Size.GPUs, &link.Warm{Images: warm.Images, Allocatable: sizing.Allocatable(launch)}
		return welcome, nil
	}
	pod, err := index.Pod(ctx, g.Client, cell.Name)
	if pod == nil {
		return welcome, errors.Join(errors.New("the cell's pod is gone"), err)
	}
	request, err := cellrequest.Read(nil, &pod.Spec)
	welcome.GPUs = request.GPUs
	if err == nil && metav1.HasAnnotation(pod.ObjectMeta, keys.CellIsolated) {
		welcome.Blocked, err = g.blockedEndpoints(ctx)
	}
	return welcome, err
}

// kubeletPorts are the ports of a kubelet's API and of its read-only API.
var kubeletPorts = []uint16{10250, 10255}

// blockedEndpoints returns the endpoints of the super API server and the kubelets. The VM blocks these itself, as no
// NetworkPolicy shields them from a cell.
func (g *Gateway) blockedEndpoints(ctx context.Context) (blocked []netip.AddrPort, err error) {
	for _, port := range kubeletPorts {
		blocked = append(blocked, netip.AddrPortFrom(netip.IPv4Unspecified(), port))
	}
	api, err := index.Slices(ctx, g.Client, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}})
	for _, slice := range api {
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && address.Is4() && port.Port != nil {
					blocked = append(blocked, netip.AddrPortFrom(address, uint16(*port.Port)))
				}
			}
		}
	}
	return blocked, err
}
