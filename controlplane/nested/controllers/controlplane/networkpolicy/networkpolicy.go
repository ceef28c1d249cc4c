// Package networkpolicy maintains the NetworkPolicies around a tenant's etcd and API server.
package networkpolicy

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// Reconciler applies the policies.
type Reconciler struct {
	phase.Clients
	// Addresses knows the super cluster's own address ranges.
	Addresses *netpol.AddressWatcher
}

const (
	// addressesTimeout bounds the wait for the super cluster's addresses, just after the manager starts.
	addressesTimeout = 5 * time.Second
	// unwatchedCheck is how often the namespace and the Services that a policy depends on are read again.
	unwatchedCheck      = 5 * time.Minute
	missingServiceCheck = 15 * time.Second
)

// Reconcile closes etcd to all others, and confines the API server as the tenant's profile confines its pods.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	var err error
	if s.ControlPlane.Spec.Etcd.External == nil {
		err = r.Apply(ctx, s.ControlPlane, s.Tenant.EtcdPolicy(r.OwnNamespace))
	}
	return errors.Join(err, r.confineAPIServer(ctx, s))
}

func (r Reconciler) confineAPIServer(ctx context.Context, s *scope.Scope) error {
	profile, err := r.profile(ctx, s)
	if err != nil {
		return err
	}
	if profile == nil || !profile.Isolated() {
		s.IssuerDestinations = anywhere
		return r.Remove(ctx, s.ControlPlane, s.Tenant.APIServerPolicy(r.OwnNamespace))
	}
	grants, err := r.apiServerGrants(ctx, s, profile)
	if err != nil {
		return err
	}
	if s.ControlPlane.Spec.Sleep != nil {
		grants = append(grants, netpol.Waker(r.OwnNamespace, s.ControlPlane.Status.WakerPort))
	}
	return r.Apply(ctx, s.ControlPlane, s.Tenant.APIServerPolicy(r.OwnNamespace, grants...))
}

// profile returns nil for a control plane with no NestedCluster, and one that allows nothing while the
// named one cannot be had.
func (r Reconciler) profile(ctx context.Context, s *scope.Scope) (*infrav1.TenantProfileSpec, error) {
	if !lookup.UsesNestedCluster(s.Cluster) {
		return nil, nil
	}
	closed, named := &infrav1.TenantProfileSpec{}, &infrav1.TenantProfile{}
	if s.NestedCluster == nil {
		return closed, nil
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: s.NestedCluster.Spec.Profile}, named); err != nil {
		return closed, client.IgnoreNotFound(err)
	}
	namespace := &corev1.Namespace{}
	if named.Spec.NamespaceSelector != nil {
		// Namespaces are not watched.
		s.RecheckAfter(unwatchedCheck)
		if err := r.Live.Get(ctx, client.ObjectKey{Name: s.ControlPlane.Namespace}, namespace); err != nil {
			return nil, err
		}
	}
	if admitted, _ := named.Spec.Admits(namespace.Labels); !admitted {
		return closed, nil
	}
	return &named.Spec, nil
}

func (r Reconciler) apiServerGrants(ctx context.Context, s *scope.Scope, profile *infrav1.TenantProfileSpec) ([]netpol.Grant, error) {
	waiting, cancel := context.WithTimeout(ctx, addressesTimeout)
	defer cancel()
	cluster, err := r.Addresses.Cluster(waiting)
	if err != nil {
		return nil, err
	}
	grants := []netpol.Grant{{Addresses: cluster.Dialable(profile)}}
	if s.NestedCluster != nil && s.NestedCluster.Spec.TenantID != "" {
		// No selector can match the tenant's pods in other clusters, so they are allowed by address.
		var peerAddresses corev1.ConfigMap
		if err := r.Client.Get(ctx, targetcluster.PeerAddressesKey(mapping.Tenant{Name: s.NestedCluster.Name, ID: s.NestedCluster.Spec.TenantID}), &peerAddresses); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		grants[0].Pods = netpol.TenantPods(s.NestedCluster.Spec.TenantID)
		grants[0].Addresses = netpol.Union(grants[0].Addresses, netpol.Parse(targetcluster.PeerAddresses(peerAddresses.Data).PodsOutside("").All()...))
	}
	grants = append(grants, netpol.CellProxyPorts(profile)...)
	shared, err := cluster.SharedServices(ctx, r.Live, profile)
	grants = append(grants, shared...)
	if err != nil {
		return nil, err
	}
	if len(profile.Services.Shared) > 0 {
		s.RecheckAfter(unwatchedCheck)
	}
	if oidc := s.ControlPlane.Spec.OIDC; oidc != nil {
		issuer, err := r.serverGrant(ctx, s, cluster, oidc.IssuerURL)
		if err != nil {
			return nil, err
		}
		grants = append(grants, issuer)
		s.IssuerDestinations = destinations(append(shared, issuer, netpol.Grant{Addresses: cluster.Dialable(profile)}))
	}
	if s.ExternalEtcd == nil {
		return grants, nil
	}
	for _, endpoint := range s.ExternalEtcd.Endpoints {
		member, err := r.serverGrant(ctx, s, cluster, endpoint)
		if err != nil {
			return nil, err
		}
		// A DNS name may resolve to other addresses at any time, and the API server must not lose its etcd.
		member.Anywhere = member.Pods == nil && member.Addresses == nil
		grants = append(grants, member)
	}
	return grants, nil
}

// serverGrant returns the permission to dial a URL whose host is an address or a Service. For any other it names only the port.
func (r Reconciler) serverGrant(ctx context.Context, s *scope.Scope, cluster netpol.Cluster, address string) (netpol.Grant, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return netpol.Grant{}, err
	}
	port, _ := strconv.ParseUint(cmp.Or(parsed.Port(), "443"), 10, 16)
	grant := netpol.Grant{Ports: netpol.Ports(corev1.ProtocolTCP, int32(max(port, 1)))}
	if _, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		grant.Addresses = netpol.Parse(parsed.Hostname())
	}
	parts := strings.Split(parsed.Hostname(), ".")
	at := slices.Index(parts, "svc")
	if at < 2 {
		return grant, nil
	}
	s.RecheckAfter(unwatchedCheck)
	service := &corev1.Service{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: parts[at-1], Name: parts[at-2]}, service); apierrors.IsNotFound(err) {
		s.RecheckAfter(missingServiceCheck)
		return grant, nil
	} else if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return grant, err
	}
	return cluster.ServiceBackends(ctx, r.Live, service)
}
