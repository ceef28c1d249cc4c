// Package rootkeys maintains the Secrets that everything else of a tenant's depends on: its CAs, its token key and its
// storage key.
package rootkeys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/rotation"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler creates, renews and loads the root keys.
type Reconciler struct {
	Store
	Rotation rotation.Reconciler
}

// AuthorityNames are the common names of a tenant's CAs.
var AuthorityNames = map[secret.Purpose]string{secret.ClusterCA: "kubernetes", secret.EtcdCA: "etcd-ca", secret.FrontProxyCA: "front-proxy-ca"}

// Reconcile creates missing root keys, brings them to the present step of a rotation, and adds them to the scope.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	serving := &corev1.Secret{}
	if err := r.Get(ctx, r.ServingAuthority(), serving); err != nil {
		return fmt.Errorf("reading the provider's serving CA: %w", err)
	}
	stored := map[secret.Purpose]*corev1.Secret{}
	for _, purpose := range workload.KeySecrets {
		var err error
		if stored[purpose], err = r.Ensure(ctx, s, purpose); err != nil {
			return err
		}
	}
	if err := r.Rotation.Begin(ctx, s, stored); err != nil {
		return err
	}
	for purpose, root := range stored {
		if err := r.Write(ctx, s, root, func() (ssa.Data, error) { return advanceRoot(s, purpose, root) }); err != nil {
			return err
		}
	}
	s.Roots = scope.Roots{
		ServingCA: pki.FromData(serving.Data).Cert, Bridge: stored[secret.ClusterCA].Data[pki.BridgeFile],
		TokenKey: pki.FromData(stored[secret.ServiceAccount].Data), StorageKeys: stored[names.StorageKey].Data,
	}
	const pair = "tls.crt and tls.key"
	var expiry metav1.Time
	load := func(purpose secret.Purpose, into **pki.Authority) (err error) {
		if *into, err = pki.LoadAuthority(pki.FromData(stored[purpose].Data), s.Now); err == nil && (expiry.IsZero() || (*into).NotAfter().Before(expiry.Time)) {
			expiry.Time = (*into).NotAfter()
		}
		return s.Unusable(purpose, pair, err)
	}
	err := errors.Join(
		load(secret.ClusterCA, &s.Roots.ClusterCA), load(secret.EtcdCA, &s.Roots.EtcdCA), load(secret.FrontProxyCA, &s.Roots.ProxyCA),
		s.Unusable(secret.ServiceAccount, pair, pki.CheckTokenKey(s.Roots.TokenKey)),
		s.Unusable(names.StorageKey, "keys", s.Roots.StorageKeys.Check()),
	)
	s.ControlPlane.Status.AuthorityExpiresAt = expiry
	return err
}

// advanceRoot returns what one of the provider's Secrets is to hold at the present step of a rotation, or after renewal.
func advanceRoot(s *scope.Scope, purpose secret.Purpose, stored *corev1.Secret) (ssa.Data, error) {
	root, rotation := pki.Root(stored.Data), s.ControlPlane.Status.Rotation
	if purpose == names.StorageKey || len(root[corev1.TLSCertKey]) == 0 {
		return root, nil
	}
	if rotation.Active() && rotation.Phase != v1alpha1.Retiring && slices.Contains(rotation.Secrets, stored.Name) {
		if rotation.Phase != v1alpha1.Trusting {
			return root.Switch()
		}
		// With its predecessor's name, the bridge between them would look self-signed.
		return root.Trust(func() (pki.Pair, error) { return generate(s, purpose, "-"+strconv.FormatInt(s.Now.Unix(), 10)) })
	}
	root = root.DropOthers()
	// A token key is no CA, and a damaged one is reported when it is loaded.
	if renewed, err := pki.RenewAuthority(pki.FromData(root), s.Now); err == nil {
		root[corev1.TLSCertKey] = renewed.Cert
	}
	return root, nil
}
