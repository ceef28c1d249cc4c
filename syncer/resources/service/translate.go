package service

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// A reservation outlives any request that may still store its Service. One that has changed a live copy is undone sooner.
const (
	createHold = 2 * time.Minute
	updateHold = 10 * time.Second
)

func toSuper(s translate.Settings, original *corev1.Service) *corev1.Service {
	copied := &corev1.Service{ObjectMeta: s.CopyMeta(original), Spec: *original.Spec.DeepCopy()}
	if balanced(copied) {
		maps.Copy(copied.Annotations, policy.Restrictions(original.Annotations))
		if !s.Policy.AllowsLoadBalancerClass(copied.Spec.LoadBalancerClass) {
			copied.Spec.LoadBalancerClass = new(keys.UnservedClass)
		}
	}
	return copied
}

// fill keeps a load balancer class that a webhook of the super cluster gave the copy, or that the profile once allowed,
// as it cannot be taken away.
func fill(existing, want *corev1.Service) {
	class := existing.Spec.LoadBalancerClass
	existing.Spec = want.Spec
	if balanced(want) && class != nil && (want.Spec.LoadBalancerClass == nil || !served(want)) {
		existing.Spec.LoadBalancerClass = class
	}
}

// remainingHold returns how much longer the webhook's work on a copy is to be left alone.
func remainingHold(copied *corev1.Service, now time.Time) time.Duration {
	since, err := time.Parse(time.RFC3339, copied.Annotations[keys.ReservedAt])
	switch {
	case err != nil:
		return 0
	case unclaimed(copied):
		return since.Add(createHold).Sub(now)
	}
	return since.Add(updateHold).Sub(now)
}

// unclaimed reports whether a copy was reserved for a Service that had no UID yet.
func unclaimed(copied *corev1.Service) bool { return copied.Annotations[keys.UID] == "" }

// sameAllocation reports whether two specs hold the same addresses and node ports.
func sameAllocation(a, b *corev1.ServiceSpec) bool {
	return a.Type == b.Type && slices.Equal(a.ClusterIPs, b.ClusterIPs) && a.HealthCheckNodePort == b.HealthCheckNodePort &&
		slices.Equal(nodePorts(a), nodePorts(b))
}

func nodePorts(spec *corev1.ServiceSpec) []int32 {
	var ports []int32
	for _, port := range spec.Ports {
		if spec.Type != corev1.ServiceTypeClusterIP {
			ports = append(ports, port.NodePort)
		}
	}
	return ports
}

// TakeAddresses gives a spec another's cluster IPs. With an empty one, it leaves them to the server.
func TakeAddresses(spec, from *corev1.ServiceSpec) {
	spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies = from.ClusterIP, from.ClusterIPs, from.IPFamilies
}

// takeNodePorts gives a spec another's node ports. With an empty one, it leaves them to the server.
func takeNodePorts(spec, from *corev1.ServiceSpec) {
	spec.HealthCheckNodePort = from.HealthCheckNodePort
	for i, port := range spec.Ports {
		spec.Ports[i].NodePort = 0
		if j := slices.IndexFunc(from.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name }); j >= 0 {
			spec.Ports[i].NodePort = from.Ports[j].NodePort
		}
	}
}

// Headless reports whether a Service has asked for no cluster IP.
func Headless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

// keepAddresses gives an update that leaves out the cluster IPs those that the Service has, as its server is about to.
func keepAddresses(spec, old *corev1.ServiceSpec) {
	if spec.ClusterIP == "" {
		spec.ClusterIP = old.ClusterIP
	}
	if len(spec.ClusterIPs) == 0 && spec.ClusterIP == old.ClusterIP {
		spec.ClusterIPs = old.ClusterIPs
	}
}

// keepRouting gives a spec another's selector and external IPs.
func keepRouting(spec, from *corev1.ServiceSpec) {
	spec.Selector, spec.ExternalIPs = from.Selector, from.ExternalIPs
	if spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) == 0 {
		spec.ExternalTrafficPolicy = ""
	}
}

// inUse reports whether the server refused an address or port because another Service has it.
func inUse(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "already allocated")
}

// unavailable says which of a Service's requests the server could not grant.
func unavailable(err error) (addresses, ports bool) {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.Status().Details == nil {
		return false, false
	}
	about := func(fields ...string) bool {
		return slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool {
			return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(cause.Field, field) })
		})
	}
	return about("clusterIP"), about("nodePort", "NodePort")
}
