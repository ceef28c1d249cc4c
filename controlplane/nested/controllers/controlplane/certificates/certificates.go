// Package certificates issues and renews the Secret that each component mounts.
package certificates

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// Reconciler writes the components' Secrets.
type Reconciler struct {
	phase.Clients
}

// Reconcile writes each component's Secret, and adds its digest to the scope.
func (r Reconciler) Reconcile(ctx context.Context, s *scope.Scope) error {
	// The kubelet client certificate has a Secret of its own, from which its key is pinned for the vn-agent.
	leaf := pki.Leaf{Name: "kube-apiserver-kubelet-client", Groups: []string{user.SystemPrivilegedGroup}, Client: true}
	kubelet, _, err := r.writeBundle(ctx, s, s.NewSecret(s.SecretKey(names.KubeletClient).Name, ""),
		bundle{leaves: []issued{{file: workload.Own, by: s.Roots.ClusterCA, leaf: leaf, pinned: true}}})
	if err != nil {
		return err
	}
	bundles, err := bundles(s, pki.FromData(kubelet))
	if err != nil {
		return err
	}
	var wanted []string
	for _, k := range s.WantedKinds() {
		wanted = append(wanted, k.Name)
	}
	if s.NeedsWaker() {
		wanted = append(wanted, names.Waker)
	}
	s.CertificateHashes = map[string]string{}
	var expiries []time.Time
	var failures []error
	for _, name := range wanted {
		data, before, err := r.writeBundle(ctx, s, s.NewSecret(s.Tenant.CertificatesName(name), name), bundles[name])
		if err != nil {
			failures = append(failures, err)
			continue
		}
		expiries = append(expiries, bundles[name].expiries(data)...)
		data = maps.Clone(data)
		if name == names.APIServer {
			// An API server reads these anew when they change, so neither a new address nor a revocation restarts it.
			serving := workload.CertFile(workload.Own)
			reloaded := func(files ssa.Data) string { return string(files[serving]) + string(files[workload.ClientCAFile]) }
			if before != nil && reloaded(before) != reloaded(data) {
				r.touchServers(ctx, s, mapping.Digest(reloaded(data)))
			}
			delete(data, serving)
			delete(data, workload.ClientCAFile)
			delete(data, workload.FormerCertFile(workload.ProxyClient))
		}
		if s.CertificateHashes[name], err = ssa.Hash(data); err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	if len(expiries) > 0 {
		s.ControlPlane.Status.CertificateExpiresAt.Time = slices.MinFunc(expiries, time.Time.Compare)
	}
	return nil
}

func (r Reconciler) writeBundle(ctx context.Context, s *scope.Scope, secret *corev1.Secret, b bundle) (data, before ssa.Data, err error) {
	data, err = r.Secret(ctx, s.ControlPlane, secret, func(current ssa.Data) (ssa.Data, error) {
		before = current
		return b.renew(current, s.Now, s.ControlPlane.Status.Rotation.Active())
	})
	return data, before, err
}

// touchServers has the kubelets refresh the API servers' files now. If it fails, they do within about a minute.
func (r Reconciler) touchServers(ctx context.Context, s *scope.Scope, digest string) {
	pods := &corev1.PodList{}
	err := r.Client.List(ctx, pods, client.InNamespace(s.Tenant.Namespace), client.MatchingLabels(s.Tenant.Selector(names.APIServer)))
	for i := range pods.Items {
		err = errors.Join(err, ssa.Annotate(ctx, r.Client, &pods.Items[i], func(annotations map[string]string) { annotations[keys.ServingCertificateHash] = digest }))
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("The new certificates will take longer to arrive", "err", err)
	}
}
