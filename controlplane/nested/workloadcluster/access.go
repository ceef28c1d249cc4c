package workloadcluster

import (
	"context"
	"encoding/pem"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// BindAdmins gives the role cluster-admin to the group in the users' kubeconfig.
func BindAdmins(ctx context.Context, tenant client.Client) error {
	if err := tenant.Get(ctx, client.ObjectKey{Name: names.AdminGroup}, &rbacv1.ClusterRoleBinding{}); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreAlreadyExists(tenant.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: names.AdminGroup},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: names.AdminGroup}},
	}))
}

// ResetUntrustedAggregatorCAs calls ForgetAuthorities if aggregated servers trust a client CA that is not among these.
func ResetUntrustedAggregatorCAs(ctx context.Context, tenant client.Client, trusted []byte) error {
	published := &corev1.ConfigMap{}
	if err := tenant.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: aggregatorCAs}, published); err != nil {
		return client.IgnoreNotFound(err)
	}
	if blocks(trusted).IsSuperset(blocks([]byte(published.Data["client-ca-file"]))) {
		return nil
	}
	return ResetAggregatorCAs(ctx, tenant)
}

func blocks(text []byte) sets.Set[string] {
	all := sets.New[string]()
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		all.Insert(string(block.Bytes))
	}
	return all
}
