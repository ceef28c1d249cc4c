package controllers

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/paused"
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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// componentReconciler applies the workload of one kind of component and reports on it.
type componentReconciler struct {
	reconciler
	kind kind
}

// componentRun is the state of one reconcile.
type componentRun struct {
	// Workload is what is wanted and, once applied, what the server has.
	workload.Workload
	// saved is component as the server has it.
	component, saved v1alpha1.Component
	cluster          *clusterv1.Cluster
	namespace        *corev1.Namespace

	// otherBuild says that the StatefulSet is another build's, and stays as it is.
	otherBuild bool
	// keepPods says that the pods hold the only copy of the data, so that none is replaced for being broken.
	keepPods bool
	// explain, if set, knows better than the pods why the component is not ready.
	explain func(health.Problem) health.Problem
	// claimProblem says that data is about to be lost, which matters more than any other problem.
	claimProblem health.Problem
	recheck      time.Duration
}

func (r *componentReconciler) setup(mgr ctrl.Manager) error {
	byLabels := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		if obj.GetLabels()[keys.Component] != r.kind.name {
			return nil
		}
		return r.request(obj.GetNamespace(), obj.GetLabels()[clusterv1.ClusterNameLabel])
	})
	byCluster := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []ctrl.Request {
		return r.request(cluster.GetNamespace(), cluster.GetName())
	})
	b := ctrl.NewControllerManagedBy(mgr)
	if r.kind.name == names.Etcd {
		b = b.Owns(&corev1.ConfigMap{}).Owns(&corev1.Pod{}).WatchesRawSource(r.etcdTasks)
	}
	return b.
		For(r.kind.object()).
		Owns(&policyv1.PodDisruptionBudget{}).
		Owns(&appsv1.StatefulSet{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.Pod{}, byLabels).
		Watches(&corev1.PersistentVolumeClaim{}, byLabels).
		Watches(&clusterv1.Cluster{}, byCluster, builder.WithPredicates(predicates.ClusterPausedTransitions(mgr.GetScheme(), mgr.GetLogger()))).
		WithOptions(requeue.ControllerOptions(r.Concurrency)).
		Complete(r)
}

func (r *componentReconciler) request(namespace, cluster string) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: names.Component(cluster, r.kind.name)}}}
}

