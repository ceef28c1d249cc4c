package integration_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestDoctorFailsWithARemedyUntilAllIsWell(t *testing.T) {
	u := newUser(t)
	u.readyTenant()
	doctor := func(code int) []string {
		c := u.start("doctor")
		u.Expect(<-c.exit).To(Equal(code), string(c.out.Contents()))
		return words(string(c.out.Contents()))
	}
	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"), isFalse("NetworkIsolated", infrav1.NotEnforcedReason, ""))
	u.Expect(doctor(1)).To(ContainElements(
		HavePrefix("Kubernetes OK v1."), HavePrefix("Cluster API Failed"), "Provider Failed There is no Deployment nested-manager",
		HavePrefix("Storage Failed"), HavePrefix("Remedy: kubectl annotate storageclass"), HavePrefix("Network policies Failed"),
	))

	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"), isFalse("NetworkIsolated", infrav1.OpenProfileReason, ""))
	u.Expect(doctor(1)).To(ContainElement(HavePrefix("Network policies Unknown")))

	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"), metav1.Condition{Type: "NetworkIsolated", Status: "True", Reason: infrav1.EnforcedReason, LastTransitionTime: metav1.Now()})
	class := &storagev1.StorageClass{Provisioner: "a", ObjectMeta: metav1.ObjectMeta{Name: "fast", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}}
	u.Expect(super.Create(u.ctx, class)).To(Succeed())
	for name, provider := range map[string]string{"core": "cluster-api", "nested-manager": "control-plane-nested", "nested-syncer": "control-plane-nested", "nested-vn-agent": "control-plane-nested"} {
		d := u.deploy(t, name, provider)
		doctor(1)
		d.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		u.Expect(super.Status().Update(u.ctx, d)).To(Succeed())
	}
	for _, name := range []string{"nested-cell-node", "nested-waker"} {
		optional := u.deploy(t, name, "control-plane-nested")
		u.Expect(doctor(1)).To(ContainElement("Provider Failed " + name + " has no available pod"))
		optional.Spec.Replicas = new(int32(0))
		u.Expect(super.Update(u.ctx, optional)).To(Succeed())
	}
	u.Expect(doctor(0)).To(ContainElements("Provider OK v1.2.3 in "+u.namespace, "Network policies OK They are enforced"))
	u.Expect(u.prints("version")).To(HaveSuffix("Provider: v1.2.3\n"))

	u.succeeds("create", "given")
	u.Expect(super.Delete(u.ctx, u.controlPlane("given"))).To(Succeed())
	brief, _, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: "given", MaxAge: 24 * time.Hour})
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(super.Create(u.ctx, &corev1.Secret{ObjectMeta: u.meta("given-kubelet-client"), Data: map[string][]byte{"tls.crt": brief}})).To(Succeed())
	u.Expect(doctor(1)).To(ContainElement("Certificates Failed One expires within 30 days in the adopted " + u.namespace + "/given"))

	controlPlane := u.controlPlane("demo")
	controlPlane.Status.AuthorityExpiresAt = metav1.NewTime(time.Now().AddDate(0, 0, 29))
	u.Expect(super.Status().Update(u.ctx, controlPlane)).To(Succeed())
	u.Expect(doctor(1)).To(ContainElement("Certificates Failed One expires within 30 days in " + u.namespace + "/demo"))
}
