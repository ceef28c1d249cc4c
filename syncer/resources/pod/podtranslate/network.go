package podtranslate

import (
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The most that a resolver reads, and that an API server accepts.
const (
	maxNameservers = 3
	maxSearches    = 32
)

// Variables returns the content of APIVariables, for an API server on port 443.
func Variables(address string) map[string]string { return VariablesAt(address, "443") }

// VariablesAt is Variables for any port.
func VariablesAt(host, port string) map[string]string {
	variables := map[string]string{}
	number, _ := strconv.ParseInt(port, 10, 32)
	addLinks(variables, "kubernetes", host, []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: int32(number)}})
	return variables
}

// addLinks adds the variables by which a kubelet names a Service to a container.
func addLinks(variables map[string]string, service, host string, ports []corev1.ServicePort) {
	shout := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	prefix := shout(service)
	variables[prefix+"_SERVICE_HOST"] = host
	for i, port := range ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
		url, link := protocol+"://"+net.JoinHostPort(host, number), prefix+"_PORT_"+number+"_"+shout(protocol)
		if i == 0 {
			variables[prefix+"_SERVICE_PORT"], variables[prefix+"_PORT"] = number, url
		}
		if port.Name != "" {
			variables[prefix+"_SERVICE_PORT_"+shout(port.Name)] = number
		}
		variables[link], variables[link+"_PROTO"], variables[link+"_PORT"], variables[link+"_ADDR"] = url, protocol, number, host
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
