// Package node shows a tenant the nodes of its pool, and keeps what the tenant adds to them.
package node

import (
	"context"
	"iter"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	customised = "customised"
	byCluster  = "cluster"
)

// Nodes are the super cluster's nodes, and the tenant's views of them.
var Nodes = func() engine.Resource[*corev1.Node] {
	nodes := resources.Nodes
	nodes.Trim = func(below *corev1.Node) { trim(&below.Status) }
	nodes.Indexes = map[string]func(*corev1.Node) []string{
		byCluster: func(view *corev1.Node) []string { return []string{view.Labels[keys.Target]} },
		customised: func(view *corev1.Node) []string {
			if translate.IsManaged(view) && (len(ownLabels(view)) > 0 || len(OwnTaints(view)) > 0) {
				return []string{customised}
			}
			return nil
		},
	}
	return nodes
}()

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

// Controller returns the kind that syncs nodes.
func Controller(agent Agent) engine.Controller {
	return engine.Controller{
		Name: Nodes.Kind,
		Watches: []engine.Watch{
			Nodes.WatchTenant(Nodes.EnqueueSelf),
			Nodes.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Node]) {
				s.Enqueue(Nodes.Key("", s.NodeName(c.Last.Name)))
			}),
			resources.Pods.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
				if below, ok := Nodes.In(s.Super).Get("", c.Last.Spec.NodeName); ok && c.Gone && !s.InPool(below) {
					s.Enqueue(Nodes.Key("", s.NodeName(below.Name)))
				}
			}),
		},
		Reconcile: agent.reconcile,
	}
}

func (a Agent) reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	above := Nodes.In(s.Tenant)
	view, exists := above.Get("", key.Name)
	if exists && !translate.IsManaged(view) {
		return nil
	}
	if cluster := placement.OfNode(s, key.Name); cluster != s.TargetName {
		if !s.InTarget() && exists && s.Sessions().Lost(cluster) {
			return showLost(ctx, s, view)
		}
		return nil
	}
	// A node that has left the pool stays in view while it runs the tenant's pods, or pod GC would delete them.
	below, wanted := InSuper(s, key.Name)
	if wanted = wanted && (s.InPool(below) || resources.RunsOn(s, below.Name)); wanted && s.InTarget() {
		below = prefixed(s.Cluster(), below)
	}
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
		if view, err = above.Create(ctx, newView(s.Policy, below)); err != nil {
			return err
		}
	}
	if changed := withSpec(s.Policy, view, below); !translate.Same(changed, view) {
		if view, err = above.Patch(ctx, view, changed); err != nil {
			return err
		}
	}
	changed := a.withStatus(view, below)
	if translate.Same(changed, view) {
		return nil
	}
	source := translate.Hash(changed.Status)
	if _, err = above.MirrorStatus(ctx, changed, source); apierrors.IsInvalid(err) {
		changed.Status = essentials(changed.Status)
		_, err = above.MirrorStatus(ctx, changed, source)
	}
	return err
}
