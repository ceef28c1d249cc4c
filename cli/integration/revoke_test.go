package integration_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestKubeconfigIsThatForPeople(t *testing.T) {
	u := newUser(t)
	stored := &corev1.Secret{ObjectMeta: u.meta("demo-kubeconfig"), Data: map[string][]byte{}}
	for key, token := range map[string]string{"value": "the-syncers", names.UserKubeconfig: "peoples"} {
		text, err := clientcmd.Write(api.Config{
			Clusters:       map[string]*api.Cluster{"demo": {Server: "https://" + ownAddress}},
			AuthInfos:      map[string]*api.AuthInfo{"admin": {Token: token}},
			Contexts:       map[string]*api.Context{"admin@demo": {Cluster: "demo", AuthInfo: "admin"}},
			CurrentContext: "admin@demo",
		})
		u.Expect(err).NotTo(HaveOccurred())
		stored.Data[key] = text
	}
	u.Expect(super.Create(u.ctx, stored)).To(Succeed())
	out, _ := u.succeeds("kubeconfig", "demo")
	u.Expect(out).To(Equal(string(stored.Data[names.UserKubeconfig])))
}

func TestRevokeSucceedsOnlyOnceItIsInEffect(t *testing.T) {
	u := newUser(t)
	u.Expect(u.fails("revoke", "demo")).To(ContainSubstring(`"demo" not found`))
	u.succeeds("create", "demo")
	impatient := u.start("revoke", "demo", "--timeout=1s")
	u.Eventually(impatient.exit).Should(Receive(Equal(1)))
	u.Expect(string(impatient.errOut.Contents())).To(ContainSubstring("waiting for the revocation"))
	first := u.controlPlane("demo").Spec.Rotation.UserCredentialsAfter

	waiting := u.start("revoke", "demo")
	u.Eventually(u.controlPlane).WithArguments("demo").Should(HaveField("Spec.Rotation.UserCredentialsAfter.Time", BeTemporally(">", first.Time)))
	cp := u.controlPlane("demo")
	cp.Status.ObservedGeneration, cp.Status.Rotation.UserCredentialsAfter = cp.Generation, cp.Spec.Rotation.UserCredentialsAfter
	u.Expect(super.Status().Update(u.ctx, cp)).To(Succeed())
	u.Eventually(waiting.exit).Should(Receive(Equal(0)))
	u.Expect(string(waiting.errOut.Contents())).To(ContainSubstring("ServiceAccount tokens, role bindings, pods and webhooks"), "it says what remains")
}
