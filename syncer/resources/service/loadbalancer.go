package service

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// cleanupFinalizer is on a Service until its cloud controller has deleted its load balancer.
const cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// awsControllerClass is that of the AWS Load Balancer Controller. Its load balancers are internal by default, and it
// replaces one itself when the scheme changes.
const awsControllerClass = "service.k8s.aws/nlb"

var errReleasing = fmt.Errorf("%w for its earlier load balancer to be deleted", engine.ErrWait)

func balanced(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer
}

// served reports whether a copy is a load balancer that a controller of the super cluster may take.
func served(copied *corev1.Service) bool {
	return balanced(copied) && ptr.Deref(copied.Spec.LoadBalancerClass, "") != keys.UnservedClass
}

// private reports whether a copy's load balancer has addresses, and none on the internet.
func private(copied *corev1.Service) bool {
	addresses := copied.Status.LoadBalancer.Ingress
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(a corev1.LoadBalancerIngress) bool {
		if address, err := netip.ParseAddr(a.IP); err == nil {
			return !address.IsPrivate()
		}
		// Of AWS's names, only those of classic load balancers tell.
		return !strings.HasPrefix(a.Hostname, "internal-") || !strings.HasSuffix(a.Hostname, ".elb.amazonaws.com")
	})
}

// outdated reports whether a copy's load balancer cannot be changed into the wanted one. A class is immutable, and AWS's
// cloud controller leaves a public load balancer public when its Service turns internal.
func outdated(copied, want *corev1.Service) bool {
	if !balanced(copied) || !balanced(want) {
		return false
	}
	if !served(copied) {
		return served(want)
	}
	if private(copied) || ptr.Deref(copied.Spec.LoadBalancerClass, "") == awsControllerClass {
		return false
	}
	// Another cloud's annotation says nothing of a load balancer in AWS.
	inAWS := slices.ContainsFunc(copied.Status.LoadBalancer.Ingress, func(a corev1.LoadBalancerIngress) bool {
		return strings.HasSuffix(a.Hostname, ".amazonaws.com")
	})
	// A key that was sent and that a webhook of the super cluster has removed or changed must not be news for ever.
	sent, turnsInternal := strings.Split(copied.Annotations[keys.Annotations], ","), false
	for key, value := range want.Annotations {
		if policy.MakesInternal(key, value) && (!inAWS || strings.Contains(key, "/aws-")) {
			if copied.Annotations[key] == value || slices.Contains(sent, key) {
				return false
			}
			turnsInternal = true
		}
	}
	return turnsInternal
}

// prepareLoadBalancer returns nil once an existing copy can be changed into the wanted one.
func prepareLoadBalancer(ctx context.Context, s *engine.Session, original, existing, want *corev1.Service) error {
	if existing == nil || !balanced(want) {
		return nil
	}
	if served(existing) && !served(want) {
		// The copy keeps a class that the profile no longer allows, so its controller would miss the annotations.
		if err := s.Policy.CheckAnnotations(original.Annotations); err != nil {
			return err
		}
	}
	if outdated(existing, want) {
		_, err := withdraw(ctx, s, existing)
		return cmp.Or(err, errReleasing)
	}
	if !balanced(existing) && slices.Contains(existing.Finalizers, cleanupFinalizer) {
		return errReleasing
	}
	return nil
}

// keepClosed is for a Service whose copy follows no other change because of a refusal.
func keepClosed(ctx context.Context, s *engine.Session, stored, copied *corev1.Service) (err error) {
	if served(copied) {
		if copied, err = restrict(ctx, s, intended(stored), copied); err != nil {
			return err
		}
	}
	return copyStatus(ctx, s, stored, copied)
}

// restrict gives a copy what only narrows who can connect. The copy loses its load balancer if that is not enough.
func restrict(ctx context.Context, s *engine.Session, original, copied *corev1.Service) (*corev1.Service, error) {
	restricted := copied.DeepCopy()
	restricted.Annotations = policy.Restricted(copied.Annotations, original.Annotations)
	if lacksRanges(copied, original) {
		restricted.Spec.LoadBalancerSourceRanges = original.Spec.LoadBalancerSourceRanges
		delete(restricted.Annotations, keys.Hash)
	}
	if !balanced(original) || outdated(copied, restricted) || exposed(s.Policy, restricted, original) {
		return withdraw(ctx, s, copied)
	}
	if equality.Semantic.DeepEqual(restricted, copied) {
		return copied, nil
	}
	reply, err := resources.Services.In(s.Super).Patch(ctx, copied, restricted)
	if engine.Refused(err) && exposed(s.Policy, copied, original) {
		return withdraw(ctx, s, copied)
	}
	return reply, err
}

// exposed reports whether a copy's load balancer admits callers that its original keeps out.
func exposed(p policy.Policy, copied, original *corev1.Service) bool {
	lacks := p.LacksGuard
	if private(copied) {
		lacks = p.LacksAccessRule
	}
	return lacksRanges(copied, original) || lacks(copied.Annotations, original.Annotations)
}

func lacksRanges(copied, original *corev1.Service) bool {
	return len(original.Spec.LoadBalancerSourceRanges) > 0 && len(copied.Spec.LoadBalancerSourceRanges) == 0
}

// withdraw takes a copy's load balancer and node ports away. Its cluster IP works on.
func withdraw(ctx context.Context, s *engine.Session, copied *corev1.Service) (*corev1.Service, error) {
	plain := copied.DeepCopy()
	spec := &plain.Spec
	spec.Type, spec.LoadBalancerClass, spec.AllocateLoadBalancerNodePorts = corev1.ServiceTypeClusterIP, nil, nil
	spec.LoadBalancerIP, spec.LoadBalancerSourceRanges = "", nil
	takeNodePorts(spec, &corev1.ServiceSpec{})
	keepRouting(spec, &copied.Spec)
	delete(plain.Annotations, corev1.AnnotationLoadBalancerSourceRangesKey)
	delete(plain.Annotations, keys.Hash)
	return resources.Services.In(s.Super).Patch(ctx, copied, plain)
}

// reportUnserved tells the tenant why a Service gets no load balancer. It is stored all the same, as a controller in the
// tenant may serve its class.
func reportUnserved(ctx context.Context, s *engine.Session, stored, copied *corev1.Service) {
	if class := stored.Spec.LoadBalancerClass; class != nil && balanced(copied) && !served(copied) {
		_ = resources.Services.Report(ctx, s, stored, s.Policy.Forbid("spec.loadBalancerClass",
			"the class "+strconv.Quote(*class)+", so only a controller in this cluster can give the Service a load balancer"))
	}
}
