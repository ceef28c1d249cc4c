package node

import (
	"strings"
)

// ClusterDNS returns the cluster's resolvers and domain, from the /etc/resolv.conf that a kubelet wrote for a pod.
func ClusterDNS(resolvConf string) (resolvers []string, domain string) {
	for line := range strings.Lines(resolvConf) {
		switch words := strings.Fields(line); {
		case len(words) == 2 && words[0] == "nameserver":
			resolvers = append(resolvers, words[1])
		case len(words) > 2 && words[0] == "search":
			// The list begins NAMESPACE.svc.DOMAIN svc.DOMAIN.
			domain = strings.TrimPrefix(words[2], "svc.")
		}
	}
	return resolvers, domain
}
