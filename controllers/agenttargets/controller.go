// Package agenttargets copies the kubeconfig of each reachable Target to the one Secret that the vn-agent may read.
package agenttargets

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// Reconciler keeps the vn-agent's Secret up to date.
type Reconciler struct {
	Client client.Client
	// Namespace is the provider's namespace.
	Namespace string
}

// SetupWithManager adds the controller to a manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	enqueue := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		if obj.GetNamespace() != "" && obj.GetNamespace() != r.Namespace {
			return nil
		}
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: r.Namespace, Name: names.AgentTargets}}}
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("agenttargets").
		Watches(&v1alpha1.Target{}, enqueue).
		Watches(&corev1.Secret{}, enqueue).
		Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	kubeconfigs, err := r.kubeconfigs(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}}
	if len(kubeconfigs) == 0 {
		if err := r.Client.Get(ctx, req.NamespacedName, secret); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return ctrl.Result{}, client.IgnoreNotFound(r.Client.Delete(ctx, secret))
	}
	_, err = controllerutil.CreateOrUpdate(ctx, r.Client, secret, func() error {
		secret.Data = kubeconfigs
		return nil
	})
	return ctrl.Result{}, err
}

// kubeconfigs returns the Targets' kubeconfigs by name. It leaves out a Target that is not reachable, because every
// request to the vn-agent would wait for it.
func (r *Reconciler) kubeconfigs(ctx context.Context) (map[string][]byte, error) {
	var all v1alpha1.TargetList
	if err := r.Client.List(ctx, &all); err != nil {
		return nil, err
	}
	kubeconfigs := map[string][]byte{}
	for _, target := range all.Items {
		secret := &corev1.Secret{}
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: target.Spec.KubeconfigSecret}, secret)
		if err == nil && target.Status.Identity != "" && meta.IsStatusConditionTrue(target.Status.Conditions, v1alpha1.ReachableCondition) {
			kubeconfigs[target.Name] = secret.Data[targetcluster.SecretKey]
		}
	}
	return kubeconfigs, nil
}
