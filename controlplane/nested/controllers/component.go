package controllers

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/paused"
	"sigs.k8s.io/cluster-api/util/predicates"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/owned"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// componentReconciler applies the workload of one kind of component and reports on it.
type componentReconciler struct {
	reconciler
	kind kind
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
	return ctrl.NewControllerManagedBy(mgr).
		For(r.kind.object()).
		Owns(&appsv1.StatefulSet{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.Pod{}, byLabels).
		Watches(&corev1.PersistentVolumeClaim{}, byLabels).
		Watches(&clusterv1.Cluster{}, byCluster, builder.WithPredicates(predicates.ClusterPausedTransitions(mgr.GetScheme(), mgr.GetLogger()))).
		WithOptions(r.controller()).
		Complete(r)
}

func (r *componentReconciler) request(namespace, cluster string) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: names.Component(cluster, r.kind.name)}}}
}

// Reconcile implements reconcile.Reconciler.
func (r *componentReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	component := r.kind.object()
	if err := r.Client.Get(ctx, req.NamespacedName, component); err != nil {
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
	before := component.DeepCopyObject().(client.Object)

	ns := &corev1.Namespace{}
	if err := r.Live.Get(ctx, client.ObjectKey{Name: req.Namespace}, ns); err != nil {
		return ctrl.Result{}, err
	}
	w := r.kind.build(component, ns)
	applyErr := r.apply(ctx, component, w)
	if stale(applyErr) {
		return result(0, applyErr)
	}
	scene, err := r.observe(ctx, component, w.StatefulSet)
	if err != nil {
		return ctrl.Result{}, err
	}
	problem := reportComponent(component, scene, applyErr)
	if applyErr == nil && problem.Fault() {
		applyErr = r.replaceBroken(ctx, scene)
	}
	// Events are not watched, and the passing of time turns a slow start into a fault.
	var recheck time.Duration
	switch {
	case problem.Fault():
		recheck = 30 * time.Second
	case problem.Reason != "":
		recheck = 3 * time.Second
	}
	return result(recheck, errors.Join(applyErr, r.patchStatus(ctx, before, component)))
}

// apply leaves w holding the server's objects, as far as it gets.
func (r *componentReconciler) apply(ctx context.Context, component v1alpha1.Component, w workload.Workload) error {
	template := &w.StatefulSet.Spec.Template
	hash, err := owned.Hash(template)
	if err != nil {
		return err
	}
	template.Annotations[keys.Hash] = hash
	for _, service := range w.Services {
		if err := r.Apply(ctx, component, service); err != nil {
			return err
		}
	}
	if err := r.checkClaims(ctx, w.StatefulSet); err != nil {
		return err
	}
	return r.Apply(ctx, component, w.StatefulSet)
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
				return &owned.TakenError{Kind: "PersistentVolumeClaim", Name: key.Name}
			}
		}
	}
	return nil
}
