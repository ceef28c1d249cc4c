package userca

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// AwaitAcceptance finds out whether the API servers have read a new user CA. The controller manager must not sign
// with it before: the holder of a revoked certificate could still ask for a new one.
func (r Reconciler) AwaitAcceptance(ctx context.Context, s *scope.Scope) error {
	signer, err := r.mountedFile(ctx, s, names.ControllerManager, workload.CertFile(workload.UserSigner))
	if err != nil {
		return err
	}
	if s.UserCA.Accepted = signer == nil || bytes.Equal(signer, s.UserCA.SigningCert()); s.UserCA.Accepted {
		r.Tasks.Forget(s.Key(), reloadTask)
		return nil
	}
	waiting := health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for the API server to read the new CA of users' certificates"}
	trusted, err := r.mountedFile(ctx, s, names.APIServer, workload.ClientCAFile)
	if err != nil {
		return err
	}
	if bytes.Equal(trusted, s.ClientAuthorities()) {
		if err = r.tryUserAuthority(ctx, s); err == nil {
			s.UserCA.Accepted = true
			return nil
		}
		waiting.Message = health.Clip(waiting.Message + ": " + err.Error())
	}
	s.Pending = health.Worse(s.Pending, waiting)
	return nil
}

// mountedFile returns a file of a component's Secret, or nil.
func (r Reconciler) mountedFile(ctx context.Context, s *scope.Scope, component, file string) ([]byte, error) {
	live := &corev1.Secret{}
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.Tenant.Namespace, Name: s.Tenant.CertificatesName(component)}, live)
	return live.Data[file], client.IgnoreNotFound(err)
}

// tryUserAuthority presents a certificate of the user CA to each API server that is ready.
func (r Reconciler) tryUserAuthority(ctx context.Context, s *scope.Scope) error {
	pods, addresses := &corev1.PodList{}, sets.New[string]()
	if err := r.Client.List(ctx, pods, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(names.APIServer))); err != nil {
		return err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; podspec.Ready(pod) {
			addresses.Insert(net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(workload.APIServerPort)))
		}
	}
	servers, ca, serverCA, now := sets.List(addresses), s.UserCA.Authority, s.Roots.ClusterCA.Cert, s.Now
	return r.Tasks.Do(s.Key(), reloadTask, fmt.Sprint(servers, mapping.Digest(string(s.ClientAuthorities()))), func(ctx context.Context) error {
		pair, err := ca.Ensure(pki.Pair{}, AdminLeaf, now)
		if err != nil {
			return err
		}
		for _, server := range servers {
			tenant, err := r.Connect(&rest.Config{
				Host: "https://" + server, UserAgent: names.Manager, Timeout: phase.RequestTimeout,
				TLSClientConfig: rest.TLSClientConfig{ServerName: "localhost", CAData: serverCA, CertData: pair.Cert, KeyData: pair.Key},
			}, client.Options{})
			if err == nil {
				err = tenant.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &corev1.Namespace{})
			}
			// Forbidden means that the certificate was authenticated.
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
		return nil
	})
}
