package target

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// connection is a client of a target, with what is remembered between reconciles to save requests.
type connection struct {
	*targetcluster.Connection
	// inspectedGeneration is the Target's generation at the last inspection that passed.
	inspectedGeneration int64
	nextInspection      time.Time
	// permissionsCheckedAt is when the credentials were last found to have every permission.
	permissionsCheckedAt time.Time
	// cleanupFailingSince is when listing the pods or deleting the objects of a deleted Target began to fail.
	cleanupFailingSince time.Time
}

// cachedConnection returns a connection made from the Target's Secret. A deleted Target keeps its last connection,
// because its Secret is often deleted along with it.
func (r *Reconciler) cachedConnection(ctx context.Context, target *v1alpha1.Target) (*connection, error) {
	secret, err := r.kubeconfigSecret(ctx, target)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch conn := r.connections[target.Name]; {
	case conn != nil && (err == nil && conn.Uses(secret.Data[targetcluster.SecretKey]) || err != nil && target.DeletionTimestamp != nil):
		return conn, nil
	case err != nil:
		return nil, notReady(v1alpha1.InvalidKubeconfigReason, "spec.kubeconfigSecret: %v in the namespace %s", err, r.Namespace)
	}
	opened, err := targetcluster.Connect(secret.Data[targetcluster.SecretKey], nil)
	if err != nil {
		return nil, notReady(v1alpha1.InvalidKubeconfigReason, "The key %q of the Secret %s: %v", targetcluster.SecretKey, secret.Name, err)
	}
	if r.connections == nil {
		r.connections = map[string]*connection{}
	}
	r.connections[target.Name] = &connection{Connection: opened}
	return r.connections[target.Name], nil
}

// connect returns a connection that is known to lead to the Target's own cluster.
func (r *Reconciler) connect(ctx context.Context, target *v1alpha1.Target) (*connection, error) {
	conn, err := r.cachedConnection(ctx, target)
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, probePeriod)
	defer cancel()
	switch identity, err := conn.Identity(asking); {
	case apierrors.IsUnauthorized(err):
		return nil, notReady(v1alpha1.UnauthorizedReason, "It does not accept the credentials in the Secret %s, which may have expired. "+
			"Run 'kubectl nested target add' again", target.Spec.KubeconfigSecret)
	case apierrors.IsForbidden(err):
		return nil, missingPermission("get namespaces")
	case err != nil:
		conn.nextInspection = time.Time{}
		return nil, err
	case target.Status.Identity != "" && identity != target.Status.Identity:
		return nil, notReady(v1alpha1.ReplacedReason, "The Secret %s leads to another cluster than it did. Mend it, or delete the Target "+
			"and add it again, which gives up the pods and volumes in the old cluster", target.Spec.KubeconfigSecret)
	}
	return conn, nil
}

func (r *Reconciler) kubeconfigSecret(ctx context.Context, target *v1alpha1.Target) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: target.Spec.KubeconfigSecret}, secret)
}
