package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/netpolicy"
)

// reasonUnenforced is the reason of the event on a pod whose VM does not enforce its NetworkPolicies.
const reasonUnenforced = "CellPolicyFailed"

// errOldAgent is permanent: the VM's agent has no policy endpoint.
var errOldAgent = errors.New("its VM runs an agent too old to enforce them. Give the CellClass the current bundle, and replace the pod")

// pauseFactor is the pause after resolving a cell's rules, as a multiple of the time that it took. It limits the share
// of CPU that one tenant's policies can use.
const pauseFactor = 20

const namespacesTopic = "namespaces"

func policiesTopic(namespace string) string { return "policies:" + namespace }

func peersTopic(namespace string) string { return "peers:" + namespace }

// PeersChanged resolves again the rules that depend on the pods of a namespace.
func (g *Gateway) PeersChanged(namespace string) { g.notify([]string{peersTopic(namespace)}) }

// enforcer keeps the NetworkPolicy rules of one connected cell up to date.
type enforcer struct {
	*Connection
	// release allows the pod to be sent to the cell.
	release func()
	// sent is the policy that the agent enforces, or nil if that is unknown.
	sent     *link.Policy
	oldAgent bool
	// warned is the last event's message.
	warned string
}

// enforce sends the cell its rules whenever they change, until the context ends.
func (c *Connection) enforce(ctx context.Context, release func()) {
	e := &enforcer{Connection: c, release: release}
	for ctx.Err() == nil {
		var again <-chan time.Time
		took, err := e.update(ctx)
		if err != nil && !e.oldAgent && !errors.Is(err, netpolicy.ErrTooLarge) && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).V(1).Info("Cannot update a cell's rules", "cell", c.cell, "reason", err)
			again = time.After(time.Second)
		}
		select {
		case <-time.After(min(pauseFactor*took, 3*time.Second)):
		case <-ctx.Done():
		}
		select {
		case <-c.policy.changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// update resolves the rules and sends them. It returns how long resolving took.
func (e *enforcer) update(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	pod, err := index.Pod(ctx, e.gateway.Client, e.cell)
	if pod == nil {
		return 0, err
	}
	// Withholding a pod that has started or is being deleted protects nothing, and would stop its updates.
	if pod.Status.StartTime != nil || pod.DeletionTimestamp != nil {
		e.release()
	}
	began := time.Now()
	rules, unresolved := e.resolve(ctx, pod)
	took := time.Since(began)
	e.rules.Store(rules)
	policy := rules.Policy()
	// A pod that no policy isolates is released first, because a VM can report problems only once its kubelet has the
	// pod.
	if !policy.Isolates() {
		e.release()
		return took, errors.Join(unresolved, e.send(ctx, policy))
	}
	if err := e.send(ctx, policy); err != nil {
		// A broken link is dialled again, so it needs no event.
		if _, answered := errors.AsType[StatusError](err); answered {
			e.warn(pod, "The pod's NetworkPolicies are not in force, as its VM cannot write the firewall rules. See journalctl -u nested-cell there")
		} else if e.oldAgent {
			e.warn(pod, "The pod's NetworkPolicies are not in force, as "+err.Error())
		}
		return took, err
	}
	e.release()
	if errors.Is(unresolved, netpolicy.ErrTooLarge) {
		e.warn(pod, "The pod's NetworkPolicies allow nothing, as "+unresolved.Error())
	}
	return took, unresolved
}

func (e *enforcer) resolve(ctx context.Context, pod *corev1.Pod) (*netpolicy.Rules, error) {
	for {
		rules, namespaces, err := e.gateway.Policies.Resolve(ctx, pod, e.tenant != "")
		topics := sets.New(e.cell, policiesTopic(pod.Namespace))
		if rules.Ingress.Isolated || rules.Egress.Isolated {
			topics.Insert(namespacesTopic)
		}
		for namespace := range namespaces {
			topics.Insert(peersTopic(namespace))
		}
		// If a topic is new, a change to it may have been missed since the read, so resolve again.
		if before := e.policy.topics.Swap(&topics); before.IsSuperset(topics) || err != nil {
			return rules, err
		}
	}
}

func (e *enforcer) send(ctx context.Context, policy link.Policy) error {
	if e.oldAgent {
		return errOldAgent
	}
	if reflect.DeepEqual(e.sent, &policy) {
		return nil
	}
	e.sent = nil
	err := put(ctx, e.Connection, link.PolicyPath, policy)
	if e.oldAgent = errors.Is(err, StatusError(http.StatusNotFound)); e.oldAgent {
		return errOldAgent
	}
	if err == nil {
		e.sent = &policy
	}
	return err
}

func (e *enforcer) warn(pod *corev1.Pod, message string) {
	if message != e.warned {
		e.warned = message
		e.gateway.Events.Eventf(pod, nil, corev1.EventTypeWarning, reasonUnenforced, "Enforce", "%s", message)
	}
}

// Admits reports whether the pod's NetworkPolicies let a caller through its tunnel.
func (c *Connection) Admits(caller netpolicy.Peer, network string, port uint16) bool {
	return c.rules.Load().Ingress.Allows(caller, network, port)
}

// mayDial reports whether the pod's NetworkPolicies allow a tunnel flow to the endpoint. For a proxy port it also
// checks the ingress rules of the pod behind it, because the proxy sees only the cell node's address.
func (c *Connection) mayDial(network string, endpoint netip.AddrPort) bool {
	egress := c.rules.Load().Egress
	var to ProxyBackend
	if c.gateway.BackendOf != nil {
		to = c.gateway.BackendOf(link.Destination{Network: network, Address: endpoint})
	}
	switch to.Cell {
	case "":
		return egress.Allows(netpolicy.Peer{Address: endpoint.Addr()}, network, endpoint.Port())
	case c.cell:
		return true
	}
	other := c.gateway.Connection(to.Cell)
	return other != nil && egress.Allows(netpolicy.Peer{Pod: other.Pod.UID}, network, to.Port) && other.Admits(netpolicy.Peer{Pod: c.Pod.UID}, network, to.Port)
}

// ProxyBackend is the cell and pod port behind one of the cell node's proxy ports.
type ProxyBackend struct {
	Cell string
	Port uint16
}
