package controllers

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// renew replaces a token that 'kubectl nested target add' has made. Whoever has made any other Secret renews it.
func (r *TargetReconciler) renew(ctx context.Context, target *v1alpha1.Target, v *visit) error {
	secret, err := r.secretOf(ctx, target)
	if err != nil || secret.Annotations[keys.RenewToken] != "true" || !v.Uses(secret.Data[targetcluster.SecretKey]) || !targetcluster.RenewalDue(v.Config.BearerToken, r.Clock.Now()) {
		return client.IgnoreNotFound(err)
	}
	if secret.Data[targetcluster.SecretKey], err = targetcluster.NewKubeconfig(ctx, v, v.Config); err != nil {
		return fmt.Errorf("renewing its token: %w", err)
	}
	return r.Client.Update(ctx, secret)
}

// setupAgentSecret keeps the one Secret that the vn-agent may read.
func (r *TargetReconciler) setupAgentSecret(mgr ctrl.Manager) error {
	key := client.ObjectKey{Namespace: r.Namespace, Name: names.AgentTargets}
	enqueue := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
		if obj.GetNamespace() != "" && obj.GetNamespace() != r.Namespace {
			return nil
		}
		return []ctrl.Request{{NamespacedName: key}}
	})
	return ctrl.NewControllerManagedBy(mgr).Named("agenttargets").Watches(&v1alpha1.Target{}, enqueue).Watches(&corev1.Secret{}, enqueue).
		Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, r.writeAgentSecret(ctx, key)
		}))
}

// writeAgentSecret leaves out a Target that does not answer, for which each request would wait.
func (r *TargetReconciler) writeAgentSecret(ctx context.Context, key client.ObjectKey) error {
	var all v1alpha1.TargetList
	if err := r.Client.List(ctx, &all); err != nil {
		return err
	}
	kubeconfigs := map[string][]byte{}
	for _, target := range all.Items {
		secret, err := r.secretOf(ctx, &target)
		if err == nil && target.Status.Identity != "" && meta.IsStatusConditionTrue(target.Status.Conditions, v1alpha1.ReachableCondition) {
			kubeconfigs[target.Name] = secret.Data[targetcluster.SecretKey]
		}
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if len(kubeconfigs) == 0 {
		if err := r.Client.Get(ctx, key, secret); err != nil {
			return client.IgnoreNotFound(err)
		}
		return client.IgnoreNotFound(r.Client.Delete(ctx, secret))
	}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, secret, func() error {
		secret.Data = kubeconfigs
		return nil
	})
	return err
}
