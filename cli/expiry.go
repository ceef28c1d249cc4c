package cli

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/adopted"
)

// expiringSoon is far past the time at which a certificate should have been renewed.
const expiringSoon = 30 * 24 * time.Hour

func (e *examination) certificates(ctx context.Context) (finding, error) {
	soon := func(t metav1.Time) bool { return !t.IsZero() && time.Until(t.Time) < expiringSoon }
	if expiring := e.those(func(t *tenant) bool {
		return soon(t.controlPlane.Status.AuthorityExpiresAt) || soon(t.controlPlane.Status.CertificateExpiresAt)
	}); expiring != "" {
		return found(failed, "One expires within 30 days in "+expiring, "Unpause the Cluster, so that the manager renews it; replace a CA that you brought"), nil
	}
	var unread error
	if expiring := e.those(func(t *tenant) bool {
		if t.controlPlane.UID != "" {
			return false
		}
		given, err := adopted.Expiry(ctx, e.super, t.key())
		if err != nil {
			unread = err
		}
		return soon(given)
	}); expiring != "" {
		return found(failed, "One expires within 30 days in the adopted "+expiring, "Renew it where the control plane runs, and run 'kubectl nested adopt' again"), nil
	}
	return found(passed, "None expires within 30 days", ""), unread
}
