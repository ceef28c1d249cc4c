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

const complianceKind = "PodCompliance"

// Compliance returns the kind that finds, for one session, the running pods that its profile would now refuse. They are
// reported and left to run: to end them is the admin's choice.
func Compliance() engine.Controller {
	began := time.Now()
	// disallowed is set once the target's labels have taken it out of the profile. Only the handler touches it.
	disallowed := false
	return engine.Controller{
		Name: complianceKind, Background: true, Reconcile: checkCompliance,
		Subject: func(key engine.Key) engine.Key { return resources.Pods.Key(key.Namespace, key.Name) },
		Reads: []engine.CacheRef{
			resources.Pods.TenantCache(),
			node.Nodes.SuperCache(),
		},
		Watches: []engine.Watch{resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			// A later pod was made under this profile. The minute is for the two clocks.
			older := c.Last.CreationTimestamp.Time.Before(began.Add(time.Minute))
			disallowed = disallowed || !s.Allowed()
			if namespace, name, ok := s.Original(c.Last); ok && (older || disallowed) && (c.Added || c.Gone || podspec.Finished(c.Now)) {
				s.Enqueue(engine.Key{Controller: complianceKind, Namespace: namespace, Name: name})
			}
		})},
	}
}

func checkCompliance(ctx context.Context, s *engine.Session, key engine.Key) error {
	below, ok := resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	original, present := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
	if !ok || !present || podspec.Finished(below) {
		s.SetViolation(key, nil)
		return nil
	}
	on, _ := node.Nodes.In(s.Super).Get("", below.Spec.NodeName)
	breach := s.Policy.CheckRunning(original, below, on)
	if !s.Allowed() {
		breach = s.Policy.Forbid("annotation "+keys.Placement, "the target "+strconv.Quote(s.TargetName))
	}
	if s.SetViolation(key, breach); breach != nil {
		_ = resources.Pods.Report(ctx, s, original, policy.Refuse("the pod runs on, but would no longer be admitted: %v", breach))
	}
	return nil
}
