package vnagent

import (
	"context"
	"net/http"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ratelimit"
)

// queueTimeout is the longest that a request waits for its tenant's rate limit.
const queueTimeout = 20 * time.Second

var (
	// scrapeLimits keep a tenant to half of scrapesInAll.
	scrapeLimits = ratelimit.Limits{PerSecond: 50, Burst: 200, MaxInFlight: maxScrapes / scrapesPerRequest / 2, MaxWaiting: 200}
	// readLimits are separate from scrapeLimits, so that a node that hangs does not delay an autoscaler.
	readLimits = ratelimit.Limits{PerSecond: 50, Burst: 200, MaxInFlight: 8, MaxWaiting: 200}
)

// admit waits until the tenant's limits allow the request. Call release when it has been served.
func (a *agent) admit(r *http.Request, caller *v1alpha1.NestedCluster) (release func(), err error) {
	ctx, cancel := context.WithTimeout(r.Context(), queueTimeout)
	defer cancel()
	limiter, limits := &a.readLimiter, readLimits
	switch first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); first {
	case "metrics", "stats":
		limiter, limits = &a.scrapeLimiter, scrapeLimits
	case "containerLogs", "exec", "attach", "portForward":
		// A missing profile gives the default limit, because users need logs to find out what is wrong.
		var profile v1alpha1.TenantProfile
		if err := a.callers.clusters.Get(ctx, client.ObjectKey{Name: caller.Spec.Profile}, &profile, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		limiter, limits = &a.streamLimiter, ratelimit.Limits{PerSecond: 50, Burst: 200, MaxInFlight: int(profile.Spec.Limits.OrDefault().Streams)}
	}
	if release, err = limiter.Acquire(ctx, caller.Spec.TenantID, limits); err != nil {
		return nil, refuse(http.StatusTooManyRequests, "this cluster asks too much of its nodes: %v", err)
	}
	return release, nil
}
