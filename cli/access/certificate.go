package access

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// signingTimeout leaves time for a sleeping tenant to wake.
const signingTimeout = 90 * time.Second

// Identity is the user for whom a client certificate is issued.
type Identity struct {
	User   string
	Groups []string
	TTL    time.Duration
}

// IssueKubeconfig returns the tenant's kubeconfig with the identity in place of the administrator. The tenant signs the
// certificate, at the given endpoint, so no CA key leaves the super cluster and the new key never leaves this machine.
func (s *APIServer) IssueKubeconfig(ctx context.Context, endpoint string, id Identity) (*api.Config, error) {
	admin, err := RESTConfig(s.Kubeconfig, endpoint, s.connector.Dial)
	if err != nil {
		return nil, err
	}
	certificates, err := certificatesclient.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	request, err := certutil.MakeCSR(key, &pkix.Name{CommonName: id.User, Organization: id.Groups}, nil, nil)
	if err != nil {
		return nil, err
	}
	cert, err := sign(ctx, certificates.CertificateSigningRequests(), request, id.TTL)
	if err != nil {
		return nil, fmt.Errorf("having the tenant sign a certificate for %q: %w", id.User, err)
	}
	issued := s.Kubeconfig.DeepCopy()
	cluster := issued.Contexts[issued.CurrentContext].Cluster
	name := id.User + "@" + cluster
	issued.AuthInfos = map[string]*api.AuthInfo{name: {ClientCertificateData: cert, ClientKeyData: keyPEM}}
	issued.Contexts = map[string]*api.Context{name: {Cluster: cluster, AuthInfo: name}}
	issued.CurrentContext = name
	return issued, nil
}

// sign creates and approves a CertificateSigningRequest, and waits for its certificate. The request stays in the tenant as
// a record, until Kubernetes deletes it after an hour.
func sign(ctx context.Context, requests certificatesclient.CertificateSigningRequestInterface, request []byte, ttl time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	csr, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kubectl-nested-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName, ExpirationSeconds: new(int32(ttl.Seconds())),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KubectlNested"}}
	if csr, err = requests.UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{}); err != nil {
		return nil, err
	}
	var cert []byte
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		signed, err := requests.Get(ctx, csr.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, c := range signed.Status.Conditions {
			if c.Type != certificatesv1.CertificateApproved {
				return false, errors.New(c.Message)
			}
		}
		cert = signed.Status.Certificate
		return len(cert) > 0, nil
	})
	return cert, err
}
