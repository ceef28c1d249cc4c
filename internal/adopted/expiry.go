// Package adopted reads the credentials of a control plane that another provider runs.
package adopted

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Expiry returns the earliest expiry of an adopted Cluster's client certificates, which this provider does not renew.
// It is zero if there are none, as before the Secrets exist.
func Expiry(ctx context.Context, super client.Reader, cluster client.ObjectKey) (first metav1.Time, err error) {
	var pems [][]byte
	for _, purpose := range []secret.Purpose{secret.Kubeconfig, names.KubeletClient} {
		var s corev1.Secret
		if err := super.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, purpose)}, &s); client.IgnoreNotFound(err) != nil {
			return first, err
		}
		config, err := clientcmd.Load(s.Data[secret.KubeconfigDataName])
		if err != nil {
			// The parser's message may quote a key.
			return first, fmt.Errorf("the Secret %s/%s does not hold a kubeconfig", s.Namespace, s.Name)
		}
		pems = append(pems, s.Data[corev1.TLSCertKey])
		for _, user := range config.AuthInfos {
			pems = append(pems, user.ClientCertificateData)
		}
	}
	for _, pem := range pems {
		certificates, _ := certutil.ParseCertsPEM(pem) // A user may have a token instead.
		for _, c := range certificates {
			if first.IsZero() || c.NotAfter.Before(first.Time) {
				first.Time = c.NotAfter
			}
		}
	}
	return first, nil
}
