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
func Compliance() engine.Kind {
	began := time.Now()
	return engine.Kind{
		Name: complianceKind, Background: true, Reconcile: checkCompliance,
		Subject: func(key engine.Key) engine.Key { return resources.Pods.Key(key.Namespace, key.Name) },
		Watches: []engine.Watch{resources.Pods.Below(func(t *engine.Tenant, c engine.Change[*corev1.Pod]) {
			// A later pod was made under this profile. The minute is for the two clocks.
			older := c.Last.CreationTimestamp.Time.Before(began.Add(time.Minute))
			if namespace, name, ok := t.Original(c.Last); ok && older && (c.Added || c.Gone || podspec.Finished(c.Now)) {
				t.Enqueue(engine.Key{Kind: complianceKind, Namespace: namespace, Name: name})
			}
		})},
	}
}

func checkCompliance(ctx context.Context, t *engine.Tenant, key engine.Key) error {
	below, ok := resources.Pods.In(t.Below).Get(t.Namespace(key.Namespace), key.Name)
	original, present := resources.Pods.In(t.Above).Get(key.Namespace, key.Name)
	if !ok || !present || podspec.Finished(below) {
		t.SetBreach(key, nil)
		return nil
	}
	on, _ := node.Nodes.In(t.Below).Get("", below.Spec.NodeName)
	breach := t.Policy.CheckRunning(original, below, on)
	if !t.Allowed() {
		breach = t.Policy.Forbid("annotation "+keys.Placement, "the target "+strconv.Quote(t.Target.Name))
	}
	if t.SetBreach(key, breach); breach != nil {
		_ = resources.Pods.Report(ctx, t, original, policy.Refuse("the pod runs on, but would no longer be admitted: %v", breach))
	}
	return nil
}
