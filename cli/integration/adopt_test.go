package integration_test

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// The control plane is the super cluster's own, which has no nodes.
func TestAdoptRefusesWhatWouldDoHarm(t *testing.T) {
	u, pair, authority := newUser(t), filepath.Join(t.TempDir(), "pair.pem"), filepath.Join(t.TempDir(), "ca.pem")
	u.Expect(os.WriteFile(pair, slices.Concat(admin.CertData, admin.KeyData), 0o600)).To(Succeed())
	u.Expect(os.WriteFile(authority, admin.CAData, 0o600)).To(Succeed())
	service := &corev1.Service{ObjectMeta: u.meta("api"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}}}
	u.Expect(super.Create(u.ctx, service)).To(Succeed())
	u.Expect(super.Create(u.ctx, &corev1.Service{ObjectMeta: u.meta("other"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 6443}}}})).To(Succeed())
	adopt := func(name string, more ...string) []string {
		return append([]string{"adopt", name, "--from", u.kubeconfig, "--service=api", "--kubelet-client-certificate", pair}, more...)
	}
	u.Expect(u.fails(adopt("demo")...)).To(ContainSubstring("no route"))
	server, err := url.Parse(admin.Host)
	u.Expect(err).NotTo(HaveOccurred())
	u.network = map[string]string{server.Host: server.Host}
	for flag, want := range map[string]string{
		"--service=other": "port 443", "--from=" + pair: "--from", "--kubelet-client-certificate=" + authority: "a CA's", "--profile=absent": "no such TenantProfile",
	} {
		u.Expect(u.fails(adopt("demo", flag)...)).To(ContainSubstring(want))
	}
	node := &corev1.Node{ObjectMeta: u.meta("worker")}
	u.Expect(super.Create(u.ctx, node)).To(Succeed())
	u.Expect(u.fails(adopt("demo")...)).To(ContainSubstring("has nodes"))
	u.Expect(super.Delete(u.ctx, node)).To(Succeed())
	u.succeeds(adopt("demo", "--dry-run=server")...)
	for flag, file := range map[string]string{"--from": u.kubeconfig, "--kubelet-client-certificate": pair} {
		text, err := os.ReadFile(file)
		u.Expect(err).NotTo(HaveOccurred())
		for _, saved := range []string{"\ufeff" + string(text), u.asPowerShellSaves(string(text))} {
			u.Expect(os.WriteFile(file+".saved", []byte(saved), 0o600)).To(Succeed())
			u.succeeds(adopt("demo", "--dry-run=server", flag, file+".saved")...)
		}
	}
	u.Expect(u.objects()).To(BeEmpty())

	u.succeeds(adopt("demo")...)
	waiting := u.start(adopt("demo", "--wait", "--timeout=1s")...)
	u.Expect(<-waiting.exit).To(Equal(1))
	u.Expect(string(waiting.errOut.Contents())).To(MatchRegexp(`(?s)Waiting for Cluster API and the syncer.*gave up.*controller running\?`))
	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"))
	u.succeeds(adopt("demo", "--wait", "--timeout=20s")...)
	var kubeconfig, certificate corev1.Secret
	u.read("demo-kubeconfig", &kubeconfig)
	u.read("demo-kubelet-client", &certificate)
	u.Expect(kubeconfig).To(And(HaveField("Annotations", HaveKeyWithValue(keys.InternalAddress, service.Spec.ClusterIP)), HaveField("OwnerReferences", HaveLen(1))))
	u.Expect(certificate.Data).To(Equal(map[string][]byte{"tls.crt": admin.CertData}))
	// The certificate lasts days, which would fail the test of doctor.
	u.Expect([]error{super.Delete(u.ctx, &kubeconfig), super.Delete(u.ctx, &certificate)}).To(HaveEach(Succeed()))

	u.succeeds("create", "ours")
	u.Expect(u.fails(adopt("ours")...)).To(ContainSubstring("AlreadyExists"))
}
