package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// An annotation of a load balancer or an Ingress may be all that keeps it private. So one that may be meant for a controller
// either is copied or has its object refused. Only what is known to be harmless is dropped.

// internal are the annotations, with their values, that keep a load balancer off the internet.
var internal = map[string][]string{
	"service.beta.kubernetes.io/aws-load-balancer-internal":              {"true", "0.0.0.0/0"},
	"service.beta.kubernetes.io/aws-load-balancer-scheme":                {"internal"},
	"service.beta.kubernetes.io/azure-load-balancer-internal":            {"true"},
	"networking.gke.io/load-balancer-type":                               {"Internal", "internal"},
	"cloud.google.com/load-balancer-type":                                {"Internal", "internal"},
	"service.beta.kubernetes.io/openstack-internal-load-balancer":        {"true"},
	"service.beta.kubernetes.io/oci-load-balancer-internal":              {"true"},
	"oci-network-load-balancer.oraclecloud.com/internal":                 {"true"},
	"service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type": {"intranet"},
	"service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type":     {"private"},
	"alb.ingress.kubernetes.io/scheme":                                   {"internal"},
	"appgw.ingress.kubernetes.io/use-private-ip":                         {"true"},
}

// httpsOnly are the annotations, with their values, that keep an Ingress from serving plain HTTP. An Ingress's
// allow-list is not treated as a pure restriction, because it replaces the controller's own, which may be narrower.
var httpsOnly = map[string][]string{
	"kubernetes.io/ingress.allow-http":               {"false"},
	"nginx.ingress.kubernetes.io/ssl-redirect":       {"true"},
	"nginx.ingress.kubernetes.io/force-ssl-redirect": {"true"},
}

// controllerDomains, and the domains under them, are those of load balancer and ingress controllers.
var controllerDomains = []string{
	"service.kubernetes.io", "service.beta.kubernetes.io", "service.alpha.kubernetes.io",
	"k8s.aws", "amazonaws.com", "cloud.google.com", "gke.io", "azure.com", "azure.io", "oraclecloud.com", "openstack.org",
	"digitalocean.com", "hetzner.cloud", "metallb.io", "metallb.universe.tf", "kube-vip.io", "cilium.io", "projectcalico.org",
	"purelb.io", "loxilb.io", "tailscale.com", "nginx.org", "nginx.com", "haproxy.org", "haproxy.com", "router.openshift.io",
	"konghq.com", "projectcontour.io", "apisix.apache.org", "traefik.io", "zalando.org", "istio.io", "getambassador.io",
	"higress.io", "ngrok.com", "f5.com", "citrix.com", "ako.vmware.com",
}

// controllerWords find the annotations of other controllers, in any domain.
var controllerWords = regexp.MustCompile(`(?i)load-?balancer|(allow|white|deny|black)[-_]?list|source-range|` +
	`\b([aen]?lb|ingress|o?auth|firewall|waf)\b|\b(internal|private)\b[^/]*$`)

// Bookkeeping is what tools note on an object, or read in the tenant. It has no bearing on who can connect.
var (
	bookkeepingDomains = []string{
		"kubectl.kubernetes.io", "app.kubernetes.io", "config.kubernetes.io", "helm.sh", "argoproj.io", "fluxcd.io", "k14s.io",
		"prometheus.io", "datadoghq.com", "cert-manager.io", "external-dns.alpha.kubernetes.io", "external-dns.kubernetes.io",
	}
	bookkeepingKeys = infrav1.Patterns{
		"service.kubernetes.io/topology-*", "service.alpha.kubernetes.io/tolerate-unready-endpoints",
		// The class is checked, and sent, with the Ingress's spec.
		"kubernetes.io/ingress.class",
	}
)

