package policy

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CheckService refuses a Service that the profile does not allow.
func (p Policy) CheckService(service *corev1.Service) error {
	if len(service.Spec.ExternalIPs) > 0 && !p.Services.AllowExternalIPs {
		return p.Forbid("spec.externalIPs", "external IPs")
	}
	if service.Spec.LoadBalancerIP != "" && p.Confined() && !p.Services.AllowExternalIPs {
		return p.Forbid("spec.loadBalancerIP", "choosing a load balancer's address")
	}
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer && p.AllowsLoadBalancerClass(service.Spec.LoadBalancerClass) {
		if err := p.CheckAnnotations(service.Annotations); err != nil {
			return err
		}
	}
	return p.CheckSelector("spec.selector", &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
}

// AllowsLoadBalancerClass reports whether the super cluster may serve a load balancer of the class. Nil is its default one.
func (p Policy) AllowsLoadBalancerClass(class *string) bool {
	return class == nil || !p.Confined() || p.Classes.LoadBalancer.Match(*class)
}
