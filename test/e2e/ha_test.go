//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func haveVoters(n int) OmegaMatcher {
	return HaveField("Status.Etcd.Members", And(HaveLen(n), HaveEach(HaveField("Learner", false))))
}

// The long tests also measure how long a client's writes pause.
func TestAnHATenantReplacesAnEtcdMemberThatLosesItsVolume(t *testing.T) {
	t.Parallel()
	p := newPlane(t, superNamespace(t), "trio", "{replicas: 2, etcd: {replicas: 3}}")
	p.settle(haveVoters(3))
	p.Expect(p.admin("get", "pods", "-l", keys.Component+"=apiserver", "-o", "jsonpath={..nodeName}")).
		To(And(ContainSubstring("node-1"), ContainSubstring("node-2")))
	s := p.space(metav1.NamespaceDefault)
	s.create(&corev1.ConfigMap{ObjectMeta: s.named("before"), Data: map[string]string{"word": "kept"}})

	claim := read(p.ctx, super, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.meta.Namespace, Name: "data-trio-etcd-1"}})
	lost, err := claim()
	p.Expect(err).NotTo(HaveOccurred())
	lostVolume := lost.Spec.VolumeName
	p.Expect(super.Delete(p.ctx, lost)).To(Succeed())
	p.Eventually(claim).Should(HaveField("Spec.VolumeName", Not(BeElementOf("", lostVolume))))
	p.settle(haveVoters(3))
	p.Eventually(read(p.ctx, s, &corev1.ConfigMap{ObjectMeta: s.named("before")})).Should(HaveField("Data", HaveKeyWithValue("word", "kept")))
}
