package pod

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networkpolicy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// refusalDelay is the wait before a retry, when a refusal's message differs from the previous one.
const refusalDelay = 10 * time.Second

// ErrPredecessor is the refusal of a pod whose name is still taken by the copy of an earlier pod.
var ErrPredecessor = policy.Refuse("an earlier pod of this name has yet to stop on its node")

type reconciler struct {
	helperImage string
	placer      Placer
}

// Controller returns the controller that syncs pods. The helper image is the syncer's own.
func Controller(helperImage string, placer Placer) engine.Controller {
	r := &reconciler{helperImage: helperImage, placer: placer}
	return engine.Controller{
		Name:      resources.Pods.Kind,
		Reconcile: r.reconcile,
		Stage:     r.stage,
		Reads: []engine.CacheRef{
			networkpolicy.Policies.TenantCache(), networkpolicy.Policies.SuperCache(), resources.ConfigMaps.SuperCache(),
			resources.Claims.SuperCache(), resources.PriorityClasses.SuperCache(), resources.Secrets.SuperCache(), resources.Services.SuperCache(),
		},
		Watches: []engine.Watch{
			resources.Pods.WatchTenant(r.originalChanged),
			resources.Pods.WatchSuper(copyChanged),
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

func (r *reconciler) originalChanged(s *engine.Session, c engine.Change[*corev1.Pod]) {
	key := resources.Pods.Key(c.Last.Namespace, c.Last.Name)
	owned := r.placer.Owns(s, c.Last)
	var refs []engine.Key
	if owned && !c.Gone && needsReferences(s, c.Now) {
		refs = podtranslate.References(c.Now)
	}
	s.References.Set(key, refs)
	if !owned && (c.Added || !r.placer.Owns(s, c.Old)) {
		// All that can be left to do here is to remove or adopt a copy.
		if _, exists := copyNamed(s, key); !exists {
			return
		}
	}
	if !c.Added && !c.Gone && rewordsRefusal(c.Old, c.Now) {
		s.EnqueueAfter(key, refusalDelay)
	} else {
		s.Enqueue(key)
	}
}

// copyChanged has a pod that is starting or stopping finished before the next ones are begun.
func copyChanged(s *engine.Session, c engine.Change[*corev1.Pod]) {
	if namespace, name, ok := s.Original(c.Last); ok {
		s.EnqueueFirst(resources.Pods.Key(namespace, name))
	}
}

// needsReferences reports whether the objects that a pod refers to are copied. A pod that already runs keeps them, even if
// the profile has since been tightened.
func needsReferences(s *engine.Session, original *corev1.Pod) bool {
	if s.Allowed() {
		return started(original) || podtranslate.Check(s.Settings, original) == nil
	}
	// The tenant can write a pod's status, so only a copy proves that the pod runs in a cluster that the profile forbids.
	copied, exists := copyNamed(s, resources.Pods.Key(original.Namespace, original.Name))
	return started(original) && exists && translate.IsCopy(copied, original)
}

// copyNamed returns the super cluster's pod with a key's name. It may be the copy of an earlier pod of that name.
func copyNamed(s *engine.Session, key engine.Key) (*corev1.Pod, bool) {
	return resources.Pods.In(s.Super).Get(s.Namespace(key.Namespace), key.Name)
}

func (r *reconciler) reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	original, wanted := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
	copied, exists := copyNamed(s, key)
	if exists {
		_, _, exists = s.Original(copied)
	}
	matches := wanted && exists && translate.IsCopy(copied, original)
	wanted = wanted && r.placer.Owns(s, original)
	if matches && !wanted {
		if adopted, err := r.placer.Adopt(ctx, s, original, copied); adopted || err != nil {
			return err
		}
	}
	switch {
	case matches && wanted:
		return r.sync(ctx, s, original, copied)
	case exists:
		// The copy's original was deleted by force, or belongs to another cluster. A new pod of the same name waits until
		// the containers have really stopped.
		if err := deleteCopy(ctx, s, copied, 1); err != nil || !wanted {
			return err
		}
		if original.DeletionTimestamp == nil {
			return showRefusal(ctx, s, original, ErrPredecessor)
		}
		return r.finalize(ctx, s, original)
	case !wanted:
		return nil
	case resumes(s, original, resources.Pods.LastCopy(s, original)):
	case original.DeletionTimestamp != nil || mayHaveRun(s, original, resources.Pods.LastCopy(s, original)):
		return r.finalize(ctx, s, original)
	}
	return r.create(ctx, s, original)
}

// stage counts a copy as in flight until the super cluster's scheduler has given it a node, or a reason why not.
func (r *reconciler) stage(s *engine.Session, key engine.Key) engine.Stage {
	if copied, exists := copyNamed(s, key); exists {
		if _, tried := podspec.Condition(copied, corev1.PodScheduled); !tried && copied.Spec.NodeName == "" && copied.DeletionTimestamp == nil {
			return engine.InFlight
		}
		return engine.Settled
	}
	original, ok := resources.Pods.In(s.Tenant).Get(key.Namespace, key.Name)
	if ok && original.DeletionTimestamp == nil && !started(original) && r.placer.Owns(s, original) {
		return engine.NotCreated
	}
	return engine.Settled
}
