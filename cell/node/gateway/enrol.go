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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// errUnknown is all that a stranger learns.
var errUnknown = errors.New("no cell expects this caller")

// admit returns the Cell whose key this is. A Cell that has none takes the first that comes with its VM's proof: the
// agent calls before any of the pod's code runs, and the proof is worth nothing afterwards.
func (g *Gateway) admit(ctx context.Context, hello link.Hello, key string) (*infrav1.Cell, error) {
	// The cache is asked, so that a stranger costs the API server nothing. The write below is conditional.
	cell, _ := index.Caller(ctx, g.Client, hello.Cell)
	if cell == nil || cell.DeletionTimestamp != nil || cell.Status.Instance == nil {
		return nil, errUnknown
	}
	cell = cell.DeepCopy()
	if cell.Status.AgentKey == key {
		// Each connection costs a whole view.
		if !g.record(cell.Name).calls.AllowN(time.Now(), connectionCost) {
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
	if cell.Status.AgentKey = key; cell.Spec.Warm == nil {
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
		welcome.GPUs, welcome.Warm = launch.Size.GPUs, &link.Warm{Images: warm.Images, Room: cellrequest.Allocatable(launch)}
		return welcome, nil
	}
	pod, err := index.Pod(ctx, g.Client, cell.Name)
	if pod == nil {
		return welcome, errors.Join(errors.New("the cell's pod is gone"), err)
	}
	asked, err := cellrequest.Read(nil, &pod.Spec)
	welcome.GPUs = asked.GPUs
	if err == nil && metav1.HasAnnotation(pod.ObjectMeta, keys.CellIsolated) {
		welcome.Closed, err = g.closed(ctx)
	}
	return welcome, err
}

// kubeletPorts are a kubelet's API and its read-only one.
var kubeletPorts = []uint16{10250, 10255}

// closed returns the super API server and the kubelets, which no NetworkPolicy shields from a cell.
func (g *Gateway) closed(ctx context.Context) (closed []netip.AddrPort, err error) {
	for _, port := range kubeletPorts {
		closed = append(closed, netip.AddrPortFrom(netip.IPv4Unspecified(), port))
	}
	api, err := index.Slices(ctx, g.Client, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}})
	for _, slice := range api {
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && address.Is4() && port.Port != nil {
					closed = append(closed, netip.AddrPortFrom(address, uint16(*port.Port)))
				}
			}
		}
	}
	return closed, err
}
