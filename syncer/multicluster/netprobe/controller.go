// Package netprobe finds out with packets whether a target enforces NetworkPolicies.
//
// The syncer may have no route to a target's pods, so a short-lived pod does it there. It asks the tenant's CoreDNS over
// UDP, which its policy allows, and over TCP, which it does not.
package netprobe

import (
	"context"
	"net"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	// period is how long a good result stands, and retry how long any other.
	period = 10 * time.Minute
	retry  = 10 * time.Second
	// poll is how often a new pod is looked at. No cache holds it, so that it counts for nothing in the tenant.
	poll = 500 * time.Millisecond
	// deadline ends a pod that has a node and does not finish.
	deadline = 5 * time.Minute
)

var key = engine.Key{Controller: "NetworkProbe"}

type prober struct {
	image string
	// due is when the next pod is made. It is zero until the session has seen a result.
	due time.Time
}

// Controller returns, for one session, the controller that probes a target while the tenant is there. The image
// is the syncer's own.
func Controller(image string) engine.Controller {
	p := &prober{image: image}
	return engine.Controller{
		Name: key.Controller,
		Reads: []engine.CacheRef{
			resources.Services.TenantCache(),
			dns.Deployments.SuperCache(), networkpolicy.Policies.SuperCache(), resources.Services.SuperCache(),
		},
		Watches: []engine.Watch{placement.OnPresence(func(s *engine.Session) { s.Enqueue(key) })}, Reconcile: p.reconcile,
	}
}

func (p *prober) reconcile(ctx context.Context, s *engine.Session, _ engine.Key) error {
	if !s.Policy.Isolated() || !s.Allowed() || !placement.Present(s) {
		p.due = time.Time{}
		return nil
	}
	if !dns.Answers(s) {
		s.EnqueueAfter(key, poll)
		return nil
	}
	var pods corev1.PodList
	err := s.Cluster().Link.Live.List(ctx, &pods, client.InNamespace(s.Namespace(metav1.NamespaceSystem)), client.MatchingLabels(podLabels()))
	if err != nil {
		return err
	}
	if len(pods.Items) > 0 {
		return p.collect(ctx, s, &pods.Items[0])
	}
	known := storedFinding(s)
	if p.due.IsZero() && known.Reason == infrav1.EnforcedReason {
		p.due = s.Clock().Now().Add(period)
	}
	if left := p.due.Sub(s.Clock().Now()); left > 0 {
		s.EnqueueAfter(key, left)
		return nil
	}
	// The pod needs its policy.
	if err := recordFinding(ctx, s, known); err != nil {
		return err
	}
	resolver, err := service.Resolver(s)
	if err != nil {
		return err
	}
	namespace, err := s.SuperNamespace(ctx, metav1.NamespaceSystem)
	if err != nil {
		return err
	}
	if err := s.Cluster().Link.Live.Create(ctx, p.pod(s.Settings, namespace, resolver)); err != nil {
		return err
	}
	s.EnqueueAfter(key, poll)
	return nil
}

// collect records what a finished pod has found, and deletes it. One that got no answer leaves the last finding.
func (p *prober) collect(ctx context.Context, s *engine.Session, pod *corev1.Pod) error {
	if !podspec.Finished(pod) {
		s.EnqueueAfter(key, min(max(poll, s.Clock().Since(pod.CreationTimestamp.Time)/10), retry))
		return nil
	}
	finding, next := findingOf(pod), retry
	if finding.Reason == infrav1.EnforcedReason {
		next = period
	}
	if finding.Reason != infrav1.NotProbedReason {
		if err := recordFinding(ctx, s, finding); err != nil {
			return err
		}
	}
	p.due = s.Clock().Now().Add(next)
	s.EnqueueAfter(key, next)
	return client.IgnoreNotFound(s.Cluster().Link.Live.Delete(ctx, pod))
}

func findingOf(pod *corev1.Pod) networkpolicy.Finding {
	finding := networkpolicy.Finding{Reason: infrav1.NotProbedReason}
	for _, c := range pod.Status.ContainerStatuses {
		switch ended := c.State.Terminated; {
		case c.Name != containerName || ended == nil:
		case ended.ExitCode == exitEnforced:
			finding.Reason = infrav1.EnforcedReason
		case ended.ExitCode == exitNotEnforced:
			finding.Reason = infrav1.NotEnforcedReason
		}
	}
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			finding.Pods = append(finding.Pods, address)
		}
	}
	return finding
}

const containerName = "probe"

func (p *prober) pod(s translate.Settings, namespace *corev1.Namespace, resolver string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, GenerateName: mapping.Own("network-probe-"), Labels: podLabels()},
		Spec: corev1.PodSpec{
			RestartPolicy:                corev1.RestartPolicyNever,
			ActiveDeadlineSeconds:        new(int64(deadline.Seconds())),
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			DNSPolicy:                    corev1.DNSDefault,
			NodeSelector:                 s.Policy.NodePool.Selector,
			Tolerations:                  s.Policy.NodePool.Tolerations,
			SecurityContext:              runas.For(namespace),
			Containers: []corev1.Container{{
				Name: containerName, Image: p.image, ImagePullPolicy: corev1.PullIfNotPresent,
				// CoreDNS answers for this name by itself.
				Args:            []string{Command, net.JoinHostPort(resolver, "53"), "dns-version." + s.Domain + "."},
				SecurityContext: runas.Container(),
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")},
					Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")},
				},
			}},
		},
	}
}
