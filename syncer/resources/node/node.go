// Package node shows a tenant the nodes of its pool, and keeps what the tenant adds to them.
package node

import (
	"context"
	"iter"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	customised = "customised"
	byCluster  = "cluster"
)

// Nodes are the super cluster's nodes, and the tenant's views of them.
var Nodes = engine.Resource[*corev1.Node]{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("nodes"), Kind: "Node", Scope: engine.Shared,
	Trim: func(source *corev1.Node) { trim(&source.Status) },
	Indexes: map[string]func(*corev1.Node) []string{
		byCluster: func(view *corev1.Node) []string { return []string{view.Labels[keys.Target]} },
		customised: func(view *corev1.Node) []string {
			if translate.IsManaged(view) && (len(ownLabels(view)) > 0 || len(OwnTaints(view)) > 0) {
				return []string{customised}
			}
			return nil
		},
	},
}

// Views yields the tenant's views of a target's nodes, or with "" of the home cluster's.
func Views(s *engine.Session, target string) iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		for _, name := range Nodes.In(s.Tenant).Names(byCluster, target) {
			if view, ok := Nodes.In(s.Tenant).Get("", name.Name); ok && translate.IsManaged(view) && !yield(view) {
				return
			}
		}
	}
}

// Customised returns the tenant's views that have labels, taints or a cordon of the tenant's own.
func Customised(s *engine.Session) []*corev1.Node {
	return Nodes.In(s.Tenant).ByIndex(customised, customised)
}

// Agent is where a tenant's API server finds the kubelet API.
type Agent struct {
	Host string
	Port int32
}

// Controller returns the controller that syncs nodes as they are.
func Controller(agent Agent) engine.Controller {
	return AdaptingController(agent, func(_ *engine.Session, source *corev1.Node) *corev1.Node { return source })
}

// AdaptingController is like Controller, and shows the tenant each node as adapt returns it. Adapt must not change its argument.
func AdaptingController(agent Agent, adapt func(*engine.Session, *corev1.Node) *corev1.Node) engine.Controller {
	return engine.Controller{
		Name: Nodes.Kind,
		Watches: []engine.Watch{
			Nodes.WatchTenant(Nodes.EnqueueSelf),
			Nodes.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Node]) {
				s.Enqueue(Nodes.Key("", s.NodeName(c.Last.Name)))
			}),
			resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
				if source, ok := Nodes.In(s.Super).Get("", c.Last.Spec.NodeName); ok && c.Gone && !s.InPool(source) {
					s.Enqueue(Nodes.Key("", s.NodeName(source.Name)))
				}
			}),
		},
		Reconcile: viewSyncer{agent, adapt}.reconcile,
	}
}

type viewSyncer struct {
	agent Agent
	adapt func(*engine.Session, *corev1.Node) *corev1.Node
}

func (v viewSyncer) reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	views := Nodes.In(s.Tenant)
	view, exists := views.Get("", key.Name)
	if exists && !translate.IsManaged(view) {
		return nil
	}
	// A node that has left the pool stays in view while it runs the tenant's pods, or pod GC would delete them.
	source, wanted := InSuper(s, key.Name)
	wanted = wanted && (s.InPool(source) || resources.RunsOn(s, source.Name))
	if wanted {
		source = v.adapt(s, source)
	}
	var err error
	switch {
	case exists && (!wanted || !sameMachine(view, source)):
		if view.DeletionTimestamp != nil {
			return nil
		}
		return views.Delete(ctx, view)
	case !wanted:
		return nil
	case !exists:
		if view, err = views.Create(ctx, newView(s.Policy, source)); err != nil {
			return err
		}
	}
	if changed := withSpec(s.Policy, view, source); !translate.Same(changed, view) {
		if view, err = views.Patch(ctx, view, changed); err != nil {
			return err
		}
	}
	changed := v.agent.withStatus(view, source)
	if translate.Same(changed, view) {
		return nil
	}
	digest := translate.Hash(changed.Status)
	if _, err = views.MirrorStatus(ctx, changed, digest); apierrors.IsInvalid(err) {
		changed.Status = essentials(changed.Status)
		_, err = views.MirrorStatus(ctx, changed, digest)
	}
	return err
}
