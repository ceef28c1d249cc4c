package phase

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workloadcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// RequestTimeout bounds a request to one of a tenant's pods.
const RequestTimeout = 10 * time.Second

const refreshTimeout = time.Minute

// InTenant runs a background task against the tenant's API server.
func (r Clients) InTenant(s *scope.Scope, name, id string, work func(context.Context, client.Client) error) error {
	config := &rest.Config{
		Host: "https://" + s.InternalAddress(), UserAgent: "nested-manager", Timeout: time.Minute, QPS: 100, Burst: 100,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.Roots.ClusterCA.Cert, CertData: s.Admin.Cert, KeyData: s.Admin.Key},
	}
	return r.Tasks.Do(s.Key(), name, id+s.CertificateHashes[names.APIServer], func(ctx context.Context) error {
		tenant, err := r.Connect(config, client.Options{})
		if err != nil {
			return err
		}
		return work(ctx, tenant)
	})
}

// RefreshTenant renews the tokens and CA bundles that the tenant stores from replaced keys, and reports whether that is over.
// It gives up in time: the tenant's admission could refuse it for ever, and must not keep an old key valid.
func (r Clients) RefreshTenant(s *scope.Scope, id string) bool {
	tokenKey, cp := s.Roots.TokenKey.Key, s.ControlPlane.DeepCopy()
	var deadline time.Time
	err := r.InTenant(s, "refresh", id, func(ctx context.Context, tenant client.Client) error {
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
