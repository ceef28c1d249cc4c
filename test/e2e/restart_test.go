//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// It is not parallel, as it takes the syncer away from every tenant.
func TestASyncerRestartRestartsNoPod(t *testing.T) {
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	pod := s.start(s.pod("steady", busybox, ""))
	// The tenant's DNS is watched too. Other namespaces may be what an earlier test is deleting.
	containers := func() (ids []string) {
		for _, namespace := range []string{s.namespace, "kube-system"} {
			var list corev1.PodList
			s.Expect(super.List(s.ctx, &list, client.InNamespace(red.mapping.Namespace(namespace)), client.HasLabels{keys.Tenant})).To(Succeed())
			for _, p := range list.Items {
				s.Expect(p.DeletionTimestamp).To(BeNil(), p.Name)
				for _, status := range p.Status.ContainerStatuses {
					ids = append(ids, string(p.UID)+" "+status.ContainerID)
				}
			}
		}
		return ids
	}
	syncers := func() ([]corev1.Pod, error) {
		var list corev1.PodList
		err := super.List(s.ctx, &list, client.InNamespace(providerNamespace), client.MatchingLabels{"app.kubernetes.io/name": names.Syncer})
		return list.Items, err
	}
	before := containers()
	s.Expect(before).To(ContainElement(HaveSuffix(pod.Status.ContainerStatuses[0].ContainerID)))
	old, err := syncers()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(old).NotTo(BeEmpty())

	// All at once, so that the next leader starts cold.
	for _, syncer := range old {
		s.Expect(super.Delete(s.ctx, &syncer)).To(Succeed())
	}
	for _, syncer := range old {
		s.Eventually(syncers).ShouldNot(ContainElement(HaveField("UID", syncer.UID)))
	}
	s.Expect(super.kubectl(s.ctx, "rollout", "status", "-n", providerNamespace, "deployment/"+names.Syncer)).To(ContainSubstring("successfully"))

	// The new syncer has been through the old pod once it has carried a change of it, and is at work once it runs another.
	patch := client.MergeFrom(pod.DeepCopy())
	pod.Labels = map[string]string{"after": "restart"}
	s.Expect(s.Patch(s.ctx, pod, patch)).To(Succeed())
	s.Eventually(read(s.ctx, super, &corev1.Pod{ObjectMeta: s.copyMeta("steady")})).Should(HaveField("Labels", HaveKey("after")))
	s.start(s.pod("later", busybox, ""))

	s.Expect(containers()).To(ContainElements(before))
	s.Expect(read(s.ctx, s, pod)()).To(And(haveCondition("Ready", "True"), HaveField("Status.ContainerStatuses", ConsistOf(HaveField("RestartCount", BeZero())))))
}
