package networkpolicy

import (
	"context"
	"fmt"
	"net/netip"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// Local is the [Cluster] that runs the tenant's control plane and the vn-agent.
type Local struct {
	// Live reads the cluster past the caches.
	Live  client.Reader
	Probe *Probe
}

// APIServer grants the backends of the API server's Service.
func (l Local) APIServer(ctx context.Context, s *engine.Session, addresses netpol.Cluster) (netpol.Grant, error) {
	service, err := resources.InternalService(ctx, s, l.Live)
	if err != nil {
		return netpol.Grant{}, err
	}
	if len(service.Spec.Selector) == 0 {
		s.EnqueueAfter(BoundaryKey, sharedPeriod)
	}
	return addresses.ServiceBackends(ctx, l.Live, service)
}

// Waker grants the tenant's own port of the waker.
func (l Local) Waker(s *engine.Session) netpol.Grant {
	return netpol.Waker(l.Probe.Namespace, s.WakerPort)
}

// HasTenant is always true.
func (Local) HasTenant(*engine.Session) bool { return true }

// CheckEnforcement goes by the Probe, and refuses pods if the cluster does not isolate them.
func (l Local) CheckEnforcement(s *engine.Session, outside *netipx.IPSet, exposed []netip.Addr) error {
	finding, probed := l.Probe.Finding()
	if !probed {
		return fmt.Errorf("%w for the probe of NetworkPolicies", engine.ErrWait)
	}
	if reason, message := finding.Judge(s.Policy, outside, exposed...); reason != infrav1.EnforcedReason {
		return policy.Refusal(message)
	}
	return nil
}

// Needs is true of every policy.
func (Local) Needs(*engine.Session, *networkingv1.NetworkPolicy) bool { return true }

// Exemptions returns none.
func (Local) Exemptions(string) []metav1.LabelSelectorRequirement { return nil }

// Openings returns the published Services. Watch them with [OnPublishedChange].
func (Local) Openings(s *engine.Session, namespace string) []Opening { return Openings(s, namespace) }
