package controllers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workloadcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// What the Secret of the user CA holds beside the CA.
const (
	// tenantFile is the id of the storage key, so that a later tenant of the same name does not take up the CA.
	tenantFile = "tenant"
	// revokedFile is the last revocation that the CA follows. It is written with the CA, so none is done twice.
	revokedFile = "revoked"
)

const (
	reloadTask = "reload"
	accessTask = "access"
)

// adminLeaf is the certificate in the kubeconfig for people.
var adminLeaf = pki.Leaf{Name: "kubernetes-admin", Groups: []string{names.AdminGroup}, Client: true}

// userAuthority is the CA of all client certificates that people hold. Replacing it revokes them, and nothing else.
type userAuthority struct {
	*pki.Authority
	// accepted says that every API server has read it, and so has dropped the one that was revoked.
	accepted bool
}

// ensureUserAuthority makes, renews, rotates and revokes the user CA. No backup holds it, so no restore undoes a revocation.
func (r *controlPlaneReconciler) ensureUserAuthority(ctx context.Context, s *scope) error {
	revoked := s.revocation()
	s.RecheckAt(s.cp.Spec.Rotation.UserCredentialsAfter.Time)
	// Whoever holds a certificate of the cluster CA can have more signed until that is gone, so it is done again then.
	if s.sharedCA && !revoked.IsZero() {
		revoked = revoked.Add(-time.Nanosecond)
	}
	want := s.secret(s.secretKey(names.UserAuthority).Name, "")
	data, err := r.Secret(ctx, s.cp, want, func(current ssa.Data) (ssa.Data, error) {
		last, _ := time.Parse(time.RFC3339Nano, string(current[revokedFile]))
		_, damaged := pki.RenewAuthority(pki.FromData(current), s.Now)
		if damaged == nil && string(current[tenantFile]) == s.roots.storage.ID() && !revoked.After(last) {
			return s.advanceUserAuthority(want.Name, maps.Clone(current))
		}
		pair, err := s.newUserAuthority()
		next := pair.Data()
		next[tenantFile], next[revokedFile] = []byte(s.roots.storage.ID()), revoked.UTC().AppendFormat(nil, time.RFC3339Nano)
		return next, err
	})
	if err != nil {
		return err
	}
	s.userCA.Authority, err = pki.LoadAuthority(pki.FromData(data), s.Now)
	return s.unusable(names.UserAuthority, "tls.crt and tls.key", err)
}

func (s *scope) newUserAuthority() (pki.Pair, error) {
	return pki.NewAuthority("users-"+strconv.FormatInt(s.Now.Unix(), 10), s.Now)
}

// advanceUserAuthority follows a rotation of the CAs.
func (s *scope) advanceUserAuthority(name string, root pki.Root) (pki.Root, error) {
	if rotation := s.cp.Status.Rotation; slices.Contains(rotation.Secrets, name) {
		switch rotation.Phase {
		case v1alpha1.Trusting:
			return root.Trust(s.newUserAuthority)
		case v1alpha1.Switching, v1alpha1.Overlapping:
			return root.Switch()
		}
	}
	root = root.DropOthers()
	renewed, err := pki.RenewAuthority(pki.FromData(root), s.Now)
	root[corev1.TLSCertKey] = renewed.Cert
	return root, err
}

// revocation returns the time of the request to revoke, if that has come.
func (s *scope) revocation() time.Time {
	if asked := s.cp.Spec.Rotation.UserCredentialsAfter; !asked.After(s.Now) {
		return asked.Time
	}
	return time.Time{}
}

// revoking reports whether a revocation is due and not yet in effect everywhere.
func (s *scope) revoking() bool {
	return s.revocation().After(s.cp.Status.Rotation.UserCredentialsAfter.Time)
}

// clientAuthorities returns the CAs whose client certificates are accepted.
func (s *scope) clientAuthorities() []byte {
	return slices.Concat(s.roots.cluster.Cert, []byte("\n"), s.userCA.Cert)
}

// awaitUserAuthority finds out whether the API servers have read a new user CA. The controller manager must not sign
// with it before: the holder of a revoked certificate could still ask for a new one.
func (r *controlPlaneReconciler) awaitUserAuthority(ctx context.Context, s *scope) error {
	signer, err := r.mountedFile(ctx, s, names.ControllerManager, workload.CertFile(workload.UserSigner))
	if err != nil {
		return err
	}
	if s.userCA.accepted = signer == nil || bytes.Equal(signer, s.userCA.SigningCert()); s.userCA.accepted {
		r.controlPlaneTasks.Forget(s.key(), reloadTask)
		return nil
	}
	waiting := health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for the API server to read the new CA of users' certificates"}
	trusted, err := r.mountedFile(ctx, s, names.APIServer, workload.ClientCAFile)
	if err != nil {
		return err
	}
	if bytes.Equal(trusted, s.clientAuthorities()) {
		if err = r.tryUserAuthority(ctx, s); err == nil {
			s.userCA.accepted = true
			return nil
		}
		waiting.Message = health.Clip(waiting.Message + ": " + err.Error())
	}
	s.pending = health.Worse(s.pending, waiting)
	return nil
}

