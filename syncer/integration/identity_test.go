package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// Identity webhooks act on a pod's labels and annotations, and take the cloud's role from its ServiceAccount's.
func TestIdentityWebhooksOfTheSuperClusterFindNoRole(t *testing.T) {
	t.Parallel()
	const role, use = "eks.amazonaws.com/role-arn", "azure.workload.identity/use"
	for in, allowed := range map[*tenant]bool{hardened: false, trusted: true} {
		t.Run(in.Name, func(t *testing.T) {
			s := newSpace(t, in)
			annotations := map[string]string{role: "arn:aws:iam::111122223333:role/admin"}
			account := &corev1.ServiceAccount{ObjectMeta: s.inTenant.named("app")}
			account.Annotations = annotations
			pod := s.pod("app")
			pod.Spec.ServiceAccountName, pod.Annotations, pod.Labels = account.Name, annotations, map[string]string{use: "true"}
			s.inTenant.create(account, pod)

			copied := await[*corev1.Pod](s.inSuper, pod.Name)
			s.Expect(HaveKey(role).Match(copied.Annotations)).To(Equal(allowed))
			s.Expect(HaveKey(use).Match(copied.Labels)).To(Equal(allowed))
			s.Expect(copied.Spec.ServiceAccountName).To(Satisfy(mapping.IsOwn))
			s.Expect(copied.Spec.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
			for key := range await[*corev1.ServiceAccount](s.inSuper, copied.Spec.ServiceAccountName).Annotations {
				s.Expect(key).To(HavePrefix(keys.Prefix))
			}
			s.Consistently(absent[*corev1.ServiceAccount](s.inSuper, account.Name)).Should(BeTrue())
		})
	}
}
