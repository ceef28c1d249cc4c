package resources

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// ByDomain indexes Ingresses by each host, and by each of its ParentDomains.
const ByDomain = "domain"

// Ingresses are the tenant's, their copies, and all others of the super cluster.
var Ingresses = engine.Resource[*networkingv1.Ingress]{
	GroupVersionResource: networkingv1.SchemeGroupVersion.WithResource("ingresses"), Kind: "Ingress",
	Scope: engine.Contested, Indexes: map[string]func(*networkingv1.Ingress) []string{ByDomain: ingressDomains},
}

// Backends returns the names of the Services to which an Ingress leads.
func Backends(ingress *networkingv1.Ingress) (services []string) {
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			services = append(services, backend.Service.Name)
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			add(&path.Backend)
		}
	}
	return services
}

// IngressHosts returns the hosts that an Ingress routes or has a certificate for. Empty stands for every host.
func IngressHosts(ingress *networkingv1.Ingress) (hosts []string) {
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	for _, tls := range ingress.Spec.TLS {
		hosts = append(hosts, tls.Hosts...)
	}
	// Some controllers make it the backend of every request that has no other.
	if ingress.Spec.DefaultBackend != nil {
		hosts = append(hosts, "")
	}
	return hosts
}

// ingressDomains indexes an Ingress under each host, and under each of its ParentDomains.
func ingressDomains(ingress *networkingv1.Ingress) (domains []string) {
	for _, host := range IngressHosts(ingress) {
		domains = append(append(domains, host), ParentDomains(host)...)
	}
	return domains
}

// ParentDomains returns each domain that holds a host, with a dot in front.
func ParentDomains(host string) (domains []string) {
	for i, c := range host {
		if c == '.' {
			domains = append(domains, host[i:])
		}
	}
	return domains
}
