package controllers

import (
	"context"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/owned"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func (r *controlPlaneReconciler) ensureCertificates(ctx context.Context, s *scope) error {
	err := r.issueCertificates(ctx, s)
	if !stale(err) {
		setHealth(s.cp, v1alpha1.CertificatesAvailableCondition, problemOf(err))
	}
	return err
}

func (r *controlPlaneReconciler) issueCertificates(ctx context.Context, s *scope) error {
	roots, err := r.ensureRoots(ctx, s)
	if err != nil {
		return err
	}
	s.ca = roots.cluster

	// It has a Secret of its own, from which its key is pinned for the vn-agent.
	kubelet, err := r.Secret(ctx, s.cp, s.secret(s.secretKey(names.KubeletClient).Name, ""), func(current owned.Data) (owned.Data, error) {
		leaf := pki.Leaf{Name: "kube-apiserver-kubelet-client", Groups: []string{user.SystemPrivilegedGroup}, Client: true}
		pair, err := s.ca.Ensure(pki.FromData(current), leaf, s.now)
		return pair.Data(), err
	})
	if err != nil {
		return err
	}

	bundles, err := s.bundles(roots, pki.FromData(kubelet))
	if err != nil {
		return err
	}
	s.certificateHashes = map[string]string{}
	for _, k := range s.wantedKinds() {
		data, err := r.Secret(ctx, s.cp, s.secret(s.tenant.CertificatesName(k.name), k.name), func(current owned.Data) (owned.Data, error) {
			return bundles[k.name].renew(current, s.now)
		})
		if err != nil {
			return err
		}
		if s.certificateHashes[k.name], err = owned.Hash(data); err != nil {
			return err
		}
	}
	return nil
}
