package dns

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// CoreDNS's identity in the tenant.
const (
	account = "nested-dns"
	role    = "nested:dns"
)

var (
	roles = engine.Resource[*rbacv1.ClusterRole]{
		GroupVersionResource: rbacv1.SchemeGroupVersion.WithResource("clusterroles"), Kind: "ClusterRole", OnlyManaged: true,
	}
	bindings = engine.Resource[*rbacv1.ClusterRoleBinding]{
		GroupVersionResource: rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), Kind: "ClusterRoleBinding", OnlyManaged: true,
	}
)

// grantAccess lets CoreDNS read what it answers from, and returns its ServiceAccount.
func grantAccess(ctx context.Context, s *engine.Session) (*corev1.ServiceAccount, error) {
	read := []string{"list", "watch"}
	_, err := reclaim(ctx, roles.In(s.Tenant), &rbacv1.ClusterRole{
		ObjectMeta: translate.ManagedMeta("", role),
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{corev1.GroupName}, Resources: []string{"namespaces", "services"}, Verbs: read},
			{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: read},
		},
	}, func(existing, want *rbacv1.ClusterRole) { existing.Rules, existing.AggregationRule = want.Rules, nil })
	if err != nil {
		return nil, err
	}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: roles.Kind, Name: role}
	binding, err := reclaim(ctx, bindings.In(s.Tenant), &rbacv1.ClusterRoleBinding{
		ObjectMeta: translate.ManagedMeta("", role),
		RoleRef:    ref,
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: account}},
	}, func(existing, want *rbacv1.ClusterRoleBinding) { existing.Subjects = want.Subjects })
	if err != nil {
		return nil, err
	}
	if binding.RoleRef != ref {
		return nil, errors.Join(bindings.In(s.Tenant).Delete(ctx, binding), fmt.Errorf("%w for a wrong binding to go", engine.ErrWait))
	}
	return resources.ServiceAccounts.In(s.Tenant).Put(ctx, &corev1.ServiceAccount{ObjectMeta: translate.ManagedMeta(metav1.NamespaceSystem, account)}, nil)
}

// reclaim is Put for an object that the cache knows only by the syncer's label, which the tenant may have removed.
func reclaim[T client.Object](ctx context.Context, store cache.Store[T], want T, fill func(existing, want T)) (T, error) {
	result, err := store.Put(ctx, want, fill)
	if !apierrors.IsAlreadyExists(err) {
		return result, err
	}
	hidden, exists, failure := store.Fetch(ctx, want.GetNamespace(), want.GetName())
	if !exists {
		return result, errors.Join(err, failure)
	}
	changed := hidden.DeepCopyObject().(T)
	translate.MergeMetadata(changed, want)
	fill(changed, want)
	return store.Patch(ctx, hidden, changed)
}
