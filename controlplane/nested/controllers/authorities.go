package controllers

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/owned"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/pki"
)

// roots are what all of a tenant's certificates and tokens come from.
type roots struct {
	cluster, etcd, proxy *pki.Authority
	tokens               pki.Pair
	// serving is the certificate of the provider's serving CA.
	serving []byte
}

func (r *controlPlaneReconciler) ensureRoots(ctx context.Context, s *scope) (roots, error) {
	var all roots
	serving := &corev1.Secret{}
	err := r.Get(ctx, r.servingAuthority(), serving)
	if err != nil {
		return all, fmt.Errorf("reading the provider's serving CA: %w", err)
	}
	all.serving = pki.FromData(serving.Data).Cert
	if all.cluster, err = r.ensureAuthority(ctx, s, secret.ClusterCA, "kubernetes"); err != nil {
		return all, err
	}
	if all.etcd, err = r.ensureAuthority(ctx, s, secret.EtcdCA, "etcd-ca"); err != nil {
		return all, err
	}
	if all.proxy, err = r.ensureAuthority(ctx, s, secret.FrontProxyCA, "front-proxy-ca"); err != nil {
		return all, err
	}
	if all.tokens, err = r.ensureRoot(ctx, s, secret.ServiceAccount, pki.NewTokenKey); err != nil {
		return all, err
	}
	return all, s.unusable(secret.ServiceAccount, pki.CheckTokenKey(all.tokens))
}

func (r *controlPlaneReconciler) ensureAuthority(ctx context.Context, s *scope, purpose secret.Purpose, commonName string) (*pki.Authority, error) {
	pair, err := r.ensureRoot(ctx, s, purpose, func() (pki.Pair, error) { return pki.NewAuthority(commonName, s.now) })
	if err != nil {
		return nil, err
	}
	authority, err := pki.LoadAuthority(pair, s.now)
	return authority, s.unusable(purpose, err)
}

// ensureRoot reads a Secret that a user may have brought, and never changes it. It makes a missing one only before the
// first start: later, a new one would lock out everyone who holds a credential.
func (r *controlPlaneReconciler) ensureRoot(ctx context.Context, s *scope, purpose secret.Purpose, generate func() (pki.Pair, error)) (pki.Pair, error) {
	key, found := s.secretKey(purpose), &corev1.Secret{}
	if err := r.Get(ctx, key, found); !apierrors.IsNotFound(err) {
		return pki.FromData(found.Data), err
	}
	if s.initialized() {
		return pki.Pair{}, fmt.Errorf("the Secret %s is missing: restore it, or create a new one if all that it signed may become invalid", key.Name)
	}
	data, err := r.Secret(ctx, s.cp, s.secret(key.Name, ""), func(current owned.Data) (owned.Data, error) {
		if current != nil {
			return current, nil
		}
		pair, err := generate()
		return pair.Data(), err
	})
	return pki.FromData(data), err
}

func (s *scope) unusable(purpose secret.Purpose, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Secret %s has no usable tls.crt and tls.key: %w", s.secretKey(purpose).Name, err)
}

func (s *scope) secretKey(purpose secret.Purpose) client.ObjectKey {
	return client.ObjectKey{Namespace: s.tenant.Namespace, Name: secret.Name(s.tenant.Cluster, purpose)}
}

// secret returns an empty Secret with the type and label by which Cluster API knows it.
func (s *scope) secret(name, component string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.tenant.Namespace, Name: name, Labels: s.tenant.Labels(component)},
		Type:       clusterv1.ClusterSecretType,
	}
}
