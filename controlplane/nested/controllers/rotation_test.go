package controllers

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func certificates(pem []byte) int { return bytes.Count(pem, []byte("-----BEGIN")) }

func TestARotationWaitsForEachPhaseToReachEveryPod(t *testing.T) {
	f := newFixture(t)
	f.create(f.withNestedCluster)
	f.change("{expose: {ingress: {host: api.example}}}")
	f.settle()
	old, kubelet, tokenKey := f.secret("ca").Data, f.secret("kubelet-client").Data["tls.crt"], f.syncState().TokenKeyID
	person := f.userCertificate()
	inPhase := func(phase v1alpha1.RotationPhase) OmegaMatcher { return HaveField("Status.Rotation.Phase", phase) }

	at := f.controlPlane().CreationTimestamp.UTC().Format(time.RFC3339)
	f.change(fmt.Sprintf("{rotation: {authoritiesAfter: %q, serviceAccountKeyAfter: %q}}", at, at))
	f.Eventually(func() int { return certificates(f.kubeconfig().CAData) }).Should(Equal(2))
	f.quiet()
	f.Expect(f.controlPlane()).To(inPhase(v1alpha1.Trusting))
	f.Expect(f.secret("ca").Data["tls.key"]).To(Equal(old["tls.key"]))

	f.settle()
	f.Expect(f.controlPlane()).To(inPhase(v1alpha1.Overlapping))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.RotatingCondition, metav1.ConditionTrue, HaveField("Message", ContainSubstring("valid until"))))
	f.Expect(f.parse(f.kubeconfig().CertData).CheckSignatureFrom(f.parse(old["tls.crt"]))).NotTo(Succeed())
	f.Expect(f.secret("apiserver-certs").Data["ca.crt"]).To(ContainSubstring(string(old["tls.crt"])))
	f.Expect(f.secret("kubelet-client").Data["tls.former.crt"]).To(Equal(kubelet))
	f.Expect(f.syncState().TokenKeyID).NotTo(Equal(tokenKey))
	f.Expect(f.userCertificate()).NotTo(Equal(person))
	f.Expect(f.accepts(person)).To(BeTrue())

	f.change("{rotation: {overlapSeconds: 0}}")
	f.Eventually(f.controlPlane).Should(inPhase(v1alpha1.Retiring))
	f.settle()
	f.quiet()
	f.Expect(f.controlPlane()).To(inPhase(v1alpha1.Rotated))
	f.Expect(f.accepts(person)).To(BeFalse())
	f.Expect(f.accepts(f.userCertificate())).To(BeTrue())
	current := f.secret("ca").Data["tls.crt"]
	for _, suffix := range []string{"ca", "etcd", "proxy", "sa", names.UserAuthority} {
		f.Expect(certificates(f.secret(suffix).Data["tls.crt"])).To(Equal(1), suffix)
	}
	for key, kubeconfig := range f.secret("kubeconfig").Data {
		f.Expect(clientcmd.RESTConfigFromKubeConfig(kubeconfig)).To(HaveField("TLSClientConfig.CAData", current), key)
	}
	f.Expect(f.secret("controller-manager-certs").Data["ca.crt"]).To(Equal(current))
	f.Expect(f.secret("kubelet-client").Data).To(HaveLen(2))
	f.Expect(certificates(f.secret("apiserver-certs").Data["tls.crt"])).To(Equal(2), "the leaf and the bridge")
}

func TestABroughtAuthorityIsNotRotated(t *testing.T) {
	f := newFixture(t)
	theirs := f.bringAuthority("ca")
	f.create()
	f.settle()
	f.change(fmt.Sprintf("{rotation: {overlapSeconds: 0, authoritiesAfter: %q}}", f.controlPlane().CreationTimestamp.UTC().Format(time.RFC3339)))
	f.settle()
	f.Expect(f.controlPlane().Status.Rotation).To(And(HaveField("Phase", v1alpha1.Rotated), HaveField("Secrets", ConsistOf("demo-proxy", "demo-etcd", "demo-user-authority"))))
	f.Expect(f.secret("ca").ResourceVersion).To(Equal(theirs.ResourceVersion))
}

func TestAnAuthorityIsRenewedWithItsKey(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	old, later := f.secret("ca").Data, base
	later.Clock = clocktesting.NewFakePassiveClock(time.Now().AddDate(6, 0, 0))
	f.Eventually(func() time.Time { f.reconcile(later); return f.parse(f.secret("ca").Data["tls.crt"]).NotAfter }).
		Should(BeTemporally(">", time.Now().AddDate(15, 0, 0)))
	f.Expect(f.secret("ca").Data["tls.key"]).To(Equal(old["tls.key"]))
}

func TestALostStorageKeyIsNotReplaced(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.Expect(f.controlPlane().Status.Encryption.Complete).To(ConsistOf("secrets"))
	f.Expect(f.c.Delete(f.ctx, f.secret(names.StorageKey))).To(Succeed())
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.CertificatesAvailableCondition, v1alpha1.ReconcileFailedReason, "cannot be read without it"))
	f.Expect(f.absent("demo-storage-key", &corev1.Secret{})).To(BeTrue())
}
