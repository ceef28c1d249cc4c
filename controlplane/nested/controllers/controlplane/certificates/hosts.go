package certificates

import (
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// apiServerHosts returns every name and address under which the API server is reached.
func apiServerHosts(s *scope.Scope) []string {
	hosts := []string{
		"localhost", "127.0.0.1", s.ControlPlane.Spec.ControlPlaneEndpoint.Host,
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.Domain(),
	}
	for _, service := range []*corev1.Service{s.UsersService, s.InternalService} {
		own := []string{service.Name, service.Name + "." + service.Namespace, names.Host(service.Name, service.Namespace)}
		hosts = slices.Concat(hosts, own, service.Spec.ClusterIPs)
	}
	return append(hosts, exposedHosts(s)...)
}

// exposedHosts returns the names under which users outside reach the API server.
func exposedHosts(s *scope.Scope) []string {
	var hosts []string
	for _, endpoint := range s.ControlPlane.Status.Endpoints {
		if parsed, err := url.Parse(endpoint.URL); err == nil {
			hosts = append(hosts, parsed.Hostname())
		}
	}
	for _, host := range s.ControlPlane.Spec.Expose.ExtraHosts {
		hosts = append(hosts, string(host))
	}
	return hosts
}