// Notes are bookkeeping too, but only in a key that shows no sign of a controller.
var (
	noteDomains = []string{
		"config.k8s.io", "cli-utils.sigs.k8s.io", "kpt.dev", "carvel.dev", "werf.io", "pulumi.com", "terraform.io", "crossplane.io", "tanka.dev",
		"skaffold.dev", "tilt.dev", "garden.io", "spinnaker.io", "harness.io", "octopus.com", "akuity.io", "tekton.dev", "gitlab.com", "quarkus.io",
		"dekorate.io", "jkube.eclipse.org", "oam.dev", "cattle.io", "open-cluster-management.io", "operatorframework.io", "app.openshift.io",
		"banzaicloud.com", "cnpg.io", "strimzi.io", "k8s.elastic.co", "velero.io", "kyverno.io", "stakater.com", "backstage.io", "a8r.io",
		"opentelemetry.io", "grafana.com", "newrelic.com", "dynatrace.com", "gethomepage.dev", "hajimari.io", "kube-linter.io", "checkov.io",
		"fairwinds.com",
	}
	noteKeys = infrav1.Patterns{"kubernetes.io/tls-acme", "openshift.io/host.generated", "openshift.io/generated-by"}
	// noteNames find a team's or an operator's own, in any domain.
	noteNames = regexp.MustCompile(`(?i)[/._-](owners?|team|author|contact|maintainers?|description|notes?|docs|documentation|runbook|repo(sitory)?|` +
		`commit|revision|checksum|hash|cost-?cent(er|re)|change-cause|(created|managed|deployed)-(by|at)|last-applied(-\w+)?)$`)
)

// Withdrawing a load balancer or an Ingress that is already served loses its address. So that needs stronger evidence
// than refusing a new one: an annotation whose name or value says that it keeps callers out.
var (
	// accessNames find the annotations that say who may connect.
	accessNames = regexp.MustCompile(`(?i)(allow|white|deny|black|block)[-_]?list|source-range|cidr|prefix-list|allow-rules|` +
		`security-?groups?(-ids?)?$|security-polic|modsecurity|firewall|middleware|plugin|skipper-|(client|verify)-(ca|cert|client)|` +
		`\b(o?auth([nz2]|entication|orization)?|jwt|oidc|mtls|acls?|waf(v2)?|allowed|deny|policies)\b`)
	// freeformNames find those that hold a piece of the controller's configuration, and accessValues the pieces that keep callers out.
	freeformNames = regexp.MustCompile(`snippet|^(conditions|actions)\.`)
	accessValues  = regexp.MustCompile(`(?i)\b(deny|reject|internal|40[134]|444)\b|auth_|auth\b|access_by|verify|source-ip|http-header`)
	// networkNames and networkValues find those that say in which network the address is.
	networkNames  = regexp.MustCompile(`(?i)internal|private|intranet|disable-public|(address|ip)-?pool|floating-(network|subnet)`)
	networkValues = regexp.MustCompile(`(?i)^(internal|private|intranet)$`)
	// backendNetwork has the keys that speak of a private network, and do not move the address into it.
	backendNetwork = infrav1.Patterns{"load-balancer.hetzner.cloud/use-private-ip", "load-balancer.hetzner.cloud/disable-private-ingress"}
	// openValues ask for no restriction, whatever the name.
	openValues = regexp.MustCompile(`(?i)^(|false|off|none|internet-facing|internet|external|public)$`)
	// traefikDefaults are the entry points that Traefik serves to all.
	traefikDefaults = regexp.MustCompile(`^(web(secure)?[, ]*)+$`)
	allowLists      = regexp.MustCompile(`(?i)(allow|white)[-_]?list|inbound-cidrs|load-balancer-source-ranges`)
)

// backendGuards finds the annotations of a Service by which an ingress controller decides who may reach it.
var backendGuards = regexp.MustCompile(`^konghq\.com/plugins$|/(backend-config$|auth-|(allow|white|deny|black)-?list)`)

// Restrictions returns the annotations that only narrow who can connect. Every profile copies them to the super
// cluster.
func Restrictions(annotations map[string]string) map[string]string {
	return filter(annotations, func(key string) bool { return restricts(key, annotations[key]) })
}

func restricts(key, value string) bool {
	// The source ranges are another way to write a field of the spec.
	return key == corev1.AnnotationLoadBalancerSourceRangesKey || MakesInternal(key, value) || slices.Contains(httpsOnly[key], value)
}

// allowsAll reports whether an annotation is an allow-list of the whole internet, as cert-manager puts on the Ingress of each
// HTTP-01 challenge. Dropping it opens nothing.
func allowsAll(key, value string) bool {
	return allowLists.MatchString(key) && slices.Contains(strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), "0.0.0.0/0")
}