// mountedFile returns a file of a component's Secret, or nil.
func (r *controlPlaneReconciler) mountedFile(ctx context.Context, s *scope, component, file string) ([]byte, error) {
	live := &corev1.Secret{}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.tenant.Namespace, Name: s.tenant.CertificatesName(component)}, live)
	return live.Data[file], client.IgnoreNotFound(err)
}

// tryUserAuthority presents a certificate of the user CA to each API server that is ready.
func (r *controlPlaneReconciler) tryUserAuthority(ctx context.Context, s *scope) error {
	pods, addresses := &corev1.PodList{}, sets.New[string]()
	if err := r.Client.List(ctx, pods, client.InNamespace(s.tenant.Namespace), client.MatchingLabels(s.tenant.Selector(names.APIServer))); err != nil {
		return err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; podspec.Ready(pod) {
			addresses.Insert(net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(workload.APIServerPort)))
		}
	}
	servers, ca, serverCA, now := sets.List(addresses), s.userCA.Authority, s.roots.cluster.Cert, s.Now
	return r.controlPlaneTasks.Do(s.key(), reloadTask, fmt.Sprint(servers, mapping.Digest(string(s.clientAuthorities()))), func(ctx context.Context) error {
		pair, err := ca.Ensure(pki.Pair{}, adminLeaf, now)
		if err != nil {
			return err
		}
		for _, server := range servers {
			tenant, err := r.Connect(&rest.Config{
				Host: "https://" + server, UserAgent: names.Manager, Timeout: requestTimeout,
				TLSClientConfig: rest.TLSClientConfig{ServerName: "localhost", CAData: serverCA, CertData: pair.Cert, KeyData: pair.Key},
			}, client.Options{})
			if err == nil {
				err = tenant.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &corev1.Namespace{})
			}
			// Only a user who is known can be forbidden.
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
		return nil
	})
}

// continueRevocation records a revocation once nothing accepts or signs with the old CA.
func (r *controlPlaneReconciler) continueRevocation(ctx context.Context, s *scope) error {
	if !s.revoking() {
		return nil
	}
	waker := s.waker == nil || !s.needsWaker() || s.waker.Annotations[keys.CertificatesHash] == s.certificateHashes[names.Waker]
	signer := s.userCA.accepted && (s.stopped() || s.current(names.ControllerManager))
	if waker && signer && !s.sharedCA && s.cp.Status.Rotation.Phase != v1alpha1.Retiring {
		s.cp.Status.Rotation.UserCredentialsAfter = s.cp.Spec.Rotation.UserCredentialsAfter
		r.Events.Eventf(s.cp, nil, corev1.EventTypeNormal, "Revoked", "Revoke", "Users' earlier kubeconfigs and client certificates are refused")
		return nil
	}
	s.pending = health.Worse(s.pending, health.Problem{Reason: v1alpha1.StartingReason, Message: "Revoking users' credentials"})
	if s.sharedCA {
		// Only a tenant that runs can replace its cluster CA.
		return r.setOwnAnnotation(ctx, s, keys.Asleep, "")
	}
	return nil
}

// maintainAccess binds the administrators' group, and has aggregated servers drop revoked CAs. The tenant may refuse
// either, and is no less ready for that: the syncer's authorizer stands in for the binding.
func (r *controlPlaneReconciler) maintainAccess(ctx context.Context, s *scope) error {
	if !s.serving() || s.stopped() || !s.userCA.accepted {
		r.controlPlaneTasks.Forget(s.key(), accessTask)
		return nil
	}
	trusted := s.clientAuthorities()
	err := r.inTenant(s, accessTask, mapping.Digest(string(trusted))+s.cp.Status.Restore.AppliedID, func(ctx context.Context, tenant client.Client) error {
		return errors.Join(workloadcluster.BindAdmins(ctx, tenant), workloadcluster.ResetUntrustedAggregatorCAs(ctx, tenant, trusted))
	})
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("The administrators' binding and the aggregated servers' CAs are not settled", "err", err)
	}
	return nil
}
