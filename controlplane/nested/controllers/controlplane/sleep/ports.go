package sleep

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
)

// The tenants' ports lie below those that Linux gives to outgoing connections.
const (
	firstPort = 10000
	portCount = 32768 - firstPort
)

// Ports gives each control plane one of the waker's ports. The ports are stored in the statuses, and also held here
// because the cache of those lags.
type Ports struct {
	mu      sync.Mutex
	holders map[int32]client.ObjectKey
}

// AssignPort sets status.wakerPort, which a later phase saves. A control plane keeps its port until it is gone, and with it
// all that leads there, so no client is sent to a port that has passed to another tenant.
func (r Reconciler) AssignPort(ctx context.Context, s *scope.Scope) (err error) {
	s.ControlPlane.Status.WakerPort, err = r.Ports.assign(s.Key(), s.ControlPlane.Status.WakerPort, func() ([]v1alpha1.NestedControlPlane, error) {
		var all v1alpha1.NestedControlPlaneList
		err := r.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
		return all.Items, err
	})
	return err
}

// assign returns the recorded port unless another control plane has that, as after a restore of its status from another
// cluster. It returns 0 if no port is free. It calls existing once, for the ports that earlier managers gave out.
func (p *Ports) assign(key client.ObjectKey, recorded int32, existing func() ([]v1alpha1.NestedControlPlane, error)) (int32, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders == nil {
		all, err := existing()
		if err != nil {
			return recorded, err
		}
		p.holders = map[int32]client.ObjectKey{}
		for i := range all {
			p.holders[all[i].Status.WakerPort] = client.ObjectKeyFromObject(&all[i])
		}
	}
	if holder, taken := p.holders[recorded]; recorded >= firstPort && (!taken || holder == key) {
		p.holders[recorded] = key
		return recorded, nil
	}
	p.forget(key) // It may hold a port that was never saved.
	start := rand.Int32N(portCount)
	for i := range int32(portCount) {
		port := firstPort + (start+i)%portCount
		if _, taken := p.holders[port]; !taken {
			p.holders[port] = key
			return port, nil
		}
	}
	return 0, nil
}

// Release frees the port of a control plane that is gone.
func (p *Ports) Release(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(key)
}

func (p *Ports) forget(key client.ObjectKey) {
	maps.DeleteFunc(p.holders, func(_ int32, holder client.ObjectKey) bool { return holder == key })
}
