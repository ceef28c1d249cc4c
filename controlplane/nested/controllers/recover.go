package controllers

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// recoverKeys holds back a first start until it is known whether the tenant is one that comes back, and gives that one its
// keys. Later it puts back a key Secret that is deleted.
func (r *controlPlaneReconciler) recoverKeys(ctx context.Context, s *scope) error {
	if err := s.awaitTenantID(); err != nil || s.nestedCluster == nil || !s.nestedCluster.HoldsID() {
		return err
	}
	stored := &corev1.Secret{}
	if err := r.Client.Get(ctx, retained.SavedKey(r.OwnNamespace, s.nestedCluster.Spec.TenantID), stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	saved, err := retained.ReadSaved(stored)
	if err != nil || saved.Namespace != s.cp.Namespace {
		return err
	}
	for _, root := range saved.Secrets {
		if s.initialized() && s.replaceable(&root) {
			continue
		}
		if err := r.recoverKey(ctx, s, &root); err != nil {
			return err
		}
	}
	return nil
}

// replaceable reports whether a Secret may have been deleted on purpose, to make room for another: a CA that a user
// brought, or the one whose certificates are revoked by that.
func (s *scope) replaceable(root *corev1.Secret) bool {
	brought := !metav1.HasLabel(root.ObjectMeta, keys.ControlPlane)
	return root.Name == s.secretKey(names.UserAuthority).Name || (brought && root.Name != s.secretKey(names.StorageKey).Name)
}

// recoverKey creates a Secret, unless one of its name exists.
func (r *controlPlaneReconciler) recoverKey(ctx context.Context, s *scope, root *corev1.Secret) error {
	if err := r.Get(ctx, client.ObjectKeyFromObject(root), &corev1.Secret{}); !apierrors.IsNotFound(err) {
		return err
	}
	// One that a user brought stays theirs.
	if metav1.HasLabel(root.ObjectMeta, keys.ControlPlane) {
		root.Labels = labels.Merge(root.Labels, s.tenant.Labels(""))
		if err := r.holdRoot(s, root); err != nil {
			return err
		}
	}
	return r.Client.Create(ctx, root, ssa.FieldManager)
}

// awaitTenantID waits for the NestedCluster. Once an id that it brings is accepted, etcd's kept claims are in place.
func (s *scope) awaitTenantID() error {
	if s.initialized() || !lookup.UsesNestedCluster(s.cluster) {
		return nil
	}
	// A NestedCluster's status is not watched.
	poll, message := time.Second, ""
	switch {
	case s.nestedCluster == nil:
		poll, message = 5*time.Second, "Waiting for the NestedCluster "+s.cluster.Spec.InfrastructureRef.Name
	case s.nestedCluster.Spec.TenantID == "", s.nestedCluster.HoldsID():
		return nil
	case s.nestedCluster.Status.TenantIDClaim.Phase == infrav1.TenantIDRefused:
		s.RecheckAfter(10 * time.Second)
		return health.Wait(infrav1.DuplicateTenantIDReason, "The NestedCluster's "+s.nestedCluster.Status.TenantIDClaim.Message)
	default:
		message = cmp.Or(s.nestedCluster.Status.TenantIDClaim.Message, "Waiting for the NestedCluster's spec.tenantID to be accepted")
	}
	s.RecheckAfter(poll)
	return health.Wait(v1alpha1.WaitingForComponentReason, message)
}
