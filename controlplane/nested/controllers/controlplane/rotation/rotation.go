// Package rotation steps through a rotation of a tenant's CAs and token key. The packages rootkeys and userca change the
// keys to match each step.
package rotation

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// Reconciler records the steps in status.rotation.
type Reconciler struct {
	phase.Clients
}

const defaultOverlapSeconds = 3600

// Begin starts a rotation for the requests that are due. The step is saved before any key changes.
func (r Reconciler) Begin(ctx context.Context, s *scope.Scope, stored map[secret.Purpose]*corev1.Secret) error {
	spec, status := s.ControlPlane.Spec.Rotation, &s.ControlPlane.Status.Rotation
	cluster := stored[secret.ClusterCA]
	s.ClusterCASignedUsers = s.OwnsSecret(cluster) && pki.HasUnmarked(cluster.Data[corev1.TLSCertKey])
	if status.Active() || !s.Initialized() || s.Stopped() {
		return nil
	}
	var purposes []secret.Purpose
	authorities := due(s, spec.AuthoritiesAfter, status.AuthoritiesAfter)
	if !authorities && s.ClusterCASignedUsers && s.Revoking() {
		purposes = append(purposes, secret.ClusterCA)
	}
	if authorities {
		status.AuthoritiesAfter, purposes = spec.AuthoritiesAfter, append(purposes, secret.ClusterCA, secret.FrontProxyCA)
		// etcd reads its CA only when it starts.
		if !s.ControlPlane.Spec.Etcd.Storage.Ephemeral || s.ControlPlane.Spec.Etcd.Replicas > 1 {
			purposes = append(purposes, secret.EtcdCA)
		}
	}
	if due(s, spec.ServiceAccountKeyAfter, status.ServiceAccountKeyAfter) {
		status.ServiceAccountKeyAfter, purposes = spec.ServiceAccountKeyAfter, append(purposes, secret.ServiceAccount)
	}
	if len(purposes) == 0 {
		return nil
	}
	status.Secrets = nil
	for _, purpose := range purposes {
		if root := stored[purpose]; s.OwnsSecret(root) {
			status.Secrets = append(status.Secrets, root.Name)
		} else {
			r.Events.Eventf(s.ControlPlane, root, corev1.EventTypeWarning, "NotRotated", "Rotate", "The provider did not make the Secret %s, and does not change it", root.Name)
		}
	}
	if authorities {
		status.Secrets = append(status.Secrets, s.SecretKey(names.UserAuthority).Name)
	}
	if len(status.Secrets) == 0 {
		return r.enterRotation(ctx, s, v1alpha1.Rotated)
	}
	return r.enterRotation(ctx, s, v1alpha1.Trusting)
}

// due reports whether a request's time has come. One from before the control plane existed is not for it.
func due(s *scope.Scope, asked, last metav1.Time) bool {
	s.RecheckAt(asked.Time)
	return asked.After(last.Time) && !asked.After(s.Now) && !asked.Before(&s.ControlPlane.CreationTimestamp)
}

// Continue moves to the next step once the present one has reached every pod.
func (r Reconciler) Continue(ctx context.Context, s *scope.Scope) error {
	status := s.ControlPlane.Status.Rotation
	if !status.Active() || !s.Settled() {
		return nil
	}
	if end := OverlapEnd(s); status.Phase == v1alpha1.Overlapping && s.Now.Before(end) {
		s.RecheckAt(end)
		return nil
	}
	// A Secret's token is valid only while the Secret holds it, so it is replaced last.
	if (status.Phase == v1alpha1.Overlapping || status.Phase == v1alpha1.Retiring) && !r.RefreshTenant(s, string(status.Phase)+status.Since.String()) {
		return nil
	}
	phases := []v1alpha1.RotationPhase{v1alpha1.Trusting, v1alpha1.Switching, v1alpha1.Overlapping, v1alpha1.Retiring, v1alpha1.Rotated}
	return r.enterRotation(ctx, s, phases[slices.Index(phases, status.Phase)+1])
}

// OverlapEnd returns until when what the old keys signed stays valid.
func OverlapEnd(s *scope.Scope) time.Time {
	// A revocation waits for the old cluster CA to go. Only pods' tokens need time.
	if status := s.ControlPlane.Status.Rotation; s.ClusterCASignedUsers && s.Revoking() && !slices.Contains(status.Secrets, s.SecretKey(secret.ServiceAccount).Name) {
		return status.Since.Time
	}
	return s.ControlPlane.Status.Rotation.Since.Add(time.Duration(ptr.Deref(s.ControlPlane.Spec.Rotation.OverlapSeconds, defaultOverlapSeconds)) * time.Second)
}

func (r Reconciler) enterRotation(ctx context.Context, s *scope.Scope, phase v1alpha1.RotationPhase) error {
	status := &s.ControlPlane.Status.Rotation
	status.Phase, status.Since = phase, s.Timestamp()
	if err := r.SaveStatus(ctx, s); err != nil {
		return err
	}
	r.Events.Eventf(s.ControlPlane, nil, corev1.EventTypeNormal, string(phase), "Rotate", "%s", Message(s))
	return nil
}

// Message describes the present step.
func Message(s *scope.Scope) string {
	status := s.ControlPlane.Status.Rotation
	if len(status.Secrets) == 0 {
		return "None of the Secrets is the provider's to change"
	}
	message := string(status.Phase) + ": " + strings.Join(status.Secrets, ", ")
	if status.Phase == v1alpha1.Overlapping {
		message += ". What the old keys signed is valid until " + OverlapEnd(s).UTC().Format(time.RFC3339)
	}
	return message
}
