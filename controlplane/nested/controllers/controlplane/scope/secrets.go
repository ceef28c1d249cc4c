package scope

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// ByControlPlane is the value of the annotations that spec.lifetime sets. The provider leaves one with
// any other value alone.
const ByControlPlane = "spec.lifetime"

// SecretKey returns the name of one of Cluster API's Secrets of the tenant.
func (s *Scope) SecretKey(purpose secret.Purpose) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Tenant.Namespace, Name: secret.Name(s.Tenant.Cluster, purpose)}
}

// NewSecret returns an empty Secret with the type and label by which Cluster API knows it.
func (s *Scope) NewSecret(name, component string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Tenant.Namespace, Name: name, Labels: s.Tenant.Labels(component)},
		Type:       clusterv1.ClusterSecretType,
	}
}

// OwnsSecret tells the provider's Secrets from those that users brought. A tool that re-creates one keeps its labels, and
// drops its owner or leaves it with another UID.
func (s *Scope) OwnsSecret(root *corev1.Secret) bool {
	if owner := metav1.GetControllerOf(root); owner != nil {
		return s.IsControlPlane(*owner)
	}
	return root.Labels[keys.ControlPlane] == names.Label(s.ControlPlane.Name) || root.Annotations[keys.RetainVolumes] == ByControlPlane
}

// IsControlPlane reports whether an owner reference names the control plane, whatever its UID.
func (s *Scope) IsControlPlane(ref metav1.OwnerReference) bool {
	return ref.Kind == v1alpha1.NestedControlPlaneKind && ref.Name == s.ControlPlane.Name
}

// Inherits reports whether a Secret was retained from an earlier control plane. The Secret stays retained until this
// control plane has served, as users often delete a failed attempt to undelete a tenant.
func (s *Scope) Inherits(root *corev1.Secret) bool {
	return !s.Initialized() && root.Annotations[keys.RetainVolumes] == ByControlPlane
}

// Unusable says which Secret an error is about. It returns nil for nil.
func (s *Scope) Unusable(purpose secret.Purpose, what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Secret %s has no usable %s: %w", s.SecretKey(purpose).Name, what, err)
}

// Revocation returns the time of the request to revoke, if that has come.
func (s *Scope) Revocation() time.Time {
	if asked := s.ControlPlane.Spec.Rotation.UserCredentialsAfter; !asked.After(s.Now) {
		return asked.Time
	}
	return time.Time{}
}

// Revoking reports whether a revocation is due and not yet in effect everywhere.
func (s *Scope) Revoking() bool {
	return s.Revocation().After(s.ControlPlane.Status.Rotation.UserCredentialsAfter.Time)
}

// ClientAuthorities returns the CAs whose client certificates are accepted.
func (s *Scope) ClientAuthorities() []byte {
	return slices.Concat(s.Roots.ClusterCA.Cert, []byte("\n"), s.UserCA.Cert)
}

// ExternalEtcdID names the tenant in an external etcd. The namespace is part of it, so a copy of the storage key gives no
// access from another namespace.
func (s *Scope) ExternalEtcdID(storage serverconfig.StorageKeys) string {
	return etcd.ExternalID(s.Tenant.Namespace, storage.ID())
}
