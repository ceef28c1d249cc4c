package fence

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const (
	probePeriod = 30 * time.Second
	// probeAgain is the wait before a new finding is checked, as a pod that has just started may not be covered yet.
	probeAgain   = 2 * time.Second
	probeTimeout = 3 * time.Second
)

// Probe finds out with packets whether the super cluster enforces NetworkPolicies. The vn-agent ships with one that
// closes its health port to all but the kubelet, and a pod that is ready is known to listen there.
type Probe struct {
	Live client.Reader
	// Namespace is the provider's.
	Namespace string
	// Dial may be nil.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Changed is called when the Finding has.
	Changed func()

	finding atomic.Pointer[metav1.Condition]
}

// Finding returns the NetworkIsolated condition of an isolated tenant. It is not ok before the first probes have ended.
func (p *Probe) Finding() (finding metav1.Condition, ok bool) {
	known := p.finding.Load()
	return ptr.Deref(known, metav1.Condition{}), known != nil
}

// Start implements manager.Runnable.
func (p *Probe) Start(ctx context.Context) error {
	for last := (metav1.Condition{}); ; {
		now, next := p.try(ctx), probePeriod
		switch known, _ := p.Finding(); {
		case now == known:
		// That nothing could be tried, as while the vn-agent restarts, is no news of the CNI.
		case now.Status == metav1.ConditionUnknown && known.Status != "":
		case now == last:
			p.finding.Store(&now)
			p.Changed()
		default:
			next = probeAgain
		}
		if last = now; now.Status == metav1.ConditionUnknown {
			next = probeAgain
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(next):
		}
	}
}

func (p *Probe) try(ctx context.Context) metav1.Condition {
	finding := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{Type: infrav1.NetworkIsolatedCondition, Status: status, Reason: reason, Message: message}
	}
	result := finding(metav1.ConditionUnknown, infrav1.NotProbedReason, "No vn-agent answers the syncer, so it cannot try whether NetworkPolicies are enforced")
	var agents corev1.PodList
	if p.Live.List(ctx, &agents, client.InNamespace(p.Namespace), client.MatchingLabels{"app.kubernetes.io/name": names.VNAgent}) != nil {
		return result
	}
	for _, pod := range agents.Items {
		// The open port is tried on both sides of the closed one, or a pod that ends in between would pass.
		switch {
		case !podspec.Ready(&pod) || !p.answers(ctx, &pod, "https"):
		case p.answers(ctx, &pod, "health"):
			return finding(metav1.ConditionFalse, infrav1.NotEnforcedReason, "The super cluster does not enforce NetworkPolicies, so any pod can dial "+
				"any other: a port that the policy "+p.Namespace+"/"+names.VNAgent+" closes is open")
		case p.answers(ctx, &pod, "https"):
			result = finding(metav1.ConditionTrue, infrav1.EnforcedReason, "")
		}
	}
	return result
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
