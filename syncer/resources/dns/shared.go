package dns

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// sharedPeriod is how soon a shared Service's new address is noticed. No cache holds the super cluster's own Services.
const sharedPeriod = 15 * time.Second

// sharedHosts returns a hosts file with the cluster IPs of the Services that the profile shares, under the tenant's
// domain. A Service of the tenant's own hides a shared one of its name.
func sharedHosts(ctx context.Context, s *engine.Session) (string, error) {
	if len(s.Policy.Services.Shared) > 0 {
		s.EnqueueAfter(Key, sharedPeriod)
	}
	var hosts strings.Builder
	for _, shared := range s.Policy.Services.Shared {
		if _, hidden := resources.Services.In(s.Tenant).Get(shared.Namespace, shared.Name); hidden {
			continue
		}
		service, exists, err := resources.Services.In(s.Super).Fetch(ctx, shared.Namespace, shared.Name)
		if err != nil {
			return "", err
		}
		if !exists || service.Spec.ClusterIP == "" || service.Spec.ClusterIP == corev1.ClusterIPNone {
			klog.FromContext(ctx).Info("A shared Service is missing or has no cluster IP, and does not resolve",
				"profile", s.Policy.Profile, "service", klog.KRef(shared.Namespace, shared.Name))
			continue
		}
		for _, address := range service.Spec.ClusterIPs {
			fmt.Fprintf(&hosts, "%s %s.%s.svc.%s\n", address, shared.Name, shared.Namespace, s.Domain)
		}
	}
	return hosts.String(), nil
}

func serviceChanged(s *engine.Session, c engine.Change[*corev1.Service]) {
	if slices.Contains(s.Policy.Services.Shared, infrav1.SharedService{Namespace: c.Last.Namespace, Name: c.Last.Name}) {
		s.Enqueue(Key)
	}
}
