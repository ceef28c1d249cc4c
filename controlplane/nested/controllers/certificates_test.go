package controllers

import (
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// bringAuthority stores a new CA as a user would.
func (f *fixture) bringAuthority(suffix string) *corev1.Secret {
	pair, err := pki.NewAuthority("theirs", time.Now())
	f.Expect(err).NotTo(HaveOccurred())
	secret := &corev1.Secret{ObjectMeta: f.meta(f.Cluster + "-" + suffix), Type: clusterv1.ClusterSecretType, Data: pair.Data()}
	secret.Labels = map[string]string{clusterv1.ClusterNameLabel: f.Cluster}
	f.Expect(f.c.Create(f.ctx, secret)).To(Succeed())
	return secret
}

func (f *fixture) parse(pem []byte) *x509.Certificate {
	certs, err := certutil.ParseCertsPEM(pem)
	f.Expect(err).NotTo(HaveOccurred())
	return certs[0]
}

func (f *fixture) kubeconfig() *rest.Config {
	config, err := clientcmd.RESTConfigFromKubeConfig(f.secret("kubeconfig").Data["value"])
	f.Expect(err).NotTo(HaveOccurred())
	return config
}

func TestServingCertificateNamesEveryAddress(t *testing.T) {
	f := newFixture(t)
	f.create(func(cluster *clusterv1.Cluster, _ *v1alpha1.NestedControlPlane) {
		cluster.Spec.ClusterNetwork.ServiceDomain = "tenant.example"
		cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "api.example.com", Port: 443}
	})
	f.settle()
	bundle := f.secret("apiserver-certs").Data
	hosts := []string{"localhost", "127.0.0.1", "api.example.com", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.tenant.example"}
	for _, service := range []string{"demo-apiserver", "demo-apiserver-internal"} {
		hosts = append(hosts, service+"."+f.Namespace+".svc", get[corev1.Service](f, service).Spec.ClusterIP)
	}
	for _, host := range hosts {
		f.Expect(f.parse(bundle["tls.crt"]).VerifyHostname(host)).To(Succeed())
	}
	f.Expect(f.kubeconfig().Host).To(Equal("https://api.example.com:443"))
	f.Expect(f.controlPlane().Status.ServiceAccountIssuers).To(ConsistOf("https://kubernetes.default.svc.tenant.example"))

	serving := &corev1.Secret{}
	f.Expect(f.c.Get(f.ctx, client.ObjectKey{Namespace: installed.Namespace, Name: names.ServingAuthority}, serving)).To(Succeed())
	f.Expect(string(bundle["kubelet-ca.crt"])).To(Equal(string(serving.Data["tls.crt"]) + string(f.secret("ca").Data["tls.crt"])))
}

func TestRenewalReachesPodsAndKeepsThePinnedKey(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	kubelet, admin, etcd := f.secret("kubelet-client"), f.kubeconfig().CertData, f.templateHash(names.Etcd)
	expiry := func() time.Time { return f.controlPlane().Status.CertificateExpiresAt.Time }
	f.Expect(expiry()).To(BeTemporally("~", f.parse(f.secret("etcd-certs").Data["tls.crt"]).NotAfter, time.Minute))

	later := base
	later.Clock = clocktesting.NewFakePassiveClock(time.Now().AddDate(0, 7, 0))
	f.Eventually(func() []byte { f.reconcile(later); return f.kubeconfig().CertData }).ShouldNot(Equal(admin))
	f.Eventually(f.templateHash).WithArguments(names.Etcd).ShouldNot(Equal(etcd))
	renewed := f.secret("kubelet-client")
	f.Expect(renewed.Data["tls.key"]).To(Equal(kubelet.Data["tls.key"]))
	f.Expect(f.parse(renewed.Data["tls.crt"]).NotAfter).To(BeTemporally(">", f.parse(kubelet.Data["tls.crt"]).NotAfter))
	f.Expect(f.secret("apiserver-certs").Data["kubelet-client.crt"]).To(Equal(renewed.Data["tls.crt"]))
}

func TestLostAuthorityIsReportedAndItsSuccessorRollsOut(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	etcd, server := f.templateHash(names.Etcd), f.templateHash(names.APIServer)

	f.Expect(f.c.Delete(f.ctx, f.secret("ca"))).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.CertificatesAvailableCondition, v1alpha1.ReconcileFailedReason, "demo-ca is missing"))
	f.Expect(f.conditions()).To(And(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue), haveCondition(v1alpha1.ReadyCondition, metav1.ConditionFalse)))

	theirs := f.bringAuthority("ca")
	f.settle()
	f.Expect(f.secret("ca").ResourceVersion).To(Equal(theirs.ResourceVersion))
	f.Expect(f.kubeconfig().CAData).To(Equal(theirs.Data["tls.crt"]))
	ca := f.parse(theirs.Data["tls.crt"])
	for _, leaf := range [][]byte{f.kubeconfig().CertData, f.secret("apiserver-certs").Data["tls.crt"], f.secret("controller-manager-certs").Data["tls.crt"]} {
		f.Expect(f.parse(leaf).CheckSignatureFrom(ca)).To(Succeed())
	}
	f.Expect(f.templateHash(names.APIServer)).NotTo(Equal(server))
	f.Expect(f.templateHash(names.Etcd)).To(Equal(etcd))
}

func TestUnusableAuthorityIsNamed(t *testing.T) {
	f := newFixture(t)
	f.patch(f.bringAuthority("etcd"), `{"data":{"tls.key":null}}`)
	f.create()
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.AvailableCondition, v1alpha1.ReconcileFailedReason, "Secret demo-etcd has no usable"))
}
