package controllers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/userca"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

func (f *fixture) kubeconfigAt(key string) *rest.Config {
	config, err := clientcmd.RESTConfigFromKubeConfig(f.secret("kubeconfig").Data[key])
	f.Expect(err).NotTo(HaveOccurred())
	return config
}

func (f *fixture) userCertificate() []byte { return f.kubeconfigAt(names.UserKubeconfig).CertData }

// accepts reports whether the API server's files vouch for a client certificate.
func (f *fixture) accepts(cert []byte) bool {
	pool, err := certutil.NewPoolFromBytes(f.secret("apiserver-certs").Data[workload.ClientCAFile])
	f.Expect(err).NotTo(HaveOccurred())
	_, err = f.parse(cert).Verify(x509.VerifyOptions{Roots: pool, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err == nil
}

// revoke asks for a revocation, and returns a matcher of the control plane once that is in effect.
func (f *fixture) revoke() OmegaMatcher {
	now := time.Now().UTC().Truncate(time.Second)
	f.change(fmt.Sprintf("{rotation: {userCredentialsAfter: %q}}", now.Format(time.RFC3339)))
	return HaveField("Status.Rotation.UserCredentialsAfter.Time", BeTemporally("==", now))
}

func TestARevocationEndsOnlyPeoplesCredentials(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.change("{expose: {ingress: {host: api.example}}}")
	f.settle()
	person, own := f.userCertificate(), f.secret("kubeconfig").Data["value"]
	server, etcd := f.templateHash(names.APIServer), f.templateHash(names.Etcd)
	f.Expect(f.parse(person).Subject.Organization).To(ConsistOf(names.AdminGroup))
	f.Expect(f.kubeconfigAt("external").CertData).To(Equal(person))
	f.Expect(f.accepts(person)).To(BeTrue())

	revoked := f.revoke()
	f.settle()
	f.quiet()
	f.Expect(f.controlPlane()).To(revoked)
	f.Expect(f.accepts(person)).To(BeFalse())
	f.Expect(f.accepts(f.userCertificate())).To(BeTrue())
	f.Expect(f.kubeconfigAt("external").CertData).To(Equal(f.userCertificate()))
	f.Expect(f.secret("kubeconfig").Data["value"]).To(Equal(own))
	f.Expect([]string{f.templateHash(names.APIServer), f.templateHash(names.Etcd)}).To(Equal([]string{server, etcd}))
	f.Expect(f.secret("controller-manager-certs").Data["user-signer.key"]).To(Equal(f.secret(names.UserAuthority).Data["tls.key"]))
	f.Expect(workload.KeySecrets).NotTo(ContainElement(BeEquivalentTo(names.UserAuthority)), "a backup with it would undo a revocation")
}

// The plugin would print the provider's own, which no revocation ends.
func TestAKubeconfigSecretThatIsMadeAgainDuringARolloutHasOneForPeople(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	server := f.templateHash(names.APIServer)
	f.change("{audit: {}}")
	f.Eventually(f.templateHash).WithArguments(names.APIServer).ShouldNot(Equal(server))
	f.quiet()
	f.Expect(f.c.Delete(f.ctx, f.secret("kubeconfig"))).To(Succeed())
	f.Expect(f.secret("kubeconfig").Data).To(HaveKey(names.UserKubeconfig))
}

func TestTheSignerIsHeldWhileAnAPIServerMayAcceptTheRevoked(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	signer := f.secret("controller-manager-certs").Data["user-signer.key"]
	// The API server's Secret cannot change.
	f.patch(f.secret("apiserver-certs"), `{"immutable":true}`)
	revoked := f.revoke()
	f.Eventually(func() []byte { return f.secret(names.UserAuthority).Data["tls.key"] }).ShouldNot(Equal(signer))
	f.Eventually(f.reconcileFailing).WithArguments(base).Should(MatchError(ContainSubstring("immutable")))
	f.Expect(f.secret("controller-manager-certs").Data["user-signer.key"]).To(Equal(signer))
	f.Expect(f.controlPlane()).NotTo(revoked)
}

func TestASleepingTenantsWakerFollowsARevocation(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.stopForSleep()
	mend := f.breakWaker()
	person, revoked := f.userCertificate(), f.revoke()
	f.Eventually(f.userCertificate).ShouldNot(Equal(person))
	f.quiet()
	f.Expect(f.controlPlane()).NotTo(revoked, "the waker still has the old CA")
	f.Expect(f.secret("waker-certs").Data[workload.ClientCAFile]).To(Equal(f.secret("apiserver-certs").Data[workload.ClientCAFile]))
	mend()
	f.Eventually(f.controlPlane).Should(And(revoked, HaveField("Annotations", HaveKey(keys.Asleep))))
}

func TestARevocationReplacesAClusterCAThatSignedForPeople(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	// The first release made such a CA, and gave people the provider's own certificate.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.Expect(err).NotTo(HaveOccurred())
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "kubernetes", NotBefore: time.Now().Add(-time.Hour)}, key)
	f.Expect(err).NotTo(HaveOccurred())
	var old pki.Pair
	old.Cert, err = certutil.EncodeCertificates(cert)
	f.Expect(err).NotTo(HaveOccurred())
	old.Key, err = keyutil.MarshalPrivateKeyToPEM(key)
	f.Expect(err).NotTo(HaveOccurred())
	ca := f.secret("ca")
	ca.Data = old.Data()
	f.Expect(f.c.Update(f.ctx, ca)).To(Succeed())
	f.Eventually(func() []byte { return f.kubeconfig().CAData }).Should(Equal(old.Cert))
	f.quiet()
	f.settle()
	handedOut := f.kubeconfig().CertData
	f.Expect(f.accepts(handedOut)).To(BeTrue())

	revoked := f.revoke()
	f.Eventually(f.controlPlane).Should(HaveField("Status.Rotation.Phase", v1alpha1.Trusting))
	f.quiet()
	meanwhile := f.userCertificate()
	f.settle()
	f.Expect(f.controlPlane()).To(And(revoked, HaveField("Status.Rotation.Secrets", ConsistOf("demo-ca"))))
	f.Expect([]bool{f.accepts(handedOut), f.accepts(meanwhile), f.accepts(f.userCertificate())}).To(Equal([]bool{false, false, true}))
}

func TestAnEarlierTenantsUserCAIsNotTakenUp(t *testing.T) {
	f := newFixture(t)
	pair, err := pki.NewAuthority("users", time.Now())
	f.Expect(err).NotTo(HaveOccurred())
	left := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "demo-user-authority", Labels: f.Labels("")}, Data: pair.Data()}
	left.Data[userca.TenantFile] = []byte("another")
	f.Expect(f.c.Create(f.ctx, left)).To(Succeed())
	f.create()
	f.settle()
	f.Expect(string(f.secret("apiserver-certs").Data[workload.ClientCAFile])).NotTo(ContainSubstring(string(pair.Cert)))
}
