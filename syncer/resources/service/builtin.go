package service

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// Two of a tenant's Services stand for something that the provider runs, and have no copy.
var (
	// API leads to the tenant's API server, which makes it with the address of the super cluster's.
	API = resources.Services.Key(metav1.NamespaceDefault, "kubernetes")
	// DNS shows the Service of the tenant's CoreDNS. That Service is in the super cluster, out of the tenant's reach.
	DNS = resources.Services.Key(metav1.NamespaceSystem, "kube-dns")
)

// DNSPods returns the labels by which the DNS Service finds its pods. No tenant's pod can have them.
func DNSPods() map[string]string {
	return map[string]string{"k8s-app": "kube-dns", keys.Component: "dns"}
}

// Resolver returns the address of the tenant's DNS. It fails for as long as kubernetes.default would lead a pod, and
// its token, to the super cluster.
func Resolver(s *engine.Session) (string, error) {
	if api, ok := resources.Services.In(s.Tenant).Get(API.Namespace, API.Name); !ok || api.Spec.ClusterIP != s.APIAddresses[0] {
		return "", fmt.Errorf("%w for the kubernetes Service to get its address", engine.ErrWait)
	}
	copied, ok := resources.Services.In(s.Sessions().Home().Super).Get(s.Namespace(DNS.Namespace), DNS.Name)
	if !ok {
		return "", fmt.Errorf("%w for the DNS Service", engine.ErrWait)
	}
	return copied.Spec.ClusterIP, nil
}

func reconcileAPI(ctx context.Context, s *engine.Session) error {
	stored, ok := resources.Services.In(s.Tenant).Get(API.Namespace, API.Name)
	if !ok {
		return fmt.Errorf("%w for the API server to make it", engine.ErrWait)
	}
	// The target port is the API server's to choose, and routes nothing.
	port := corev1.ServicePort{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(443)}
	if ports := intended(stored).Spec.Ports; len(ports) > 0 {
		port.TargetPort = ports[0].TargetPort
	}
	return enforceSpec(ctx, s, stored, SpecAt(s.APIAddresses[0], port))
}

func reconcileDNS(ctx context.Context, s *engine.Session) error {
	if _, err := s.SuperNamespace(ctx, DNS.Namespace); err != nil {
		return err
	}
	tenantServices := resources.Services.In(s.Tenant)
	stored, shown := tenantServices.Get(DNS.Namespace, DNS.Name)

	want := &corev1.Service{ObjectMeta: s.OwnMeta(DNS.Namespace, DNS.Name), Spec: corev1.ServiceSpec{Selector: DNSPods(), Ports: dnsPorts()}}
	existing, exists := resources.Services.In(s.Super).Get(want.Namespace, want.Name)
	put := func() (*corev1.Service, error) {
		return putRetrying(ctx, s, want, existing, func(existing, want *corev1.Service) {
			existing.Spec.Selector, existing.Spec.Ports = want.Spec.Selector, want.Spec.Ports
		})
	}
	// Running pods have the address in their resolv.conf, so a deleted Service comes back with it if it can.
	if exists {
		want.Spec.ClusterIP = existing.Spec.ClusterIP
	} else if shown && !Headless(&stored.Spec) {
		want.Spec.ClusterIP = stored.Spec.ClusterIP
	}
	copied, err := put()
	if taken, _ := unavailable(err); taken {
		want.Spec.ClusterIP = ""
		copied, err = put()
	}
	if err != nil {
		return err
	}
	spec := SpecAt(copied.Spec.ClusterIP, dnsPorts()...)
	if shown {
		return enforceSpec(ctx, s, stored, spec)
	}
	view := &corev1.Service{ObjectMeta: translate.ManagedMeta(DNS.Namespace, DNS.Name), Spec: *spec}
	view.Labels["k8s-app"], view.Labels["kubernetes.io/name"], view.Labels["kubernetes.io/cluster-service"] = "kube-dns", "CoreDNS", "true"
	_, err = tenantServices.Create(ctx, view)
	return err
}

// enforceSpec undoes any change that would make a built-in Service describe something other than what answers at its address.
func enforceSpec(ctx context.Context, s *engine.Session, stored *corev1.Service, spec *corev1.ServiceSpec) error {
	if sameAllocation(&stored.Spec, spec) && len(stored.Spec.Selector) == 0 && equality.Semantic.DeepEqual(stored.Spec.Ports, spec.Ports) {
		return nil
	}
	return repair(ctx, s, stored, spec)
}

// SpecAt returns the spec of a single-stack Service with that cluster IP.
func SpecAt(address string, ports ...corev1.ServicePort) *corev1.ServiceSpec {
	return &corev1.ServiceSpec{
		Type: corev1.ServiceTypeClusterIP, Ports: ports,
		ClusterIP: address, ClusterIPs: []string{address}, IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack),
	}
}

func dnsPorts() []corev1.ServicePort {
	return []corev1.ServicePort{
		{Name: "dns", Protocol: corev1.ProtocolUDP, Port: 53, TargetPort: intstr.FromInt32(53)},
		{Name: "dns-tcp", Protocol: corev1.ProtocolTCP, Port: 53, TargetPort: intstr.FromInt32(53)},
	}
}
