package controllers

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// addressesTimeout is for the manager's first moments.
const addressesTimeout = 5 * time.Second

// ensurePolicies closes etcd to all others, and confines the API server as the tenant's profile confines its pods.
func (r *controlPlaneReconciler) ensurePolicies(ctx context.Context, s *scope) error {
	var err error
	if s.cp.Spec.Etcd.External == nil {
		err = r.Apply(ctx, s.cp, s.tenant.EtcdPolicy(r.OwnNamespace))
	}
	return errors.Join(err, r.confineAPIServer(ctx, s))
}

func (r *controlPlaneReconciler) confineAPIServer(ctx context.Context, s *scope) error {
	profile, err := r.profile(ctx, s)
	if err != nil {
		return err
	}
	if profile == nil || !profile.Isolated() {
		return r.Remove(ctx, s.cp, s.tenant.APIServerPolicy(r.OwnNamespace))
	}
	grants, err := r.apiServerGrants(ctx, s, profile)
	if err != nil {
		return err
	}
	return r.Apply(ctx, s.cp, s.tenant.APIServerPolicy(r.OwnNamespace, grants...))
}

// profile returns nil for a control plane with no NestedCluster, and one that allows nothing while the
// named one cannot be had.
func (r *controlPlaneReconciler) profile(ctx context.Context, s *scope) (*infrav1.TenantProfileSpec, error) {
	if !lookup.UsesNestedCluster(s.cluster) {
		return nil, nil
	}
	closed, named := &infrav1.TenantProfileSpec{}, &infrav1.TenantProfile{}
	if s.nestedCluster == nil {
		return closed, nil
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: s.nestedCluster.Spec.Profile}, named); err != nil {
		return closed, client.IgnoreNotFound(err)
	}
	namespace := &corev1.Namespace{}
	if named.Spec.NamespaceSelector != nil {
		// Namespaces are not watched.
		s.RecheckAfter(nodeCheck)
		if err := r.Live.Get(ctx, client.ObjectKey{Name: s.cp.Namespace}, namespace); err != nil {
			return nil, err
		}
	}
	if admitted, _ := named.Spec.Admits(namespace.Labels); !admitted {
		return closed, nil
	}
	return &named.Spec, nil
}

func (r *controlPlaneReconciler) apiServerGrants(ctx context.Context, s *scope, profile *infrav1.TenantProfileSpec) ([]netpol.Grant, error) {
	waiting, cancel := context.WithTimeout(ctx, addressesTimeout)
	defer cancel()
	cluster, err := r.addresses.Cluster(waiting)
	if err != nil {
		return nil, err
	}
	grants := []netpol.Grant{{Addresses: cluster.Dialable(profile)}}
	if s.nestedCluster != nil && s.nestedCluster.Spec.TenantID != "" {
		// No selector can name its pods in other clusters.
		var peerAddresses corev1.ConfigMap
		if err := r.Client.Get(ctx, targetcluster.PeerAddressesKey(mapping.Tenant{Name: s.nestedCluster.Name, ID: s.nestedCluster.Spec.TenantID}), &peerAddresses); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		grants[0].Pods = netpol.TenantPods(s.nestedCluster.Spec.TenantID)
		grants[0].Addresses = netpol.Union(grants[0].Addresses, netpol.Parse(targetcluster.PeerAddresses(peerAddresses.Data).PodsOutside("").All()...))
	}
	grants = append(grants, netpol.CellProxyPorts(profile)...)
	shared, err := cluster.SharedServices(ctx, r.Live, profile)
	grants = append(grants, shared...)
	if err != nil {
		return nil, err
	}
	if len(profile.Services.Shared) > 0 {
		s.RecheckAfter(nodeCheck)
	}
	if oidc := s.cp.Spec.OIDC; oidc != nil {
		issuer, err := r.server(ctx, s, cluster, oidc.IssuerURL)
		if err != nil {
			return nil, err
		}
		grants = append(grants, issuer)
	}
	if s.shared == nil {
		return grants, nil
	}
	for _, endpoint := range s.shared.Endpoints {
		member, err := r.server(ctx, s, cluster, endpoint)
		if err != nil {
			return nil, err
		}
		// What a name stands for may change at any time, and the tenant stops if that is not followed.
		member.Anywhere = member.Pods == nil && member.Addresses == nil
		grants = append(grants, member)
	}
	return grants, nil
}

// server returns leave to dial a URL whose host is an address or a Service. For any other it names only the port.
func (r *controlPlaneReconciler) server(ctx context.Context, s *scope, cluster netpol.Cluster, address string) (netpol.Grant, error) {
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
	s.RecheckAfter(nodeCheck)
	service := &corev1.Service{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: parts[at-1], Name: parts[at-2]}, service); apierrors.IsNotFound(err) {
		s.RecheckAfter(routeCheck)
		return grant, nil
	} else if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return grant, err
	}
	return cluster.ServiceBackends(ctx, r.Live, service)
}