// Restricted returns a copy's annotations with its original's [Restrictions]. It is for a copy that gets no other
// update.
func Restricted(copied, original map[string]string) map[string]string {
	restricted := maps.Clone(copied)
	for key, value := range Restrictions(original) {
		if copied[key] == value {
			continue
		}
		sent := strings.FieldsFunc(restricted[keys.Annotations]+","+key, func(r rune) bool { return r == ',' })
		slices.Sort(sent)
		restricted[key], restricted[keys.Annotations] = value, strings.Join(slices.Compact(sent), ",")
		delete(restricted, keys.Hash)
	}
	return restricted
}

// MakesInternal reports whether an annotation keeps a load balancer off the internet.
func MakesInternal(key, value string) bool { return slices.Contains(internal[key], value) }

// CheckAnnotations refuses a load balancer, an Ingress or a route whose controller would not get an annotation that may be meant for it.
func (p Policy) CheckAnnotations(annotations map[string]string) error {
	dropped := filter(annotations, func(key string) bool {
		return !p.Metadata.AllowedAnnotations.Match(key) && !restricts(key, annotations[key]) && !allowsAll(key, annotations[key]) && p.forController(key)
	})
	if len(dropped) == 0 {
		return nil
	}
	return p.Forbid("metadata.annotations", strings.Join(slices.Sorted(maps.Keys(dropped)), ", ")+
		", which the super cluster's controller would not get; remove that, or have it added to the profile's metadata.allowedAnnotations")
}

// CheckKnownAnnotations is CheckAnnotations for a kind that is not known to admit callers. An unknown annotation is dropped from that.
func (p Policy) CheckKnownAnnotations(annotations map[string]string) error {
	return p.CheckAnnotations(filter(annotations, func(key string) bool { return p.Metadata.ControllerAnnotations.Match(key) || looksLikeControllers(key) }))
}

// CheckBackend refuses an Ingress that leads to a Service which has a guard that the ingress controller would not get.
func (p Policy) CheckBackend(service *corev1.Service) error {
	if err := p.CheckAnnotations(filter(service.Annotations, backendGuards.MatchString)); err != nil {
		return fmt.Errorf("its Service %q: %w", service.Name, err)
	}
	return nil
}

// LacksGuard reports whether a copy lacks an annotation of its original's that keeps callers out.
func (p Policy) LacksGuard(copied, original map[string]string) bool {
	return p.LacksAccessRule(copied, original) || p.lacks(copied, original, func(key, name, value string) bool {
		return internal[key] != nil || networkNames.MatchString(name) && !backendNetwork.Match(key) || networkValues.MatchString(value)
	})
}

// LacksAccessRule is LacksGuard for a copy whose address is private already.
func (p Policy) LacksAccessRule(copied, original map[string]string) bool {
	return p.lacks(copied, original, func(_, name, value string) bool {
		return accessNames.MatchString(name) || name == "router.entrypoints" && !traefikDefaults.MatchString(value) ||
			freeformNames.MatchString(name) && accessValues.MatchString(value)
	})
}

func (p Policy) lacks(copied, original map[string]string, guards func(key, name, value string) bool) bool {
	for key, value := range original {
		if _, sent := copied[key]; sent || !restricts(key, value) && !p.forController(key) || allowsAll(key, value) {
			continue
		}
		if p.Metadata.ControllerAnnotations.Match(key) || !openValues.MatchString(value) && guards(key, key[strings.Index(key, "/")+1:], value) {
			return true
		}
	}
	return false
}

func (p Policy) forController(key string) bool {
	switch {
	case neverCopied.Match(key), p.Metadata.IgnoredAnnotations.Match(key):
		return false
	case p.Metadata.ControllerAnnotations.Match(key):
		return true
	case bookkeepingKeys.Match(key), inDomain(key, bookkeepingDomains):
		return false
	}
	return looksLikeControllers(key) || !isNote(key)
}

func looksLikeControllers(key string) bool {
	return inDomain(key, controllerDomains) || controllerWords.MatchString(key)
}

// isNote is true of a key with no domain, such as checksum/config, as Kubernetes leaves those to users.
func isNote(key string) bool {
	prefix, _, prefixed := strings.Cut(key, "/")
	return !prefixed || !strings.Contains(prefix, ".") || noteKeys.Match(key) || inDomain(key, noteDomains) || noteNames.MatchString(key)
}

func inDomain(key string, domains []string) bool {
	prefix, _, prefixed := strings.Cut(key, "/")
	return prefixed && slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) })
}
