package cli

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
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
		given, err := givenCertificates(ctx, e.super, t.key())
		if err != nil {
			unread = err
		}
		return slices.ContainsFunc(given, func(c *x509.Certificate) bool { return soon(metav1.NewTime(c.NotAfter)) })
	}); expiring != "" {
		return found(failed, "One expires within 30 days in the adopted "+expiring, "Renew it where the control plane runs, and run 'kubectl nested adopt' again"), nil
	}
	return found(passed, "None expires within 30 days", ""), unread
}

// givenCertificates returns those that an adopted control plane came with, which nothing here renews.
func givenCertificates(ctx context.Context, super client.Reader, key client.ObjectKey) ([]*x509.Certificate, error) {
	var pems []byte
	for _, purpose := range []secret.Purpose{secret.Kubeconfig, names.KubeletClient} {
		var s corev1.Secret
		if err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: secret.Name(key.Name, purpose)}, &s); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		config, err := clientcmd.Load(s.Data[secret.KubeconfigDataName])
		if err != nil {
			return nil, err
		}
		pems = append(append(pems, s.Data[corev1.TLSCertKey]...), '\n')
		for _, user := range config.AuthInfos {
			pems = append(append(pems, user.ClientCertificateData...), '\n')
		}
	}
	certificates, _ := certutil.ParseCertsPEM(pems) // There are none until a provider has made the Secrets.
	return certificates, nil
}
