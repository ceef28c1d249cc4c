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
	return p.CheckSelector("spec.selector", &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
}
