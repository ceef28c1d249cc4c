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

// turnPatience is the longest that a request waits for its turn.
const turnPatience = 20 * time.Second

var (
	// scrapeLimits keep a tenant to half of scrapesInAll.
	scrapeLimits = ratelimit.Limits{PerSecond: 50, Burst: 200, MaxInFlight: scrapesInAll / scrapesPerRequest / 2, MaxWaiting: 200}
	// readLimits are apart from them, so that a silent node holds up no autoscaler.
	readLimits = ratelimit.Limits{PerSecond: 50, Burst: 200, MaxInFlight: 8, MaxWaiting: 200}
)

// admit waits for a request's turn among its tenant's.
func (a *agent) admit(r *http.Request, caller *v1alpha1.NestedCluster) (leave func(), err error) {
	ctx, cancel := context.WithTimeout(r.Context(), turnPatience)
	defer cancel()
	set, limits := &a.asked, readLimits
	switch first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); first {
	case "metrics", "stats":
		set, limits = &a.scraped, scrapeLimits
	case "containerLogs", "exec", "attach", "portForward":
		// A profile that is missing leaves the default, as logs are how one finds out what is wrong.
		var profile v1alpha1.TenantProfile
		if err := a.callers.clusters.Get(ctx, client.ObjectKey{Name: caller.Spec.Profile}, &profile, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		set, limits = &a.carried, ratelimit.Limits{PerSecond: 50, Burst: 200, MaxInFlight: int(profile.Spec.Limits.OrDefault().Streams)}
	}
	if leave, err = set.Acquire(ctx, caller.Spec.TenantID, limits); err != nil {
		return nil, refuse(http.StatusTooManyRequests, "this cluster asks too much of its nodes: %v", err)
	}
	return leave, nil
}
