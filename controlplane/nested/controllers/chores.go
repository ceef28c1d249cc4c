package controllers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/chore"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/errand"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// inTenant runs an errand against the tenant's API server, and reports whether it is done.
func (r *controlPlaneReconciler) inTenant(s *scope, name, id string, work func(context.Context, client.Client) error) (bool, error) {
	config := &rest.Config{
		Host: "https://" + s.internalAddress(), UserAgent: "nested-manager", Timeout: time.Minute, QPS: 100, Burst: 100,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.roots.cluster.Cert, CertData: s.admin.Cert, KeyData: s.admin.Key},
	}
	err := r.planeErrands.Do(s.key(), name, id+s.certificateHashes[names.APIServer], func(ctx context.Context) error {
		tenant, err := r.Connect(config, client.Options{})
		if err != nil {
			return err
		}
		return work(ctx, tenant)
	})
	if err != nil && !errors.Is(err, errand.ErrPending) {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	return err == nil, nil
}

func (s *scope) internalAddress() string { return net.JoinHostPort(s.internal.Spec.ClusterIP, "443") }

// refreshTenant renews what the tenant has stored of keys that are no longer its own.
func (r *controlPlaneReconciler) refreshTenant(s *scope, id string) (bool, error) {
	tokenKey := s.roots.tokens.Key
	return r.inTenant(s, "renewing the tenant's tokens", id, func(ctx context.Context, tenant client.Client) error {
		return errors.Join(chore.ReissueTokens(ctx, tenant, tokenKey), chore.ForgetAuthorities(ctx, tenant))
	})
}

// encryptStored has what was stored in the clear written again, once every API server encrypts.
func (r *controlPlaneReconciler) encryptStored(_ context.Context, s *scope) error {
	status, wanted := &s.cp.Status.Encryption, serverconfig.Encrypted(s.cp.Spec.Encryption)
	status.Complete = slices.DeleteFunc(slices.Clone(status.Complete), func(resource string) bool { return !slices.Contains(wanted, resource) })
	left := slices.DeleteFunc(slices.Clone(wanted), func(resource string) bool { return slices.Contains(status.Complete, resource) })
	if len(left) == 0 || !status.Readable || !s.inEffect() {
		return nil
	}
	done, err := r.inTenant(s, "encrypting what is stored", fmt.Sprint(left, s.cp.Generation, s.cp.Status.Restore.AppliedID), func(ctx context.Context, tenant client.Client) error {
		return chore.Rewrite(ctx, tenant, left)
	})
	if done {
		status.Complete = wanted
	}
	return err
}
