package controllers

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

const defaultOverlapSeconds = 3600

// beginRotation takes up the requests that are due. The phase is saved before any key follows it.
func (r *controlPlaneReconciler) beginRotation(ctx context.Context, s *scope, stored map[secret.Purpose]*corev1.Secret) error {
	spec, status := s.cp.Spec.Rotation, &s.cp.Status.Rotation
	cluster := stored[secret.ClusterCA]
	s.sharedCA = s.madeRoot(cluster) && pki.HasUnmarked(cluster.Data[corev1.TLSCertKey])
	if status.Active() || !s.initialized() || s.stopped() {
		return nil
	}
	var purposes []secret.Purpose
	authorities := s.due(spec.AuthoritiesAfter, status.AuthoritiesAfter)
	if !authorities && s.sharedCA && s.revoking() {
		purposes = append(purposes, secret.ClusterCA)
	}
	if authorities {
		status.AuthoritiesAfter, purposes = spec.AuthoritiesAfter, append(purposes, secret.ClusterCA, secret.FrontProxyCA)
		// etcd reads its CA only when it starts.
		if !s.cp.Spec.Etcd.Storage.Ephemeral || s.cp.Spec.Etcd.Replicas > 1 {
			purposes = append(purposes, secret.EtcdCA)
		}
	}
	if s.due(spec.ServiceAccountKeyAfter, status.ServiceAccountKeyAfter) {
		status.ServiceAccountKeyAfter, purposes = spec.ServiceAccountKeyAfter, append(purposes, secret.ServiceAccount)
	}
	if len(purposes) == 0 {
		return nil
	}
	status.Secrets = nil
	for _, purpose := range purposes {
		if root := stored[purpose]; s.madeRoot(root) {
			status.Secrets = append(status.Secrets, root.Name)
		} else {
			r.Events.Eventf(s.cp, root, corev1.EventTypeWarning, "NotRotated", "Rotate", "The provider did not make the Secret %s, and does not change it", root.Name)
		}
	}
	if authorities {
		status.Secrets = append(status.Secrets, s.secretKey(names.UserAuthority).Name)
	}
	if len(status.Secrets) == 0 {
		return r.enterRotation(ctx, s, v1alpha1.Rotated)
	}
	return r.enterRotation(ctx, s, v1alpha1.Trusting)
}

// due reports whether a request's time has come. One from before the control plane existed is not for it.
func (s *scope) due(asked, last metav1.Time) bool {
	s.RecheckAt(asked.Time)
	return asked.After(last.Time) && !asked.After(s.Now) && !asked.Before(&s.cp.CreationTimestamp)
}

// continueRotation ends a phase once it is in effect everywhere.
func (r *controlPlaneReconciler) continueRotation(ctx context.Context, s *scope) error {
	status := s.cp.Status.Rotation
	if !status.Active() || !s.inEffect() {
		return nil
	}
	if end := s.overlapEnd(); status.Phase == v1alpha1.Overlapping && s.Now.Before(end) {
		s.RecheckAt(end)
		return nil
	}
	// A Secret's token is valid only while the Secret holds it, so it is replaced last.
	if (status.Phase == v1alpha1.Overlapping || status.Phase == v1alpha1.Retiring) && !r.refreshTenant(s, string(status.Phase)+status.Since.String()) {
		return nil
	}
	phases := []v1alpha1.RotationPhase{v1alpha1.Trusting, v1alpha1.Switching, v1alpha1.Overlapping, v1alpha1.Retiring, v1alpha1.Rotated}
	return r.enterRotation(ctx, s, phases[slices.Index(phases, status.Phase)+1])
}

func (s *scope) overlapEnd() time.Time {
	// A revocation waits for the old cluster CA to go. Only pods' tokens need time.
	if status := s.cp.Status.Rotation; s.sharedCA && s.revoking() && !slices.Contains(status.Secrets, s.secretKey(secret.ServiceAccount).Name) {
		return status.Since.Time
	}
	return s.cp.Status.Rotation.Since.Add(time.Duration(ptr.Deref(s.cp.Spec.Rotation.OverlapSeconds, defaultOverlapSeconds)) * time.Second)
}

func (r *controlPlaneReconciler) enterRotation(ctx context.Context, s *scope, phase v1alpha1.RotationPhase) error {
	status := &s.cp.Status.Rotation
	status.Phase, status.Since = phase, s.Timestamp()
	if err := r.saveStatus(ctx, s); err != nil {
		return err
	}
	r.Events.Eventf(s.cp, nil, corev1.EventTypeNormal, string(phase), "Rotate", "%s", s.rotationMessage())
	return nil
}

func (s *scope) rotationMessage() string {
	status := s.cp.Status.Rotation
	if len(status.Secrets) == 0 {
		return "None of the Secrets is the provider's to change"
	}
	message := string(status.Phase) + ": " + strings.Join(status.Secrets, ", ")
	if status.Phase == v1alpha1.Overlapping {
		message += ". What the old keys signed is valid until " + s.overlapEnd().UTC().Format(time.RFC3339)
	}
	return message
}
