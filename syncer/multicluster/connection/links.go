// Package connection connects the engine to each Target.
package connection

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/transport"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/drain"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

const (
	probePeriod  = 3 * time.Second
	probeTimeout = 5 * time.Second
	// linkTimeout is how long a target may not answer before its link is dropped. The link's caches would be slow to notice
	// the target's return, so a new link lists again.
	linkTimeout = 15 * time.Second
	// sweepPeriod is how soon a cordoned node of a target is noticed.
	sweepPeriod = 30 * time.Second
	// workers is enough for each Target to have one, so that a silent one keeps no other waiting.
	workers = 128
)

// Links tells the engine of each Target, and gives it a link to those that answer.
type Links struct {
	// Cache has the Targets, and Live reads their Secrets in the provider's Namespace.
	Cache, Live client.Reader
	Namespace   string
	Engine      *engine.Engine
	Clock       clock.PassiveClock
	// Controllers returns those of a new session in a target, which live reads past the caches.
	Controllers func(live client.Reader) []engine.Controller
	// Gate, if set, wraps the requests to targets.
	Gate transport.WrapperFunc
	// Policy returns the policy of the tenant with an id, if its pods are to be touched.
	Policy func(ctx context.Context, id string) (policy.Policy, bool)

	mu     sync.Mutex
	loaded bool
	states map[string]*state
}

// state is what is remembered of one Target. Only that Target's reconcile touches it.
type state struct {
	// candidate is made from the Secret as it is now, and becomes the link once it is known to lead to the right cluster.
	candidate *targetcluster.Connection
	// link was made from connected.
	link      *engine.Link
	connected *targetcluster.Connection
	// answered is when a probe last succeeded, and served when the caches were full and current too.
	answered, served time.Time
	deadline         *drain.Deadline
	swept            time.Time
}

// SetupWithManager has the controller run while the manager leads.
func (l *Links) SetupWithManager(mgr ctrl.Manager) error {
	l.states = map[string]*state{}
	return ctrl.NewControllerManagedBy(mgr).Named("targets").For(&infrav1.Target{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).Complete(l)
}

// Load returns nil once the engine has heard of every Target that there was when the syncer began to lead.
func (l *Links) Load(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loaded {
		return nil
	}
	var all infrav1.TargetList
	if err := l.Cache.List(ctx, &all); err != nil {
		return err
	}
	for _, target := range all.Items {
		l.Engine.SetTarget(target.Name, describe(&target))
	}
	l.loaded = true
	return nil
}

// Reconcile implements reconcile.Reconciler.
func (l *Links) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if err := l.Load(ctx); err != nil {
		return ctrl.Result{}, err
	}
	target := &infrav1.Target{}
	if err := l.Cache.Get(ctx, request.NamespacedName, target); apierrors.IsNotFound(err) {
		l.mu.Lock()
		delete(l.states, request.Name)
		l.mu.Unlock()
		l.publish(request.Name, nil)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	s, now := l.state(target.Name), describe(target)
	if l.Engine.Clusters().Target(target.Name) == nil {
		l.publish(target.Name, describe(target))
	}
	// The sessions would go on showing what they last saw. The next link lists again, or else the target is lost.
	if s.link != nil && !s.link.Silent.Load() && s.link.Lag() >= min(linkTimeout, target.Spec.Grace()) {
		ctrl.LoggerFrom(ctx).Info("Connecting anew to a target that answers, but whose watches have broken")
		s.link = nil
	}
	err := l.probe(ctx, target, s)
	if err != nil && target.Status.Identity != "" {
		ctrl.LoggerFrom(ctx).V(2).Info("The target does not answer", "reason", err.Error())
	}
	silence := l.Clock.Since(s.answered)
	if s.link != nil {
		s.link.Silent.Store(err != nil)
		if err != nil && (silence >= linkTimeout || l.Clock.Since(s.served) >= target.Spec.Grace() && silence > probePeriod) {
			ctrl.LoggerFrom(ctx).Error(err, "Lost the link to a target")
			s.link, s.candidate = nil, nil
		}
	}
	// A new link has no caches until its sessions have started.
	if known := l.Engine.Clusters().Target(target.Name); err == nil && known.Link == s.link && !s.link.Syncing() {
		s.served = l.Clock.Now().Add(-s.link.Lag())
	}
	now.Link, now.Lost = s.link, l.Clock.Since(s.served) >= target.Spec.Grace()
	l.publish(target.Name, now)
	if err == nil && l.Clock.Since(s.swept) > sweepPeriod {
		s.swept = l.Clock.Now()
		sweep, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if err := s.deadline.Sweep(sweep); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot look for cordoned nodes")
		}
	}
	return ctrl.Result{RequeueAfter: probePeriod}, nil
}

func (l *Links) state(name string) *state {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.states[name] == nil {
		l.states[name] = &state{answered: l.Clock.Now(), served: l.Clock.Now()}
	}
	return l.states[name]
}

// publish tells the engine of a change to a target. Now is nil if the Target is gone.
func (l *Links) publish(name string, now *engine.Cluster) {
	if !l.Engine.Clusters().Target(name).Equal(now) {
		l.Engine.SetTarget(name, now)
	}
}

// describe returns what the engine is to know of a Target. It leaves out the messages
// of the manager's conditions, which are for the admin.
func describe(target *infrav1.Target) *engine.Cluster {
	known := &engine.Cluster{Name: target.Name, Labels: target.Labels, Routed: target.Spec.Routed, Draining: target.Draining()}
	// The syncer finds out for itself whether it answers.
	if ready := meta.FindStatusCondition(target.Status.Conditions, infrav1.ReadyCondition); ready == nil {
		known.NotReady = "is not ready"
	} else if ready.Status != metav1.ConditionTrue && ready.Reason != infrav1.UnreachableReason {
		known.NotReady = "is not ready: " + ready.Reason
	}
	if drained := meta.FindStatusCondition(target.Status.Conditions, infrav1.DrainedCondition); drained != nil && drained.Status == metav1.ConditionFalse {
		known.DrainingSince = drained.LastTransitionTime.Time
	}
	return known
}
