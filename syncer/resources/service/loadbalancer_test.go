package service

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestWhichLoadBalancersAreReplacedToTurnInternal(t *testing.T) {
	const aws, azure = "service.beta.kubernetes.io/aws-load-balancer-internal", "service.beta.kubernetes.io/azure-load-balancer-internal"
	type address = corev1.LoadBalancerIngress
	network := address{Hostname: "a-1.elb.eu-west-1.amazonaws.com"}
	for name, c := range map[string]struct {
		address     address
		class       *string
		had, gained string
		want        bool
	}{
		"a public address":                {address: address{IP: "192.0.2.1"}, gained: azure, want: true},
		"a private address":               {address: address{IP: "10.0.0.1"}, gained: azure},
		"a public classic one":            {address: address{Hostname: "a-1.eu-west-1.elb.amazonaws.com"}, gained: aws, want: true},
		"an internal classic one":         {address: address{Hostname: "internal-a-1.eu-west-1.elb.amazonaws.com"}, gained: aws},
		"one that its controller changes": {address: network, class: new(awsControllerClass), gained: aws},
		"after another cloud's key":       {address: network, had: azure, gained: aws, want: true},
		"for another cloud's key":         {address: network, had: aws, gained: azure},
	} {
		copied := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: c.class}}
		copied.Annotations, copied.Status.LoadBalancer.Ingress = map[string]string{c.had: "true"}, []address{c.address}
		want := copied.DeepCopy()
		want.Annotations[c.gained] = "true"
		NewWithT(t).Expect(outdated(copied, want)).To(Equal(c.want), name)
	}
}
