// Package scope holds the state of one reconcile of a NestedControlPlane, which its phases share.
package scope

import (
	"cmp"
	"errors"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Scope is the state of one reconcile. Each phase reads what earlier phases have added.
type Scope struct {
	reconciler.Timer
	ControlPlane *v1alpha1.NestedControlPlane
	// Saved is ControlPlane as the API server has it.
	Saved   *v1alpha1.NestedControlPlane
	Cluster *clusterv1.Cluster
	// NestedCluster is the Cluster's NestedCluster, if it has one.
	NestedCluster *infrav1.NestedCluster
	Tenant        workload.Tenant

	// Set by the package rollout.

	// Components holds the components that exist, by name.
	Components map[string]v1alpha1.Component
	// Held names the components whose change has to wait.
	Held map[string]bool
	// Replacing is set when a component's pods are about to be replaced.
	Replacing bool

	// Set by the package sleep.

	// Waker is the ready pod of the waker that is in use, if there is one.
	Waker *corev1.Pod
	// WakerHash is the digest of the Secret with which that pod serves the tenant. It is empty while it does not.
	WakerHash string
	// WakerInFront says that the users' Service is to lead to the waker.
	WakerInFront bool
	// BackingUp says that a backup is in progress.
	BackingUp bool

	// Set by the package service.

	UsersService, InternalService *corev1.Service
	// ServiceErr is why the users' Service is not exposed as the spec asks.
	ServiceErr error

	// Set by the packages rootkeys, rotation and userca.

	Roots  Roots
	UserCA UserAuthority
	// ClusterCASignedUsers says that a cluster CA which the provider made, and which is still trusted, has signed people's
	// certificates, as the first release's did.
	ClusterCASignedUsers bool

	// IssuerDestinations are where the waker may look for the OIDC issuer. The package networkpolicy sets them.
	IssuerDestinations []waker.Destination
	// ExternalEtcd is set by the package externaletcd.
	ExternalEtcd *etcd.External
	// Configurations are the API server's optional files, and Authorization those of its authorizers. The package apiconfig
	// sets them.
	Configurations, Authorization ssa.Data
	// CertificateHashes holds the digest of each component's Secret. The package certificates sets it.
	CertificateHashes map[string]string
	// Admin is the certificate in the provider's own kubeconfig. The package kubeconfig sets it.
	Admin pki.Pair
	// Inherited says that data which an earlier control plane retained is still to be kept. The package teardown sets it.
	Inherited bool

	// Pending and Unexposed keep the control plane from being Ready, but hold up no phase.
	Pending, Unexposed health.Problem
	// errs are the errors of the phases so far.
	errs []error
}

// Roots are the keys that all of a tenant's certificates and tokens come from.
type Roots struct {
	ClusterCA, EtcdCA, ProxyCA *pki.Authority
	// Bridge is a cross-signed certificate, by which a client that knows only an earlier cluster CA verifies the servers.
	Bridge      []byte
	TokenKey    pki.Pair
	StorageKeys serverconfig.StorageKeys
	// ServingCA is the certificate of the provider's serving CA.
	ServingCA []byte
}

// UserAuthority is the CA of all client certificates that people hold. Replacing it revokes them, and nothing else.
type UserAuthority struct {
	*pki.Authority
	// Accepted says that every API server has read this CA, and so has dropped the one that was revoked.
	Accepted bool
}

// Key returns the control plane's namespace and name.
func (s *Scope) Key() client.ObjectKey { return client.ObjectKeyFromObject(s.ControlPlane) }

// ObjectMeta returns the metadata by which one of a control plane's objects is looked up.
func (s *Scope) ObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Tenant.Namespace, Name: name}
}

// Domain returns the tenant's DNS domain.
func (s *Scope) Domain() string {
	return cmp.Or(s.Cluster.Spec.ClusterNetwork.ServiceDomain, "cluster.local")
}

// InternalAddress returns the host and port at which the manager reaches the API server.
func (s *Scope) InternalAddress() string {
	return net.JoinHostPort(s.InternalService.Spec.ClusterIP, "443")
}

// AddError has an error reported and the reconcile tried again. A phase calls it for one that leaves its results usable.
func (s *Scope) AddError(err error) {
	if err != nil {
		s.errs = append(s.errs, err)
	}
}

// Err returns a stale read alone, or else all failures, or else the first reason to wait.
func (s *Scope) Err() error {
	if i := slices.IndexFunc(s.errs, requeue.IsStale); i >= 0 {
		return s.errs[i]
	}
	failures := slices.DeleteFunc(slices.Clone(s.errs), health.IsWait)
	if len(failures) == 0 && len(s.errs) > 0 {
		return s.errs[0]
	}
	return errors.Join(failures...)
}

// Stale reports whether a phase has failed because it acted on an outdated read.
func (s *Scope) Stale() bool { return slices.ContainsFunc(s.errs, requeue.IsStale) }
