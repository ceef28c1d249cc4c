// Package node shows a tenant the nodes of its pool, and keeps what the tenant adds to them.
package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

const customised = "customised"

// Nodes are the super cluster's nodes, and the tenant's views of them.
var Nodes = engine.Resource[*corev1.Node]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("nodes"), Kind: "Node",
	Scope: engine.Shared, Trim: func(below *corev1.Node) { trim(&below.Status) },
	Indexes: map[string]func(*corev1.Node) []string{
		customised: func(view *corev1.Node) []string {
			if engine.IsManaged(view) && (len(ownLabels(view)) > 0 || len(OwnTaints(view)) > 0) {
				return []string{customised}
			}
			return nil
		},
	},
}

// Customised returns the tenant's views that have labels, taints or a cordon of the tenant's own.
func Customised(t *engine.Tenant) []*corev1.Node {
	return Nodes.In(t.Above).ByIndex(customised, customised)
}

// Agent is where a tenant's API server finds the kubelet API.
type Agent struct {
	Host string
	Port int32
}

// Kind returns the kind that syncs nodes.
func Kind(agent Agent) engine.Kind {
	return engine.Kind{
		Name: Nodes.Kind,
		Watches: []engine.Watch{
			Nodes.Above(Nodes.EnqueueSelf),
			Nodes.Below(Nodes.EnqueueSelf),
			resources.Pods.Below(func(t *engine.Tenant, c engine.Change[*corev1.Pod]) {
				if below, ok := Nodes.In(t.Below).Get("", c.Last.Spec.NodeName); ok && c.Gone && !t.Policy.InPool(below) {
					t.Enqueue(Nodes.Key("", below.Name))
				}
			}),
		},
		Reconcile: agent.reconcile,
	}
}

func (a Agent) reconcile(ctx context.Context, t *engine.Tenant, key engine.Key) error {
	above := Nodes.In(t.Above)
	view, exists := above.Get("", key.Name)
	if exists && !engine.IsManaged(view) {
		return nil
	}
	// A node that has left the pool stays in view while it runs the tenant's pods, or pod GC would delete them.
	below, wanted := Nodes.In(t.Below).Get("", key.Name)
	wanted = wanted && (t.Policy.InPool(below) || resources.RunsOn(t, key.Name))
	var err error
	switch {
	case exists && (!wanted || !sameMachine(view, below)):
		if view.DeletionTimestamp != nil {
			return nil
		}
		return above.Delete(ctx, view)
	case !wanted:
		return nil
	case !exists:
		if view, err = above.Create(ctx, newView(t.Policy, below)); err != nil {
			return err
		}
	}
	if changed := withSpec(t.Policy, view, below); !engine.Same(changed, view) {
		if view, err = above.Patch(ctx, view, changed); err != nil {
			return err
		}
	}
	changed := a.withStatus(view, below)
	if engine.Same(changed, view) {
		return nil
	}
	source := engine.Hash(changed.Status)
	if _, err = above.MirrorStatus(ctx, changed, source); apierrors.IsInvalid(err) {
		changed.Status = essentials(changed.Status)
		_, err = above.MirrorStatus(ctx, changed, source)
	}
	return err
}
