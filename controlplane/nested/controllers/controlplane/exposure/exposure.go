// Package exposure publishes an API server outside the super cluster, as spec.expose asks.
package exposure

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Reconciler applies the routes, and owns status.endpoints.
type Reconciler struct {
	phase.Clients
}

const (
	maxAddresses = 5
	// Nodes and routes are not watched.
	nodeCheck  = 5 * time.Minute
	routeCheck = 15 * time.Second
)

// Reconcile makes the routes, and lists the addresses. A route that fails holds up neither the others nor the tenant.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	expose, problem := s.ControlPlane.Spec.Expose, health.FromError(s.ServiceErr)
	var endpoints []v1alpha1.Endpoint
	add := func(kind string, hosts []string, port int32, err error) {
		problem = health.Worse(problem, health.FromError(err))
		for _, host := range hosts[:min(len(hosts), maxAddresses)] {
			endpoints = append(endpoints, v1alpha1.Endpoint{Type: kind, URL: "https://" + net.JoinHostPort(host, strconv.Itoa(int(port)))})
		}
	}
	if e := expose.Gateway; e != nil {
		s.RecheckAfter(routeCheck)
		add(v1alpha1.GatewayEndpoint, []string{string(e.Host)}, cmp.Or(e.Port, 443), r.ensureRoute(ctx, s, *e))
	} else if slices.ContainsFunc(s.ControlPlane.Status.Endpoints, func(e v1alpha1.Endpoint) bool { return e.Type == v1alpha1.GatewayEndpoint }) {
		if err := r.removeRoute(ctx, s); err != nil {
			return err
		}
	}
	if e := expose.Ingress; e != nil {
		add(v1alpha1.IngressEndpoint, []string{string(e.Host)}, cmp.Or(e.Port, 443), r.Apply(ctx, s.ControlPlane, s.Tenant.Ingress(*e)))
	} else if err := r.Remove(ctx, s.ControlPlane, &networkingv1.Ingress{ObjectMeta: s.ObjectMeta(s.Tenant.Name(names.APIServer))}); err != nil {
		return err
	}
	if e := expose.LoadBalancer; e != nil {
		given := balancerHosts(s.UsersService)
		if len(given) == 0 {
			problem = health.Worse(problem, health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for the Service " + s.UsersService.Name + " to get a load balancer"})
		}
		if e.Host != "" {
			given = append([]string{string(e.Host)}, given...)
		}
		add(v1alpha1.LoadBalancerEndpoint, given, workload.APIServerPort, nil)
	}
	if e := expose.NodePort; e != nil && s.UsersService.Spec.Ports[0].NodePort != 0 {
		hosts := []string{string(e.Host)}
		if e.Host == "" {
			var err error
			// A failure must not take names out of the certificate.
			if hosts, err = r.nodeAddresses(ctx); err != nil {
				return err
			}
			s.RecheckAfter(nodeCheck)
		}
		add(v1alpha1.NodePortEndpoint, hosts, s.UsersService.Spec.Ports[0].NodePort, nil)
	}
	s.ControlPlane.Status.Endpoints = endpoints
	if expose.NodePort == nil && expose.LoadBalancer == nil && expose.Ingress == nil && expose.Gateway == nil {
		conditions.Delete(s.ControlPlane, v1alpha1.ExposedCondition)
		return nil
	}
	if problem.Fault() {
		s.RecheckAfter(routeCheck)
	}
	health.SetCondition(s.ControlPlane, v1alpha1.ExposedCondition, problem)
	s.Unexposed = problem
	return nil
}

func balancerHosts(service *corev1.Service) []string {
	var hosts []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		hosts = append(hosts, ingress.Hostname, ingress.IP)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}

// nodeAddresses returns an address of each of the first nodes, an external one where there is any.
func (r Reconciler) nodeAddresses(ctx context.Context) ([]string, error) {
	nodes := &corev1.NodeList{}
	if err := r.Live.List(ctx, nodes, client.Limit(2*maxAddresses)); err != nil {
		return nil, err
	}
	var hosts []string
	for _, node := range nodes.Items {
		byType := map[corev1.NodeAddressType]string{}
		for _, address := range slices.Backward(node.Status.Addresses) {
			byType[address.Type] = address.Address
		}
		if host := cmp.Or(byType[corev1.NodeExternalIP], byType[corev1.NodeInternalIP]); host != "" && node.Name != names.CellNode {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

func (r Reconciler) ensureRoute(ctx context.Context, s *scope.Scope, e v1alpha1.GatewayExposure) error {
	served, err := r.Client.RESTMapper().RESTMapping(workload.TLSRouteKind)
	if err != nil {
		return fmt.Errorf("spec.expose.gateway needs the Gateway API's TLSRoute in the super cluster: %w", err)
	}
	route := s.Tenant.TLSRoute(served.GroupVersionKind.Version, e)
	if err := r.Apply(ctx, s.ControlPlane, route); err != nil {
		return err
	}
	return refusalOf(route)
}

// refusalOf returns what a Gateway has against a route.
func refusalOf(route *unstructured.Unstructured) error {
	var seen struct {
		Status struct {
			Parents []struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"parents"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(route.Object, &seen); err != nil {
		return err
	}
	for _, parent := range seen.Status.Parents {
		if c := meta.FindStatusCondition(parent.Conditions, "Accepted"); c != nil && c.Status == metav1.ConditionFalse {
			return fmt.Errorf("the Gateway does not accept the TLSRoute %s: %s", route.GetName(), strings.TrimSpace(c.Reason+" "+c.Message))
		}
	}
	return nil
}

func (r Reconciler) removeRoute(ctx context.Context, s *scope.Scope) error {
	served, err := r.Client.RESTMapper().RESTMapping(workload.TLSRouteKind)
	if meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return err
	}
	return r.Remove(ctx, s.ControlPlane, s.Tenant.TLSRoute(served.GroupVersionKind.Version, v1alpha1.GatewayExposure{}))
}
