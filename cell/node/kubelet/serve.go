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

// Serve serves the API until the context ends. Like a kubelet, it accepts a client certificate or a token of the
// cluster, and asks the API server whether the caller may use the Node.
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
