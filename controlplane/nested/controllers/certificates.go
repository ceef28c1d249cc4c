package controllers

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

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/requeue"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// certifying has a phase report in the condition CertificatesAvailable.
func certifying(phase func(context.Context, *scope) error) func(context.Context, *scope) error {
	return func(ctx context.Context, s *scope) error {
		err := phase(ctx, s)
		// It is true only after the last such phase.
		if !requeue.IsStale(err) && (err != nil || s.certificateHashes != nil) {
			health.SetCondition(s.cp, v1alpha1.CertificatesAvailableCondition, health.FromError(err))
		}
		return err
	}
}

func (r *controlPlaneReconciler) issueCertificates(ctx context.Context, s *scope) error {
	// It has a Secret of its own, from which its key is pinned for the vn-agent.
	leaf := pki.Leaf{Name: "kube-apiserver-kubelet-client", Groups: []string{user.SystemPrivilegedGroup}, Client: true}
	kubelet, _, err := r.writeBundle(ctx, s, s.secret(s.secretKey(names.KubeletClient).Name, ""),
		bundle{leaves: []issued{{file: workload.Own, by: s.roots.cluster, leaf: leaf, pinned: true}}})
	if err != nil {
		return err
	}
	bundles, err := s.bundles(pki.FromData(kubelet))
	if err != nil {
		return err
	}
	var wanted []string
	for _, k := range s.wantedKinds() {
		wanted = append(wanted, k.Name)
	}
	if s.needsWaker() {
		wanted = append(wanted, names.Waker)
	}
	s.certificateHashes = map[string]string{}
	var expiries []time.Time
	var failures []error
	for _, name := range wanted {
		data, before, err := r.writeBundle(ctx, s, s.secret(s.tenant.CertificatesName(name), name), bundles[name])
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
		if s.certificateHashes[name], err = ssa.Hash(data); err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	if len(expiries) > 0 {
		s.cp.Status.CertificateExpiresAt.Time = slices.MinFunc(expiries, time.Time.Compare)
	}
	return nil
}

func (r *controlPlaneReconciler) writeBundle(ctx context.Context, s *scope, secret *corev1.Secret, b bundle) (data, before ssa.Data, err error) {
	data, err = r.Secret(ctx, s.cp, secret, func(current ssa.Data) (ssa.Data, error) {
		before = current
		return b.renew(current, s.Now, s.cp.Status.Rotation.Active())
	})
	return data, before, err
}

// touchServers has the kubelets refresh the API servers' files now. If it fails, they do within about a minute.
func (r *controlPlaneReconciler) touchServers(ctx context.Context, s *scope, digest string) {
	pods := &corev1.PodList{}
	err := r.Client.List(ctx, pods, client.InNamespace(s.tenant.Namespace), client.MatchingLabels(s.tenant.Selector(names.APIServer)))
	for i := range pods.Items {
		err = errors.Join(err, ssa.Annotate(ctx, r.Client, &pods.Items[i], func(annotations map[string]string) { annotations[keys.ServingCertificateHash] = digest }))
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("The new certificates will take longer to arrive", "err", err)
	}
}