// Reconcile implements reconcile.Reconciler.
func (r *componentReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	component := r.kind.object()
	from := client.Reader(r.Client)
	if r.kind.name == names.Etcd {
		from = r.Live // Its status records steps that must not be taken twice.
	}
	if err := from.Get(ctx, req.NamespacedName, component); err != nil {
		if apierrors.IsNotFound(err) && r.kind.name == names.Etcd {
			r.etcdTasks.Forget(req.NamespacedName)
		}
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
	if isPaused, patched, err := paused.EnsurePausedCondition(ctx, r.Client, cluster, component); err != nil || isPaused || patched {
		return ctrl.Result{}, err
	}
	run := &componentRun{component: component, saved: component.DeepCopyObject().(v1alpha1.Component), cluster: cluster, namespace: &corev1.Namespace{}}
	if err := r.Live.Get(ctx, client.ObjectKey{Name: req.Namespace}, run.namespace); err != nil {
		return ctrl.Result{}, err
	}
	run.Workload = r.kind.build(component, run.namespace)
	applyErr := r.run(ctx, run)
	if requeue.IsStale(applyErr) {
		return requeue.After(0, applyErr)
	}
	observed, err := r.observe(ctx, component, run.StatefulSet)
	if err != nil {
		return ctrl.Result{}, err
	}
	problem := run.report(observed, applyErr)
	if applyErr == nil && problem.Fault() && !run.otherBuild && !run.keepPods {
		applyErr = r.replaceBroken(ctx, observed)
	}
	// An etcd member that still ran beside its successor would share its identity and its volume.
	if r.kind.name != names.Etcd {
		for i := range observed.Pods {
			if pod := &observed.Pods[i]; metav1.IsControlledBy(pod, observed.Set) {
				applyErr = errors.Join(applyErr, r.removeFromDeadNode(ctx, component, pod, component.CommonSpec().Placement.Tolerations))
			}
		}
	}
	// Events and nodes are not watched, and the passing of time turns a slow start into a fault.
	switch {
	case problem.Fault(), problem.Reason == v1alpha1.StoppedReason && len(observed.Pods) > 0:
		run.recheck = min(cmp.Or(run.recheck, time.Hour), 30*time.Second)
	case problem.Reason != "" && problem.Reason != v1alpha1.StoppedReason:
		run.recheck = min(cmp.Or(run.recheck, time.Hour), 3*time.Second)
	}
	return requeue.After(run.recheck, errors.Join(applyErr, r.save(ctx, run)))
}

func (r *componentReconciler) run(ctx context.Context, run *componentRun) error {
	if etcd, ok := run.component.(*v1alpha1.NestedEtcd); ok {
		return r.runEtcd(ctx, run, etcd)
	}
	replicas := *run.StatefulSet.Spec.Replicas
	if err := r.chooseTemplate(ctx, run); err != nil || run.otherBuild {
		return errors.Join(err, r.scaleFromZero(ctx, run, replicas))
	}
	if run.component.CommonSpec().Stopped {
		run.StatefulSet.Spec.Replicas = new(int32(0))
	}
	return r.apply(ctx, run)
}

// chooseTemplate patches the wanted pod template, or takes the server's where that has to stay.
func (r *componentReconciler) chooseTemplate(ctx context.Context, run *componentRun) (err error) {
	spec := run.component.CommonSpec()
	// The control plane has yet to get its turn with this provider.
	if spec.ProviderBuild != r.Build {
		if run.otherBuild, err = r.keepTemplate(ctx, run.component, run.StatefulSet); run.otherBuild || err != nil {
			return err
		}
	}
	if err = run.Patch(spec.Patch); err != nil {
		_, _ = r.keepTemplate(ctx, run.component, run.StatefulSet) // The status then tells of the pods that there are.
	}
	return err
}

func (r *componentReconciler) save(ctx context.Context, run *componentRun) error {
	// The reply would replace what the caller has pointers into.
	sent := run.component.DeepCopyObject().(v1alpha1.Component)
	if err := r.patchStatus(ctx, run.saved, sent); err != nil {
		return err
	}
	run.component.SetResourceVersion(sent.GetResourceVersion())
	run.saved = sent
	return nil
}

func (r *componentReconciler) apply(ctx context.Context, run *componentRun) error {
	set := run.StatefulSet
	hash, err := ssa.Hash(set.Spec.Template)
	if err != nil {
		return err
	}
	set.Spec.Template.Annotations[keys.Hash] = hash
	for _, service := range run.Services {
		if err := r.Apply(ctx, run.component, service); err != nil {
			return err
		}
	}
	if err := r.checkClaims(ctx, set); err != nil {
		return err
	}
	if err := r.Apply(ctx, run.component, set); err != nil {
		return err
	}
	// A budget for one pod could only block drains, or allow everything.
	if *set.Spec.Replicas > 1 {
		return r.Apply(ctx, run.component, workload.Budget(set))
	}
	return r.Remove(ctx, run.component, workload.Budget(set))
}

// keepTemplate replaces set with the server's, and reports whether there is one.
func (r *componentReconciler) keepTemplate(ctx context.Context, owner metav1.Object, set *appsv1.StatefulSet) (bool, error) {
	live, err := r.Find(ctx, owner, set)
	if live != nil {
		*set = *live.(*appsv1.StatefulSet)
	}
	return live != nil, err
}

// checkClaims refuses a claim that is someone else's, which a StatefulSet would mount for its name alone.
func (r *componentReconciler) checkClaims(ctx context.Context, set *appsv1.StatefulSet) error {
	for _, template := range set.Spec.VolumeClaimTemplates {
		for ordinal := range *set.Spec.Replicas {
			claim := &corev1.PersistentVolumeClaim{}
			key := client.ObjectKey{Namespace: set.Namespace, Name: workload.ClaimName(template, workload.PodName(set.Name, ordinal))}
			err := r.Get(ctx, key, claim)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			if err == nil && !labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(claim.Labels)) {
				return &ssa.TakenError{Kind: "PersistentVolumeClaim", Name: key.Name}
			}
		}
	}
	return nil
}
