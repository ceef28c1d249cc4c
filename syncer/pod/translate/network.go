package translate

import (
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The most that a resolver reads, and that an API server accepts.
const (
	maxNameservers = 3
	maxSearches    = 32
)

// Variables returns the content of APIVariables.
func Variables(address string) map[string]string {
	url := "tcp://" + net.JoinHostPort(address, "443")
	return map[string]string{
		"KUBERNETES_SERVICE_HOST":       address,
		"KUBERNETES_SERVICE_PORT":       "443",
		"KUBERNETES_SERVICE_PORT_HTTPS": "443",
		"KUBERNETES_PORT":               url,
		"KUBERNETES_PORT_443_TCP":       url,
		"KUBERNETES_PORT_443_TCP_PROTO": "tcp",
		"KUBERNETES_PORT_443_TCP_PORT":  "443",
		"KUBERNETES_PORT_443_TCP_ADDR":  address,
	}
}

// useResolver spells out what ClusterFirst means in the tenant, and merges the user's dnsConfig as a kubelet does.
func useResolver(spec *corev1.PodSpec, resolver, namespace, domain string) {
	switch {
	case spec.DNSPolicy == corev1.DNSNone, spec.DNSPolicy == corev1.DNSDefault:
		return
	case spec.HostNetwork && spec.DNSPolicy != corev1.DNSClusterFirstWithHostNet:
		spec.DNSPolicy = corev1.DNSDefault
		return
	}
	config := spec.DNSConfig
	if config == nil {
		config = &corev1.PodDNSConfig{}
	}
	config.Nameservers = firstDistinct(maxNameservers, []string{resolver}, config.Nameservers)
	config.Searches = firstDistinct(maxSearches, []string{namespace + ".svc." + domain, "svc." + domain, domain}, config.Searches)
	if !slices.ContainsFunc(config.Options, func(o corev1.PodDNSConfigOption) bool { return o.Name == "ndots" }) {
		config.Options = slices.Insert(config.Options, 0, corev1.PodDNSConfigOption{Name: "ndots", Value: new("5")})
	}
	spec.DNSPolicy, spec.DNSConfig = corev1.DNSNone, config
}

func firstDistinct(limit int, ours, users []string) []string {
	for _, value := range users {
		if len(ours) < limit && !slices.Contains(ours, value) {
			ours = append(ours, value)
		}
	}
	return ours
}
