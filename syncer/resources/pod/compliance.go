package pod

import (
	"context"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
)

const complianceName = "PodCompliance"

// Compliance returns the controller that finds, for one session, the running pods that its profile would now refuse. They are
// reported and left running: whether to end them is the admin's choice.
func Compliance() engine.Controller {
	began := time.Now()
	// disallowed is set once the cluster's labels have taken it out of the profile. Only the handler touches it.
	disallowed := false
	return engine.Controller{
		Name: complianceName, Background: true, Reconcile: checkCompliance,
		Subject: func(key engine.Key) engine.Key { return resources.Pods.Key(key.Namespace, key.Name) },
		Reads: []engine.CacheRef{
			resources.Pods.TenantCache(),
			node.Nodes.SuperCache(),
		},
		Watches: []engine.Watch{resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			// A later pod was made under this profile. The minute allows for clock skew.
			older := c.Last.CreationTimestamp.Time.Before(began.Add(time.Minute))
			disallowed = disallowed || !s.Allowed()
			if namespace, name, ok := s.Original(c.Last); ok && (older || disallowed) && (c.Added || c.Gone || podspec.Finished(c.Now)) {
				s.Enqueue(engine.Key{Controller: complianceName, Namespace: namespace, Name: name})
			}
		})},
	}
}

func checkCompliance(ctx context.Context, s *engine.Session, key engine.Key) error {
	copied, ok := resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	original, present := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok || !present || podspec.Finished(copied) {
		s.SetViolation(key, nil)
		return nil
	}
	on, _ := node.Nodes.In(s.Super).Get("", copied.Spec.NodeName)
	violation := s.Policy.CheckRunning(original, copied, on)
	if !s.Allowed() {
		violation = s.Policy.Forbid("annotation "+keys.Placement, "the target "+strconv.Quote(s.TargetName))
	}
	s.SetViolation(key, violation)
	if violation != nil {
		_ = resources.Pods.Report(ctx, s, original, policy.Refuse("the pod runs on, but would no longer be admitted: %v", violation))
	}
	return nil
}
