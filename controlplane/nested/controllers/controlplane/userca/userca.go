// Package userca maintains the CA that signs people's client certificates, and revokes them by replacing it.
package userca

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workloadcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler maintains the user CA and the administrators' access.
type Reconciler struct {
	phase.Clients
}

// What the Secret of the user CA holds beside the CA.
const (
	// TenantFile is the id of the storage key, so that a later tenant of the same name does not take up the CA.
	TenantFile = "tenant"
	// revokedFile is the last revocation that the CA follows. It is written with the CA, so none is done twice.
	revokedFile = "revoked"
)

const (
	reloadTask = "reload"
	accessTask = "access"
)

// AdminLeaf is the certificate in the kubeconfig for people.
var AdminLeaf = pki.Leaf{Name: "kubernetes-admin", Groups: []string{names.AdminGroup}, Client: true}

// Reconcile makes, renews, rotates and revokes the user CA. No backup holds it, so no restore undoes a revocation.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	revoked := s.Revocation()
	s.RecheckAt(s.ControlPlane.Spec.Rotation.UserCredentialsAfter.Time)
	// Whoever holds a certificate of the cluster CA can have more signed until that CA is gone. Recording a slightly earlier
	// time has the revocation repeated then.
	if s.ClusterCASignedUsers && !revoked.IsZero() {
		revoked = revoked.Add(-time.Nanosecond)
	}
	want := s.NewSecret(s.SecretKey(names.UserAuthority).Name, "")
	data, err := r.Secret(ctx, s.ControlPlane, want, func(current ssa.Data) (ssa.Data, error) {
		last, _ := time.Parse(time.RFC3339Nano, string(current[revokedFile]))
		_, damaged := pki.RenewAuthority(pki.FromData(current), s.Now)
		if damaged == nil && string(current[TenantFile]) == s.Roots.StorageKeys.ID() && !revoked.After(last) {
			return advanceUserAuthority(s, want.Name, maps.Clone(current))
		}
		pair, err := newUserAuthority(s)
		next := pair.Data()
		next[TenantFile], next[revokedFile] = []byte(s.Roots.StorageKeys.ID()), revoked.UTC().AppendFormat(nil, time.RFC3339Nano)
		return next, err
	})
	if err != nil {
		return err
	}
	s.UserCA.Authority, err = pki.LoadAuthority(pki.FromData(data), s.Now)
	return s.Unusable(names.UserAuthority, "tls.crt and tls.key", err)
}

func newUserAuthority(s *scope.Scope) (pki.Pair, error) {
	return pki.NewAuthority("users-"+strconv.FormatInt(s.Now.Unix(), 10), s.Now)
}

// advanceUserAuthority follows a rotation of the CAs.
func advanceUserAuthority(s *scope.Scope, name string, root pki.Root) (pki.Root, error) {
	if rotation := s.ControlPlane.Status.Rotation; slices.Contains(rotation.Secrets, name) {
		switch rotation.Phase {
		case v1alpha1.Trusting:
			return root.Trust(func() (pki.Pair, error) { return newUserAuthority(s) })
		case v1alpha1.Switching, v1alpha1.Overlapping:
			return root.Switch()
		}
	}
	root = root.DropOthers()
	renewed, err := pki.RenewAuthority(pki.FromData(root), s.Now)
	root[corev1.TLSCertKey] = renewed.Cert
	return root, err
}

// ContinueRevocation records a revocation once nothing accepts or signs with the old CA.
func (r Reconciler) ContinueRevocation(ctx context.Context, s *scope.Scope) error {
	if !s.Revoking() {
		return nil
	}
	waker := s.Waker == nil || !s.NeedsWaker() || s.WakerHash == s.CertificateHashes[names.Waker]
	signer := s.UserCA.Accepted && (s.Stopped() || s.IsCurrent(names.ControllerManager))
	if waker && signer && !s.ClusterCASignedUsers && s.ControlPlane.Status.Rotation.Phase != v1alpha1.Retiring {
		s.ControlPlane.Status.Rotation.UserCredentialsAfter = s.ControlPlane.Spec.Rotation.UserCredentialsAfter
		r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, "Revoked", "Revoke", "Users' earlier kubeconfigs and client certificates are refused")
		return nil
	}
	s.Pending = health.Worse(s.Pending, health.Problem{Reason: v1alpha1.StartingReason, Message: "Revoking users' credentials"})
	if s.ClusterCASignedUsers {
		// Only a tenant that runs can replace its cluster CA.
		return r.SetAnnotation(ctx, s, keys.Asleep, "")
	}
	return nil
}

// MaintainAccess binds the administrators' group, and has aggregated servers drop revoked CAs. The tenant may refuse
// either, and is no less ready for that: the syncer's authorizer stands in for the binding.
func (r Reconciler) MaintainAccess(ctx context.Context, s *scope.Scope) error {
	if !s.Serving() || s.Stopped() || !s.UserCA.Accepted {
		r.Tasks.Forget(s.Key(), accessTask)
		return nil
	}
	trusted := s.ClientAuthorities()
	err := r.InTenant(s, accessTask, mapping.Digest(string(trusted))+s.ControlPlane.Status.Restore.AppliedID, func(ctx context.Context, tenant client.Client) error {
		return errors.Join(workloadcluster.BindAdmins(ctx, tenant), workloadcluster.ResetUntrustedAggregatorCAs(ctx, tenant, trusted))
	})
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("The administrators' binding and the aggregated servers' CAs are not settled", "err", err)
	}
	return nil
}
