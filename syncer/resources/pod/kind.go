// Package pod runs a tenant's pods in the super cluster. What a copy looks like is decided in package podtranslate; this
// package decides when one is made, changed and deleted.
package pod

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/network"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
)

// Copies that have gone are remembered for a moment, as the last report of each holds its containers' exit codes.
const (
	graveCount = 1024
	graveLife  = time.Minute
)

// refusalPause is the wait after a refusal whose message is not the last one's.
const refusalPause = 10 * time.Second

var errPredecessor = policy.Refuse("an earlier pod of this name has yet to stop on its node")

type reconciler struct {
	helperImage string
	graves      *cache.LRUExpireCache
	spreader    *spreader
}

type grave struct{ tenant, target, uid string }

// Kind returns the kind that syncs pods. The helper image is the syncer's own.
func Kind(helperImage string) engine.Controller {
	r := &reconciler{helperImage: helperImage, graves: cache.NewLRUExpireCache(graveCount), spreader: newSpreader()}
	return engine.Controller{
		Name:      resources.Pods.Kind,
		Reconcile: r.reconcile,
		Stage:     stage,
		Watches: []engine.Watch{
			resources.Pods.WatchTenant(originalChanged),
			resources.Pods.WatchSuper(r.copyChanged),
			resources.PriorityClasses.WatchSuper(nil),
			resources.RuntimeClasses.WatchSuper(nil),
			network.OnChange(func(t *engine.Session) {
				if t.Target != nil {
					resources.EnqueueUnstarted(t)
				}
			}),
			resources.Claims.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.PersistentVolumeClaim]) {
				for _, key := range t.Referrers(resources.Claims.Key(c.Last.Namespace, c.Last.Name)) {
					t.Enqueue(key)
				}
			}),
			resources.Services.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.Service]) {
				if resources.Services.Key(c.Last.Namespace, c.Last.Name) == service.API {
					resources.EnqueueUnstarted(t)
				}
			}),
			engine.Namespaces.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.Namespace]) {
				if !c.Added && !c.Gone && !maps.Equal(c.Old.Annotations, c.Now.Annotations) {
					resources.EnqueueUnstarted(t)
				}
			}),
			node.Nodes.WatchSuper(func(t *engine.Session, c engine.Change[*corev1.Node]) {
				if c.Added && c.Now.Name == names.CellNode {
					resources.EnqueueUnstarted(t)
				}
			}),
			node.Nodes.WatchTenant(func(t *engine.Session, c engine.Change[*corev1.Node]) {
				if c.Added || c.Gone || !maps.Equal(c.Old.Labels, c.Now.Labels) || !equality.Semantic.DeepEqual(c.Old.Spec, c.Now.Spec) {
					resources.EnqueueUnstarted(t)
				}
			}),
		},
	}
}

func originalChanged(t *engine.Session, c engine.Change[*corev1.Pod]) {
	key := resources.Pods.Key(c.Last.Namespace, c.Last.Name)
	held := placement.Holds(t, c.Last)
	if t.Target != nil && !held && (c.Added || c.Gone || !placement.Holds(t, c.Old)) {
		return
	}
	// A pod that already runs keeps what it reads, even if the profile has since been tightened.
	if c.Gone || !held || !placement.Admitted(t, c.Now) || !started(c.Now) && (!t.Allowed() || podtranslate.Check(t.Settings, c.Now) != nil) {
		t.Refer(key, nil)
	} else {
		t.Refer(key, podtranslate.References(c.Now))
	}
	if !c.Added && !c.Gone && rewordsRefusal(c.Old, c.Now) {
		t.EnqueueAfter(key, refusalPause)
	} else {
		t.Enqueue(key)
	}
}

func (r *reconciler) copyChanged(t *engine.Session, c engine.Change[*corev1.Pod]) {
	if c.Gone {
		r.graves.Add(grave{t.ID, t.TargetName(), c.Old.Annotations[keys.UID]}, c.Old, graveLife)
	}
	resources.Pods.EnqueueOriginal(t, c)
	if c.Gone && len(t.Targets()) > 0 {
		// A successor may be waiting in another cluster.
		t.EnqueueEverywhere(resources.Pods.Key(c.Old.Annotations[keys.Namespace], c.Old.Name))
	}
}

func (r *reconciler) reconcile(ctx context.Context, t *engine.Session, key engine.Key) error {
	original, wanted := resources.Pods.In(t.Tenant).Get(key.Namespace, key.Name)
	below, exists := resources.Pods.In(t.Super).Get(t.Namespace(key.Namespace), key.Name)
	if exists {
		_, _, exists = t.Original(below)
	}
	if wanted && !placement.Holds(t, original) {
		if wanted = false; !exists && t.Target == nil {
			return showAway(ctx, t, original)
		}
		if exists && engine.IsCopy(below, original) {
			if reclaimed, err := reclaim(ctx, t, original, below); reclaimed {
				return err
			}
		}
	}
	switch {
	case exists && wanted && engine.IsCopy(below, original):
		return r.follow(ctx, t, original, below)
	case exists:
		// The original was deleted by force, or is another cluster's. A successor waits until the containers have really stopped.
		if err := deleteCopy(ctx, t, below, 1); err != nil || !wanted {
			return err
		}
		if original.DeletionTimestamp == nil {
			return showRefusal(ctx, t, original, errPredecessor)
		}
		return r.end(ctx, t, original)
	case !wanted:
		return nil
	case resumes(t, original, r.lastCopy(t, original)):
	case original.DeletionTimestamp != nil || mayHaveRun(t, original, r.lastCopy(t, original)):
		return r.end(ctx, t, original)
	}
	return r.create(ctx, t, original)
}

// stage has a copy keep its place until the super scheduler has given it a node, or a reason why not.
func stage(t *engine.Session, key engine.Key) engine.Stage {
	if below, exists := resources.Pods.In(t.Super).Get(t.Namespace(key.Namespace), key.Name); exists {
		if _, tried := podspec.Condition(below, corev1.PodScheduled); !tried && below.Spec.NodeName == "" && below.DeletionTimestamp == nil {
			return engine.InFlight
		}
	} else if original, ok := resources.Pods.In(t.Tenant).Get(key.Namespace, key.Name); ok && original.DeletionTimestamp == nil && !started(original) && placement.Holds(t, original) {
		return engine.NotCreated
	}
	return engine.Settled
}
