package waker

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// MaxStream is how long an open exec or log counts as use, since an API server that dies never reports its end.
const MaxStream = 4 * time.Hour

const (
	// maxSilence is how long the API server may report nothing before its reports count as lost. Cluster API's probes
	// alone make one every 10 seconds.
	maxSilence = time.Minute
	// maxStreams bounds how many are remembered.
	maxStreams = 1024
)

// Machines are the users whose requests are the cluster's own.
var Machines = []string{
	user.APIServerUser, user.KubeControllerManager, user.KubeScheduler, user.Anonymous,
	serviceaccount.MakeUsername("kube-system", "nested-dns"),
}

// caller is who made a request.
type caller struct {
	name, agent string
	// pod says that the token is bound to one of the tenant's pods.
	pod bool
}

func callerOf(e *auditv1.Event) caller {
	_, pod := e.User.Extra[serviceaccount.PodNameKey]
	return caller{name: e.User.Username, agent: e.UserAgent, pod: pod}
}

// isUser reports whether the caller is a person or a workload, and not a part of the cluster.
func (c caller) isUser() bool {
	return c.pod || (c.name != "" && !slices.Contains(Machines, c.name) && !machineAgent(c.agent))
}

// isOutsider reports whether the caller is a user other than the tenant's own pods.
func (c caller) isOutsider() bool { return c.isUser() && !c.pod }

// machineAgent knows Cluster API and the provider by their user agents, as people may use the same
// kubeconfig. To pose as one of them gains nothing but sleep.
func machineAgent(agent string) bool {
	return strings.Contains(agent, " cluster.x-k8s.io/") || strings.HasPrefix(agent, "nested-") || strings.HasPrefix(agent, "kube-controller-manager/")
}

// streamID is a digest of a request's audit id, which the client can choose and make as long as it likes.
type streamID [sha256.Size]byte

// activity is what is known of a tenant's use by some of its callers.
type activity struct {
	counts func(caller) bool

	mu          sync.Mutex
	used, heard time.Time
	streams     map[streamID]time.Time
}

func (a *activity) touch(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used = now
}

func (a *activity) record(e *auditv1.Event, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.heard) > maxSilence {
		a.used = now // Anything may have happened meanwhile.
	}
	a.heard = now
	if !a.counts(callerOf(e)) {
		return
	}
	a.used = now
	if a.streams == nil {
		a.streams = map[streamID]time.Time{}
	}
	switch id := sha256.Sum256([]byte(e.AuditID)); {
	case e.Stage != auditv1.StageResponseStarted:
		delete(a.streams, id)
	case len(a.streams) < maxStreams:
		a.streams[id] = now
	}
}

// forgetStreams is for when no API server is left that could have one.
func (a *activity) forgetStreams() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.streams = nil
}

// idle returns how long the tenant is known to have been unused.
func (a *activity) idle(now time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.streams, func(_ streamID, began time.Time) bool { return now.Sub(began) > MaxStream })
	if len(a.streams) > 0 || now.Sub(a.heard) > maxSilence {
		return 0
	}
	return now.Sub(a.used)
}
