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
	return engine.Controller{
		Name: complianceKind, Background: true, Reconcile: checkCompliance,
		Subject: func(key engine.Key) engine.Key { return resources.Pods.Key(key.Namespace, key.Name) },
		Watches: []engine.Watch{resources.Pods.WatchSuper(func(t *engine.Session, c engine.Change[*corev1.Pod]) {
			// A later pod was made under this profile. The minute is for the two clocks.
			older := c.Last.CreationTimestamp.Time.Before(began.Add(time.Minute))
			if namespace, name, ok := t.Original(c.Last); ok && older && (c.Added || c.Gone || podspec.Finished(c.Now)) {
				t.Enqueue(engine.Key{Controller: complianceKind, Namespace: namespace, Name: name})
			}
		})},
	}
}

func checkCompliance(ctx context.Context, t *engine.Session, key engine.Key) error {
	below, ok := resources.Pods.In(t.Super).Get(t.Namespace(key.Namespace), key.Name)
	original, present := resources.Pods.In(t.Tenant).Get(key.Namespace, key.Name)
	if !ok || !present || podspec.Finished(below) {
		t.SetBreach(key, nil)
		return nil
	}
	on, _ := node.Nodes.In(t.Super).Get("", below.Spec.NodeName)
	breach := t.Policy.CheckRunning(original, below, on)
	if !t.Allowed() {
		breach = t.Policy.Forbid("annotation "+keys.Placement, "the target "+strconv.Quote(t.Target.Name))
	}
	if t.SetBreach(key, breach); breach != nil {
		_ = resources.Pods.Report(ctx, t, original, policy.Refuse("the pod runs on, but would no longer be admitted: %v", breach))
	}
	return nil
}
