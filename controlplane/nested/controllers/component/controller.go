// Package component reconciles the components of a control plane: etcd, the API server, the controller manager and the
// scheduler. Each kind has a controller of its own, which applies a StatefulSet and reports on its pods.
package component

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/predicates"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
)

// Reconciler applies the workload of one kind of component and reports on it.
type Reconciler struct {
	Workloads
	Kind   Kind
	Driver Driver
}

// Run is the state of one reconcile.
type Run struct {
	// Workload is what is wanted and, once applied, what the server has.
	workload.Workload
	Component v1alpha1.Component
	// saved is Component as the server has it.
	saved     v1alpha1.Component
	Cluster   *clusterv1.Cluster
	Namespace *corev1.Namespace

	// OtherBuild says that the StatefulSet is another build's, and stays as it is.
	OtherBuild bool
	// KeepPods says that the pods hold the only copy of the data, so that none is replaced for being broken.
	KeepPods bool
	// Explain, if set, knows better than the pods why the component is not ready.
	Explain func(health.Problem) health.Problem
	// ClaimProblem says that data is about to be lost, which matters more than any other problem.
	ClaimProblem health.Problem
	// Recheck is when to reconcile again, if no event comes first.
	Recheck time.Duration
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	byLabels := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		if obj.GetLabels()[keys.Component] != r.Kind.Name {
			return nil
		}
		return r.request(obj.GetNamespace(), obj.GetLabels()[clusterv1.ClusterNameLabel])
	})
	byCluster := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []ctrl.Request {
		return r.request(cluster.GetNamespace(), cluster.GetName())
	})
	b := ctrl.NewControllerManagedBy(mgr)
	r.Driver.Watch(b)
	return b.
		For(r.Kind.New()).
		Owns(&policyv1.PodDisruptionBudget{}).
		Owns(&appsv1.StatefulSet{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.Pod{}, byLabels).
		Watches(&corev1.PersistentVolumeClaim{}, byLabels).
		Watches(&clusterv1.Cluster{}, byCluster, builder.WithPredicates(predicates.ClusterPausedTransitions(mgr.GetScheme(), mgr.GetLogger()))).
		WithOptions(requeue.ControllerOptions(r.Concurrency)).
		Complete(r)
}

func (r *Reconciler) request(namespace, cluster string) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: names.Component(cluster, r.Kind.Name)}}}
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	component := r.Kind.New()
	if err := r.Driver.Fetch(ctx, req.NamespacedName, component); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !r.Scope.Has(component) || component.GetDeletionTimestamp() != nil {
		return ctrl.Result{}, nil
	}
	cluster := &clusterv1.Cluster{}
	key := client.ObjectKey{Namespace: req.Namespace, Name: component.CommonSpec().ClusterName}
	if err := r.Client.Get(ctx, key, cluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if isPaused, patched, err := r.EnsurePausedCondition(ctx, cluster, component); err != nil || isPaused || patched {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	run := &Run{Component: component, saved: component.DeepCopyObject().(v1alpha1.Component), Cluster: cluster, Namespace: &corev1.Namespace{}}
	if err := r.Live.Get(ctx, client.ObjectKey{Name: req.Namespace}, run.Namespace); err != nil {
		return ctrl.Result{}, err
	}
	run.Workload = r.Kind.Build(component, run.Namespace)
	applyErr := r.Driver.Sync(ctx, run)
	if requeue.IsStale(applyErr) {
		return requeue.After(0, applyErr)
	}
	observed, err := r.observe(ctx, component, run.StatefulSet)
	if err != nil {
		return ctrl.Result{}, err
	}
	problem := run.report(observed, applyErr)
	if applyErr == nil && problem.Fault() && !run.OtherBuild && !run.KeepPods {
		applyErr = r.replaceBroken(ctx, observed)
	}
	applyErr = errors.Join(applyErr, r.Driver.ReleasePods(ctx, run, observed))
	// Events and nodes are not watched, and the passing of time turns a slow start into a fault.
	switch {
	case problem.Fault(), problem.Reason == v1alpha1.StoppedReason && len(observed.Pods) > 0:
		run.Recheck = min(cmp.Or(run.Recheck, time.Hour), 30*time.Second)
	case problem.Reason != "" && problem.Reason != v1alpha1.StoppedReason:
		run.Recheck = min(cmp.Or(run.Recheck, time.Hour), 3*time.Second)
	}
	return requeue.After(run.Recheck, errors.Join(applyErr, r.SaveStatus(ctx, run)))
}
