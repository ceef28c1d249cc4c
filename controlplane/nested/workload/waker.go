package workload

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const activityPort = 8443

// ActivityService returns the Service through which the API server tells the waker of requests. It has no selector, as
// the waker is in another namespace.
func (t Tenant) ActivityService() *corev1.Service {
	service := t.service(names.Activity, names.Waker, servicePort("https", activityPort, activityPort))
	service.Spec.Selector = nil
	return service
}

// ActivityURL returns that Service's address.
func (t Tenant) ActivityURL() string {
	return fmt.Sprintf("https://%s:%d", t.Host(names.Activity), activityPort)
}

// WakerSlices returns the EndpointSlices that lead one of the tenant's Services to its port of the waker's pod.
func (t Tenant) WakerSlices(service *corev1.Service, waker *corev1.Pod, port int32) (all []*discoveryv1.EndpointSlice) {
	for _, ip := range waker.Status.PodIPs {
		family := corev1.IPv4Protocol
		if address, _ := netip.ParseAddr(ip.IP); address.Is6() {
			family = corev1.IPv6Protocol
		}
		if !slices.Contains(service.Spec.IPFamilies, family) {
			continue
		}
		labels := t.Labels(names.Waker)
		labels[discoveryv1.LabelServiceName], labels[discoveryv1.LabelManagedBy] = service.Name, keys.WakerSliceManager
		all = append(all, &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Namespace: t.Namespace, Name: service.Name + "-waker-" + strings.ToLower(string(family)), Labels: labels},
			AddressType: discoveryv1.AddressType(family),
			Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: &port, Protocol: new(corev1.ProtocolTCP)}},
			Endpoints: []discoveryv1.Endpoint{{
				Addresses: []string{ip.IP}, NodeName: &waker.Spec.NodeName,
				Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
				TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: waker.Namespace, Name: waker.Name, UID: waker.UID},
			}},
		})
	}
	return all
}
