package networkpolicy

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const (
	probePeriod = 30 * time.Second
	// probeBlockedPeriod replaces probePeriod while pods may be waiting for a better finding.
	probeBlockedPeriod = 5 * time.Second
	// confirmDelay is the wait before a new finding is checked, as a pod that has just started may not be covered yet.
	confirmDelay = 2 * time.Second
	probeTimeout = 3 * time.Second
	// cniTimeout is how long a CNI may take to apply its rules to a pod that has become ready.
	cniTimeout = time.Minute
)

// Probe finds out with packets whether the super cluster enforces NetworkPolicies. The vn-agent ships with a policy that
// closes its health port to all but the kubelet, and a pod that is ready is known to listen there.
type Probe struct {
	Live  client.Reader
	Clock clock.Clock
	// Namespace is the provider's.
	Namespace string
	// Dial may be nil.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Changed is called when the Finding has changed.
	Changed func()

	finding atomic.Pointer[Finding]
}

// Finding returns the latest result. Ok is false before the first probes have ended.
func (p *Probe) Finding() (finding Finding, ok bool) {
	known := p.finding.Load()
	return ptr.Deref(known, Finding{}), known != nil
}

// Start implements manager.Runnable.
func (p *Probe) Start(ctx context.Context) error {
	for last := ""; ; {
		if known, _ := p.Finding(); known.Reason == "" || known.Reason == infrav1.NotProbedReason {
			p.restore(ctx)
		}
		now, next := p.try(ctx), confirmDelay
		known, probed := p.Finding()
		switch {
		// A probe that found no pod to try, as while the vn-agent restarts, says nothing about the CNI.
		case now.Reason == infrav1.NotProbedReason && probed:
			next = probeBlockedPeriod
		case now.Reason == known.Reason || now.Reason == last:
			p.store(now)
			next = probeBlockedPeriod
			if now.Reason == infrav1.EnforcedReason {
				next = probePeriod
			}
		}
		last = now.Reason
		select {
		case <-ctx.Done():
			return nil
		case <-p.Clock.After(next):
		}
	}
}

func (p *Probe) store(now Finding) {
	if before := p.finding.Swap(&now); before == nil || before.Reason != now.Reason || !slices.Equal(before.Pods, now.Pods) {
		p.Changed()
	}
}

// restore loads what an earlier syncer found, from the NetworkIsolated condition that changed last.
func (p *Probe) restore(ctx context.Context) {
	var all infrav1.NestedClusterList
	if p.Live.List(ctx, &all) != nil {
		return
	}
	var latest metav1.Condition
	for _, nc := range all.Items {
		c := meta.FindStatusCondition(nc.Status.Conditions, infrav1.NetworkIsolatedCondition)
		if c == nil || c.Reason != infrav1.EnforcedReason && c.Reason != infrav1.NotEnforcedReason {
			continue
		}
		if order := c.LastTransitionTime.Compare(latest.LastTransitionTime.Time); order > 0 || order == 0 && c.Reason == infrav1.NotEnforcedReason {
			latest = *c
		}
	}
	if latest.Reason != "" {
		p.store(Finding{Reason: latest.Reason, Pods: addressesOf(p.agents(ctx))})
	}
}

// agents returns the vn-agent's pods, or none if they cannot be listed.
func (p *Probe) agents(ctx context.Context) []corev1.Pod {
	var agents corev1.PodList
	if p.Live.List(ctx, &agents, client.InNamespace(p.Namespace), client.MatchingLabels{"app.kubernetes.io/name": names.VNAgent}) != nil {
		return nil
	}
	return agents.Items
}

// addressesOf shows in which range pods are, before a tenant has any.
func addressesOf(pods []corev1.Pod) (all []netip.Addr) {
	for i := range pods {
		all = append(all, resources.HeldAddresses(&pods[i])...)
	}
	return all
}

func (p *Probe) try(ctx context.Context) Finding {
	agents := p.agents(ctx)
	finding := Finding{Reason: infrav1.NotProbedReason, Pods: addressesOf(agents)}
	known, _ := p.Finding()
	for _, pod := range agents {
		// The open port is tried on both sides of the closed one, or a pod that ends in between would pass.
		switch {
		case !podspec.Ready(&pod) || !p.answers(ctx, &pod, "https"):
		case p.answers(ctx, &pod, "health"):
			// Otherwise each rollout of the vn-agent, and each reboot of its node, could stop every tenant.
			if known.Reason == infrav1.EnforcedReason && p.justStarted(&pod) {
				continue
			}
			finding.Reason = infrav1.NotEnforcedReason
			return finding
		case p.answers(ctx, &pod, "https"):
			finding.Reason = infrav1.EnforcedReason
		}
	}
	return finding
}

func (p *Probe) justStarted(pod *corev1.Pod) bool {
	ready, _ := podspec.Condition(pod, corev1.PodReady)
	return p.Clock.Since(ready.LastTransitionTime.Time) < cniTimeout
}

// answers asks for more than a connection, which a mesh's sidecar would grant by itself.
func (p *Probe) answers(ctx context.Context, pod *corev1.Pod, port string) bool {
	scheme, number := "http", int32(0)
	if port == "https" {
		scheme = port
	}
	for c := range podspec.Containers(&pod.Spec) {
		if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port }); i >= 0 {
			number = c.Ports[i].ContainerPort
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(number)))+"/healthz", nil)
	if err != nil {
		return false
	}
	// Nothing is sent or believed, so it does not matter who answers.
	transport := &http.Transport{DialContext: p.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := (&http.Client{Transport: transport, Timeout: probeTimeout}).Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusInternalServerError
}
