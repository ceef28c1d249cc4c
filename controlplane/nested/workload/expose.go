package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// TLSRouteKind is served in different versions by different releases of the Gateway API.
var TLSRouteKind = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "TLSRoute"}

// passthrough is how the common controllers are asked not to end TLS.
var passthrough = map[string]string{
	"nginx.ingress.kubernetes.io/ssl-passthrough":  "true",
	"nginx.ingress.kubernetes.io/backend-protocol": "HTTPS",
	"haproxy.org/ssl-passthrough":                  "true",
	"haproxy-ingress.github.io/ssl-passthrough":    "true",
	"ingress.cilium.io/tls-passthrough":            "enabled",
}

// Expose gives the users' Service the type that is asked for.
func Expose(users *corev1.Service, expose v1alpha1.Expose) {
	if port := expose.NodePort; port != nil {
		users.Spec.Type, users.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, port.Port
	}
	if balancer := expose.LoadBalancer; balancer != nil {
		users.Spec.Type, users.Spec.LoadBalancerSourceRanges = corev1.ServiceTypeLoadBalancer, balancer.SourceRanges
		users.Annotations = labels.Merge(nil, balancer.Annotations)
		if balancer.ClassName != "" {
			users.Spec.LoadBalancerClass = &balancer.ClassName
		}
	}
}

// Ingress returns the Ingress that leads to the users' Service.
func (t Tenant) Ingress(e v1alpha1.IngressExposure) *networkingv1.Ingress {
	backend := &networkingv1.IngressServiceBackend{Name: t.Name(names.APIServer), Port: networkingv1.ServiceBackendPort{Number: APIServerPort}}
	route := networkingv1.HTTPIngressPath{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{Service: backend}}
	ingress := &networkingv1.Ingress{ObjectMeta: t.Meta(names.APIServer, names.APIServer), Spec: networkingv1.IngressSpec{
		Rules: []networkingv1.IngressRule{{
			Host:             string(e.Host),
			IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{route}}},
		}},
	}}
	ingress.Annotations = labels.Merge(passthrough, e.Annotations)
	if e.ClassName != "" {
		ingress.Spec.IngressClassName = &e.ClassName
	}
	return ingress
}

// TLSRoute returns the route that leads to the users' Service.
func (t Tenant) TLSRoute(version string, e v1alpha1.GatewayExposure) *unstructured.Unstructured {
	parent := map[string]any{"name": e.Name, "namespace": cmp.Or(e.Namespace, t.Namespace)}
	if e.SectionName != "" {
		parent["sectionName"] = e.SectionName
	}
	route := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"parentRefs": []any{parent},
		"hostnames":  []any{string(e.Host)},
		"rules":      []any{map[string]any{"backendRefs": []any{map[string]any{"name": t.Name(names.APIServer), "port": int64(APIServerPort)}}}},
	}}}
	route.SetGroupVersionKind(TLSRouteKind.WithVersion(version))
	route.SetNamespace(t.Namespace)
	route.SetName(t.Name(names.APIServer))
	route.SetLabels(t.Labels(names.APIServer))
	return route
}
