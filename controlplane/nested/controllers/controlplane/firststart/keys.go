// Package firststart decides whether a tenant may start, and gives an undeleted tenant its keys back.
package firststart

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rootkeys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/lookup"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler holds back a first start.
type Reconciler struct {
	phase.Clients
	Keys rootkeys.Store
	// MaxDeletedTenants is the number of deleted tenants at which a namespace gets no new one.
	MaxDeletedTenants int
}

// RecoverKeys holds back a first start until it is known whether the tenant is being undeleted, and if so restores its
// keys. For a running tenant it restores a key Secret that was deleted.
func (r Reconciler) RecoverKeys(ctx context.Context, s *scope.Scope) error {
	if err := awaitTenantID(s); err != nil || s.NestedCluster == nil || !s.NestedCluster.HoldsID() {
		return err
	}
	stored := &corev1.Secret{}
	if err := r.Client.Get(ctx, retained.SavedKey(r.OwnNamespace, s.NestedCluster.Spec.TenantID), stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	saved, err := retained.ReadSaved(stored)
	if err != nil || saved.Namespace != s.ControlPlane.Namespace {
		return err
	}
	for _, root := range saved.Secrets {
		if s.Initialized() && replaceable(s, &root) {
			continue
		}
		if err := r.recoverKey(ctx, s, &root); err != nil {
			return err
		}
	}
	return nil
}

// replaceable reports whether a Secret may have been deleted on purpose, to make room for another: a CA that a user
// brought, or the user CA, whose deletion revokes its certificates.
func replaceable(s *scope.Scope, root *corev1.Secret) bool {
	brought := !metav1.HasLabel(root.ObjectMeta, keys.ControlPlane)
	return root.Name == s.SecretKey(names.UserAuthority).Name || (brought && root.Name != s.SecretKey(names.StorageKey).Name)
}

// recoverKey creates a Secret, unless one of its name exists.
func (r Reconciler) recoverKey(ctx context.Context, s *scope.Scope, root *corev1.Secret) error {
	if err := r.Get(ctx, client.ObjectKeyFromObject(root), &corev1.Secret{}); !apierrors.IsNotFound(err) {
		return err
	}
	// One that a user brought stays theirs.
	if metav1.HasLabel(root.ObjectMeta, keys.ControlPlane) {
		root.Labels = labels.Merge(root.Labels, s.Tenant.Labels(""))
		if err := r.Keys.Adopt(s, root); err != nil {
			return err
		}
	}
	return r.Client.Create(ctx, root, ssa.FieldManager)
}

// awaitTenantID waits for the NestedCluster. Once an id that it brings is accepted, etcd's kept claims are in place.
func awaitTenantID(s *scope.Scope) error {
	if s.Initialized() || !lookup.UsesNestedCluster(s.Cluster) {
		return nil
	}
	// A NestedCluster's status is not watched.
	poll, message := time.Second, ""
	switch {
	case s.NestedCluster == nil:
		poll, message = 5*time.Second, "Waiting for the NestedCluster "+s.Cluster.Spec.InfrastructureRef.Name
	case s.NestedCluster.Spec.TenantID == "", s.NestedCluster.HoldsID():
		return nil
	case s.NestedCluster.Status.TenantIDClaim.Phase == infrav1.TenantIDRefused:
		s.RecheckAfter(10 * time.Second)
		return health.Wait(infrav1.DuplicateTenantIDReason, "The NestedCluster's "+s.NestedCluster.Status.TenantIDClaim.Message)
	default:
		message = cmp.Or(s.NestedCluster.Status.TenantIDClaim.Message, "Waiting for the NestedCluster's spec.tenantID to be accepted")
	}
	s.RecheckAfter(poll)
	return health.Wait(v1alpha1.WaitingForComponentReason, message)
}
