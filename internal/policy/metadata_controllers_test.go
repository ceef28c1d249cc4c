package policy

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestAnAnnotationOfAnExposedObject(t *testing.T) {
	type outcome struct{ passes, refuses, guards bool }
	passed, harmless := outcome{passes: true, guards: true}, outcome{}
	guard, setting := outcome{refuses: true, guards: true}, outcome{refuses: true}
	const aws = "service.beta.kubernetes.io/aws-load-balancer-"
	profiles := infrav1.ShippedProfiles()
	hardened, trusted := For(&profiles[0]), For(&profiles[1])
	hardened.Metadata.IgnoredAnnotations, hardened.Metadata.ControllerAnnotations = infrav1.Patterns{"konghq.com/tags"}, infrav1.Patterns{"edge.example.com/*"}

	for _, c := range []struct {
		key, value string
		want       outcome
	}{
		{aws + "internal", "true", passed},
		{aws + "scheme", "internal", passed},
		{"networking.gke.io/load-balancer-type", "Internal", passed},
		{"cloud.google.com/load-balancer-type", "Internal", passed},
		{"service.beta.kubernetes.io/azure-load-balancer-internal", "true", passed},
		{"service.beta.kubernetes.io/load-balancer-source-ranges", "192.0.2.0/24", passed},
		{"kubernetes.io/ingress.allow-http", "false", outcome{passes: true}},
		{"nginx.ingress.kubernetes.io/ssl-redirect", "true", outcome{passes: true}},

		{aws + "internal", "false", setting},
		{aws + "scheme", "internet-facing", setting},
		{aws + "type", "nlb", setting},
		{"nginx.ingress.kubernetes.io/ssl-redirect", "false", setting},
		{"nginx.ingress.kubernetes.io/proxy-body-size", "8m", setting},
		{aws + "ssl-cert", "arn:aws:acm:eu-west-1:1:certificate/1", setting},
		{aws + "name", "shop", setting},
		{aws + "subnets", "subnet-1", setting},
		{aws + "eip-allocations", "eipalloc-1", setting},
		{"service.beta.kubernetes.io/azure-dns-label-name", "shop", setting},
		{"service.beta.kubernetes.io/oci-load-balancer-internal", "false", setting},
		{"load-balancer.hetzner.cloud/use-private-ip", "true", setting},
		{"metallb.io/loadBalancerIPs", "192.0.2.1", setting},
		{"kubernetes.io/elb.class", "union", setting},
		{"nginx.ingress.kubernetes.io/enable-cors", "true", setting},
		{"nginx.ingress.kubernetes.io/enable-global-auth", "false", setting},
		{"nginx.ingress.kubernetes.io/configuration-snippet", "more_set_headers 'X-Frame-Options: SAMEORIGIN';", setting},
		{"traefik.ingress.kubernetes.io/router.entrypoints", "web,websecure", setting},

		{aws + "internal", "yes", guard},
		{aws + "security-groups", "sg-1", guard},
		{"metallb.universe.tf/address-pool", "office", guard},
		{"nginx.ingress.kubernetes.io/auth-url", "https://login.example.com", guard},
		{"nginx.ingress.kubernetes.io/whitelist-source-range", "192.0.2.0/24", guard},
		{"traefik.ingress.kubernetes.io/router.middlewares", "login", guard},
		{"konghq.com/plugins", "login", guard},
		{"haproxy.org/allow-list", "192.0.2.0/24", guard},
		{"nginx.ingress.kubernetes.io/whitelist-source-range", "10.0.0.0/8,192.0.2.0/24", guard},
		{"nginx.ingress.kubernetes.io/denylist-source-range", "0.0.0.0/0", guard},
		{"nginx.ingress.kubernetes.io/server-snippet", "location /admin { deny all; }", guard},
		{"traefik.ingress.kubernetes.io/router.entrypoints", "office", guard},
		{"alb.ingress.kubernetes.io/inbound-cidrs", "192.0.2.0/24", guard},
		{"service.beta.kubernetes.io/azure-allowed-service-tags", "AzureFrontDoor.Backend", guard},
		{"service.beta.kubernetes.io/do-loadbalancer-network", "INTERNAL", guard},
		{"load-balancer.hetzner.cloud/disable-public-network", "true", guard},
		{"cloud.example.com/use-private-network", "true", guard},
		{"edge.example.com/zone", "office", guard},

		// Of a controller that the syncer does not know.
		{"proxy.example.org/visibility", "private", guard},
		{"proxy.example.org/allowed-cidrs", "192.0.2.0/24", guard},
		{"proxy.example.org/sso", "staff", setting},

		{"meta.helm.sh/release-name", "shop", harmless},
		{"helm.sh/resource-policy", "keep", harmless},
		{"kubectl.kubernetes.io/last-applied-configuration", "{}", harmless},
		{"argocd.argoproj.io/sync-wave", "1", harmless},
		{"prometheus.io/scrape", "true", harmless},
		{"acme.cert-manager.io/http01-ingress-class", "shared", harmless},
		{"nginx.ingress.kubernetes.io/whitelist-source-range", "0.0.0.0/0,::/0", harmless}, // On cert-manager's HTTP-01 solvers.
		{"cert-manager.io/cluster-issuer", "public", harmless},
		{"kubernetes.io/tls-acme", "true", harmless},
		{"external-dns.alpha.kubernetes.io/internal-hostname", "shop.example.com", harmless},
		{"external-dns.kubernetes.io/internal-hostname", "shop.example.com", harmless},
		{"service.kubernetes.io/topology-mode", "Auto", harmless},
		{"kubernetes.io/ingress.class", "shared", harmless},
		{"nested.cluster.x-k8s.io/load-balancer", "super", harmless},
		{"internal.example.com/author", "me", harmless},
		{"description", "the shop", harmless},
		{"checksum/config", "0a1b", harmless},
		{"example.com/cost-center", "42", harmless},
		{"kubernetes.io/change-cause", "scaled", harmless},
		{"config.k8s.io/owning-inventory", "shop", harmless},
		{"kustomize.toolkit.fluxcd.io/prune", "disabled", harmless},
		{"field.cattle.io/publicEndpoints", "[]", harmless},
		{"pulumi.com/skipAwait", "true", harmless},
		{"app.gitlab.com/env", "internal", harmless},
		{"konghq.com/tags", "shop", harmless},
	} {
		g, annotations := NewWithT(t), map[string]string{c.key: c.value}
		got := outcome{len(Restrictions(annotations)) > 0, hardened.CheckAnnotations(annotations) != nil, hardened.LacksGuard(nil, annotations)}
		g.Expect(got).To(Equal(c.want), "%s: %s", c.key, c.value)
		g.Expect(hardened.LacksGuard(annotations, annotations)).To(BeFalse(), c.key)
		g.Expect(trusted.CheckAnnotations(annotations)).To(Succeed())
	}
}
