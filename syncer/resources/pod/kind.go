// Package pod runs a tenant's pods in the super cluster. What a copy looks like is decided in package podtranslate; this
// package decides when one is made, changed and deleted.
package pod

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/placement"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/dns"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// refusalPause is the wait after a refusal whose message is not the last one's.
const refusalPause = 10 * time.Second

var errPredecessor = policy.Refuse("an earlier pod of this name has yet to stop on its node")

type reconciler struct {
	helperImage string
	tombstones  tombstones
	spreader    *spreader
}

// Kind returns the kind that syncs pods. The helper image is the syncer's own.
func Kind(helperImage string) engine.Controller {
	r := &reconciler{helperImage: helperImage, tombstones: newTombstones(), spreader: newSpreader()}
	return engine.Controller{
		Name:      resources.Pods.Kind,
		Reconcile: r.reconcile,
		Stage:     stage,
		Reads: []engine.CacheRef{
			networkpolicy.Policies.TenantCache(), resources.StorageClasses.TenantCache(),
			dns.Deployments.SuperCache(), networkpolicy.Policies.SuperCache(), resources.Claims.SuperCache(),
			resources.PriorityClasses.SuperCache(), resources.RuntimeClasses.SuperCache(), resources.Secrets.SuperCache(),
			resources.Services.SuperCache(), resources.StorageClasses.SuperCache(),
		},
		Watches: []engine.Watch{
			resources.Pods.WatchTenant(originalChanged),
			resources.Pods.WatchSuper(r.copyChanged),
			peeraddresses.OnChange(func(s *engine.Session) {
				if s.InTarget() {
					resources.EnqueueUnstarted(s)
				}
			}),
			resources.Claims.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.PersistentVolumeClaim]) {
				for _, key := range s.References.Referrers(resources.Claims.Key(c.Last.Namespace, c.Last.Name)) {
					s.Enqueue(key)
				}
			}),
			resources.Services.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Service]) {
				if resources.Services.Key(c.Last.Namespace, c.Last.Name) == service.API {
					resources.EnqueueUnstarted(s)
				}
			}),
			engine.Namespaces.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Namespace]) {
				if !c.Added && !c.Gone && !maps.Equal(c.Old.Annotations, c.Now.Annotations) {
					resources.EnqueueUnstarted(s)
				}
			}),
			node.Nodes.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Node]) {
				if c.Added && c.Now.Name == names.CellNode {
					resources.EnqueueUnstarted(s)
				}
			}),
			node.Nodes.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Node]) {
				if c.Added || c.Gone || !maps.Equal(c.Old.Labels, c.Now.Labels) || !equality.Semantic.DeepEqual(c.Old.Spec, c.Now.Spec) {
					resources.EnqueueUnstarted(s)
				}
			}),
		},
	}
}

func originalChanged(s *engine.Session, c engine.Change[*corev1.Pod]) {
	key := resources.Pods.Key(c.Last.Namespace, c.Last.Name)
	held := placement.Holds(s, c.Last)
	if s.InTarget() && !held && (c.Added || c.Gone || !placement.Holds(s, c.Old)) {
		return
	}
	// A pod that already runs keeps what it reads, even if the profile has since been tightened.
	if c.Gone || !held || !placement.Admitted(s, c.Now) || !started(c.Now) && (!s.Allowed() || podtranslate.Check(s.Settings, c.Now) != nil) {
		s.References.Set(key, nil)
	} else {
		s.References.Set(key, podtranslate.References(c.Now))
	}
	if !c.Added && !c.Gone && rewordsRefusal(c.Old, c.Now) {
		s.EnqueueAfter(key, refusalPause)
	} else {
		s.Enqueue(key)
	}
}

func (r *reconciler) copyChanged(s *engine.Session, c engine.Change[*corev1.Pod]) {
	if c.Gone {
		r.tombstones.add(s, c.Old)
	}
	resources.Pods.EnqueueOriginal(s, c)
	if c.Gone && len(s.Clusters().Targets()) > 0 {
		// A successor may be waiting in another cluster.
		s.Sessions().Enqueue(resources.Pods.Key(c.Old.Annotations[keys.Namespace], c.Old.Name))
	}
}

func (r *reconciler) reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, wanted := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
	below, exists := resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
	if exists {
		_, _, exists = s.Original(below)
	}
	if wanted && !placement.Holds(s, original) {
		if wanted = false; !exists && !s.InTarget() {
			return showAway(ctx, s, original)
		}
		if exists && translate.IsCopy(below, original) {
			if reclaimed, err := reclaim(ctx, s, original, below); reclaimed {
				return err
			}
		}
	}
	switch {
	case exists && wanted && translate.IsCopy(below, original):
		return r.follow(ctx, s, original, below)
	case exists:
		// The original was deleted by force, or is another cluster's. A successor waits until the containers have really stopped.
		if err := deleteCopy(ctx, s, below, 1); err != nil || !wanted {
			return err
		}
		if original.DeletionTimestamp == nil {
			return showRefusal(ctx, s, original, errPredecessor)
		}
		return r.end(ctx, s, original)
	case !wanted:
		return nil
	case resumes(s, original, r.tombstones.lastCopy(s, original)):
	case original.DeletionTimestamp != nil || mayHaveRun(s, original, r.tombstones.lastCopy(s, original)):
		return r.end(ctx, s, original)
	}
	return r.create(ctx, s, original)
}

// stage has a copy keep its place until the super scheduler has given it a node, or a reason why not.
func stage(s *engine.Session, key engine.Key) engine.Stage {
	if below, exists := resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name); exists {
		if _, tried := podspec.Condition(below, corev1.PodScheduled); !tried && below.Spec.NodeName == "" && below.DeletionTimestamp == nil {
			return engine.InFlight
		}
	} else if original, ok := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name); ok && original.DeletionTimestamp == nil && !started(original) && placement.Holds(s, original) {
		return engine.NotCreated
	}
	return engine.Settled
}
