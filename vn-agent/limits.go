package vnagent

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/turnstile"
)

// turnPatience is the longest that a request waits for its turn.
const turnPatience = 20 * time.Second

// reads bound a tenant's lists and scrapes, so that it never holds more than half of scrapesInAll.
var reads = turnstile.Limits{PerSecond: 50, Burst: 200, AtOnce: scrapesInAll / scrapesPerRequest / 2, Waiting: 200}

func isStream(r *http.Request) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return slices.Contains([]string{"containerLogs", "exec", "attach", "portForward"}, first)
}

// admit waits for a request's turn among its tenant's.
func (a *agent) admit(r *http.Request, caller *v1alpha1.NestedCluster) (leave func(), err error) {
	ctx, cancel := context.WithTimeout(r.Context(), turnPatience)
	defer cancel()
	set, limits := &a.asked, reads
	if isStream(r) {
		// A profile that is missing leaves the default, as logs are how one finds out what is wrong.
		var profile v1alpha1.TenantProfile
		if err := a.callers.clusters.Get(ctx, client.ObjectKey{Name: caller.Spec.Profile}, &profile, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		set, limits = &a.carried, turnstile.Limits{PerSecond: 50, Burst: 200, AtOnce: int(profile.Spec.Limits.OrDefault().Streams)}
	}
	if leave, err = set.Enter(ctx, caller.Spec.TenantID, limits); err != nil {
		return nil, refuse(http.StatusTooManyRequests, "this cluster asks too much of its nodes: %v", err)
	}
	return leave, nil
}
