package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/virtual-kubelet/virtual-kubelet/node/nodeutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
)

// Serve answers until the context ends. As with any kubelet, a caller has a certificate of the cluster's or a token,
// and the cluster's leave to use the Node.
func (a API) Serve(ctx context.Context, listener net.Listener, cluster kubernetes.Interface, certificate func() (tls.Certificate, error)) error {
	clientCA, err := dynamiccertificates.NewDynamicCAFromConfigMapController(
		"client-ca", metav1.NamespaceSystem, "extension-apiserver-authentication", "client-ca-file", cluster)
	if err != nil {
		return err
	}
	go clientCA.Run(ctx, 1)
	auth, err := nodeutil.WebhookAuth(cluster, a.NodeName, func(config *nodeutil.WebhookAuthConfig) error {
		config.AuthnConfig.ClientCertificateCAContentProvider = clientCA
		return nil
	})
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: nodeutil.WithAuth(auth, a.Handler()), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		TLSConfig: a.TLS.Apply(&tls.Config{
			MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				own, err := certificate()
				return &own, err
			},
		}),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
