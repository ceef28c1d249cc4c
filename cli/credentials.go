package cli

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math"
	"slices"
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

const (
	// minTTL is the least that Kubernetes signs for.
	minTTL = 10 * time.Minute
	// signingTimeout leaves time for a sleeping tenant to wake.
	signingTimeout = 90 * time.Second
)

// identity is whom a kubeconfig is issued for.
type identity struct {
	user   string
	groups []string
	ttl    time.Duration
}

func (id identity) validate(ttlGiven bool) error {
	switch {
	case id.user == "" && (len(id.groups) > 0 || ttlGiven):
		return errors.New("--group and --ttl need --for")
	case id.ttl < minTTL || id.ttl.Seconds() > math.MaxInt32:
		return fmt.Errorf("--ttl must be from %s to 68 years, not %s", minTTL, id.ttl)
	case slices.Contains(id.groups, "system:masters"):
		return errors.New("--group: Kubernetes signs for no member of system:masters; bind the role cluster-admin to another group")
	}
	return nil
}

// issue replaces the administrator in a kubeconfig with the identity. The tenant signs it, so no CA's key leaves the super
// cluster, and the new key never leaves this machine.
func (a *app) issue(ctx context.Context, access *access, server string, id identity) error {
	current := access.config.Contexts[access.config.CurrentContext]
	admin, err := a.asAdmin(access, server)
	if err != nil {
		return err
	}
	tenant, err := certificatesclient.NewForConfig(admin)
	if err != nil {
		return err
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return err
	}
	request, err := certutil.MakeCSR(key, &pkix.Name{CommonName: id.user, Organization: id.groups}, nil, nil)
	if err != nil {
		return err
	}
	cert, err := sign(ctx, tenant.CertificateSigningRequests(), request, id.ttl)
	if err != nil {
		return fmt.Errorf("having the tenant sign a certificate for %q: %w", id.user, err)
	}
	name := id.user + "@" + current.Cluster
	access.config.AuthInfos = map[string]*api.AuthInfo{name: {ClientCertificateData: cert, ClientKeyData: keyPEM}}
	access.config.Contexts, access.config.CurrentContext = map[string]*api.Context{name: {Cluster: current.Cluster, AuthInfo: name}}, name
	return nil
}

// sign leaves the request in the tenant, as a record for the hour after which Kubernetes deletes it.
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
