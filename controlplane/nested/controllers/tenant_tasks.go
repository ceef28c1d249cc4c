package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workloadcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const refreshTimeout = time.Minute

// inTenant runs a background task against the tenant's API server.
func (r *controlPlaneReconciler) inTenant(s *scope, name, id string, work func(context.Context, client.Client) error) error {
	config := &rest.Config{
		Host: "https://" + s.internalAddress(), UserAgent: "nested-manager", Timeout: time.Minute, QPS: 100, Burst: 100,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.roots.cluster.Cert, CertData: s.admin.Cert, KeyData: s.admin.Key},
	}
	return r.controlPlaneTasks.Do(s.key(), name, id+s.certificateHashes[names.APIServer], func(ctx context.Context) error {
		tenant, err := r.Connect(config, client.Options{})
		if err != nil {
			return err
		}
		return work(ctx, tenant)
	})
}

func (s *scope) internalAddress() string { return net.JoinHostPort(s.internal.Spec.ClusterIP, "443") }

// refreshTenant renews what the tenant has stored of keys that are no longer its own, and reports whether that is over.
// It gives up in time: the tenant's admission could refuse it for ever, and must not keep an old key valid.
func (r *controlPlaneReconciler) refreshTenant(s *scope, id string) bool {
	tokenKey, cp := s.roots.tokens.Key, s.cp.DeepCopy()
	var deadline time.Time
	err := r.inTenant(s, "refresh", id, func(ctx context.Context, tenant client.Client) error {
		deadline = cmp.Or(deadline, time.Now().Add(refreshTimeout))
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		err := errors.Join(workloadcluster.ReissueTokens(ctx, tenant, tokenKey), workloadcluster.ResetAggregatorCAs(ctx, tenant))
		if err == nil || time.Now().Before(deadline) {
			return err
		}
		r.Events.Eventf(cp, nil, corev1.EventTypeWarning, "NotRefreshed", "Refresh",
			"The tenant did not let its token Secrets and the ConfigMap extension-apiserver-authentication be renewed: %.800s", err.Error())
		return nil
	})
	return err == nil
}

// encryptStored has what was stored in the clear written again, once every API server encrypts.
func (r *controlPlaneReconciler) encryptStored(_ context.Context, s *scope) error {
	status, wanted := &s.cp.Status.Encryption, serverconfig.Encrypted(s.cp.Spec.Encryption)
	status.Complete = slices.DeleteFunc(slices.Clone(status.Complete), func(resource string) bool { return !slices.Contains(wanted, resource) })
	left := slices.DeleteFunc(slices.Clone(wanted), func(resource string) bool { return slices.Contains(status.Complete, resource) })
	if len(left) == 0 || !status.Readable || !s.inEffect() {
		return nil
	}
	err := r.inTenant(s, "encrypt", fmt.Sprint(left, s.cp.Generation, s.cp.Status.Restore.AppliedID), func(ctx context.Context, tenant client.Client) error {
		return workloadcluster.Rewrite(ctx, tenant, left)
	})
	switch {
	case err == nil:
		status.Complete = wanted
	case !errors.Is(err, async.ErrPending):
		s.pending = health.Worse(s.pending, health.FromError(fmt.Errorf("spec.encryption: encrypting what is stored: %w", err)))
	}
	return nil
}

// requestTimeout bounds a request to one of a tenant's pods.
const requestTimeout = 10 * time.Second
