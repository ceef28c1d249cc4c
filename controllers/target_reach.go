package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// visit is what is kept of a Target between reconciles, to spare it requests.
type visit struct {
	*targetcluster.Connection
	// examined is the generation that was last found fit, and due is when it is examined again.
	examined int64
	due      time.Time
	// entitled is when the credentials were last found to have every right.
	entitled time.Time
	// balked is since when the cluster of a deleted Target has failed to list its pods or to be emptied.
	balked time.Time
}

// connect returns a connection made from the Target's Secret. A deleted one makes do with the last, as a Secret is often
// deleted along with it.
func (r *TargetReconciler) connect(ctx context.Context, target *v1alpha1.Target) (*visit, error) {
	secret, err := r.secretOf(ctx, target)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch v := r.visits[target.Name]; {
	case v != nil && (err == nil && v.Uses(secret.Data[targetcluster.SecretKey]) || err != nil && target.DeletionTimestamp != nil):
		return v, nil
	case err != nil:
		return nil, because(v1alpha1.InvalidKubeconfigReason, "spec.kubeconfigSecret: %v in the namespace %s", err, r.Namespace)
	}
	connection, err := targetcluster.Connect(secret.Data[targetcluster.SecretKey], nil)
	if err != nil {
		return nil, because(v1alpha1.InvalidKubeconfigReason, "The key %q of the Secret %s: %v", targetcluster.SecretKey, secret.Name, err)
	}
	r.visits[target.Name] = &visit{Connection: connection}
	return r.visits[target.Name], nil
}

// reach returns a connection that is known to lead to the Target's own cluster.
func (r *TargetReconciler) reach(ctx context.Context, target *v1alpha1.Target) (*visit, error) {
	v, err := r.connect(ctx, target)
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, targetPeriod)
	defer cancel()
	switch identity, err := v.Identity(asking); {
	case apierrors.IsUnauthorized(err):
		return nil, because(v1alpha1.UnauthorizedReason, "It does not accept the credentials in the Secret %s, which may have expired. "+
			"Run 'kubectl nested target add' again", target.Spec.KubeconfigSecret)
	case apierrors.IsForbidden(err):
		return nil, confined("get namespaces")
	case err != nil:
		v.due = time.Time{}
		return nil, err
	case target.Status.Identity != "" && identity != target.Status.Identity:
		return nil, because(v1alpha1.ReplacedReason, "The Secret %s leads to another cluster than it did. Mend it, or delete the Target "+
			"and add it again, which gives up the pods and volumes in the old cluster", target.Spec.KubeconfigSecret)
	}
	return v, nil
}

func (r *TargetReconciler) secretOf(ctx context.Context, target *v1alpha1.Target) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: target.Spec.KubeconfigSecret}, secret)
}
