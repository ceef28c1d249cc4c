//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// One tenant goes through all that would disturb the shared ones.
func TestATenantsLife(t *testing.T) {
	t.Parallel()
	subject := generateTenant(t, superNamespace(t), "life")
	t.Run("clusterctl generate cluster gives a working tenant", func(t *testing.T) {
		s := newSpace(t, subject)
		s.start(s.pod("first", agnhost, "echo alive"))
		s.Eventually(s.logs("first", corev1.PodLogOptions{})).Should(Equal("alive\n"))
		s.Eventually(s.sh("first", "dig +short +search kubernetes.default")).Should(MatchRegexp(`^[0-9.]+\n$`))
	})
	t.Run("the data outlives the etcd pod", func(t *testing.T) { dataOutlivesEtcd(newSpace(t, subject)) })
	t.Run("a spec change is rolled out", func(t *testing.T) { specChangeRollsOut(newSpace(t, subject)) })
	t.Run("a purge leaves nothing", func(t *testing.T) { deletionLeavesNothing(t, subject) })
}

func generateTenant(t *testing.T, namespace, name string) *tenant {
	g, ctx := NewWithT(t), t.Context()
	version, err := super.api.ServerVersion()
	g.Expect(err).NotTo(HaveOccurred())
	manifests, err := super.command(ctx, "", "clusterctl", "generate", "cluster", name,
		"--infrastructure", "nested", "--target-namespace", namespace, "--kubernetes-version", version.GitVersion)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(super.command(ctx, manifests, "kubectl", "apply", "-f", "-")).To(ContainSubstring("created"))

	cluster := &clusterv1.Cluster{}
	cluster.Namespace, cluster.Name = namespace, name
	nestedCluster := &infrav1.NestedCluster{ObjectMeta: cluster.ObjectMeta}
	g.Eventually(read(ctx, super, cluster)).Should(haveCondition(clusterv1.AvailableCondition, "True"))
	g.Eventually(read(ctx, super, nestedCluster)).Should(haveCondition(infrav1.ReadyCondition, "True"))
	subject, err := openTenant(ctx, namespace, name)
	g.Expect(err).NotTo(HaveOccurred())
	return subject
}

func dataOutlivesEtcd(s *space) {
	s.create(&corev1.ConfigMap{ObjectMeta: s.named("memory"), Data: map[string]string{"word": "kept"}})
	etcd, err := read(s.ctx, super, &corev1.Pod{ObjectMeta: s.part("etcd-0")})()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(super.Delete(s.ctx, etcd)).To(Succeed())
	s.Eventually(read(s.ctx, super, &corev1.Pod{ObjectMeta: s.part("etcd-0")})).
		Should(And(HaveField("UID", Not(Equal(etcd.UID))), haveCondition("Ready", "True")))

	// A write is never answered from the API server's cache.
	memory := &corev1.ConfigMap{ObjectMeta: s.named("memory")}
	more := client.RawPatch(types.MergePatchType, []byte(`{"data": {"more": "added"}}`))
	s.Eventually(func() error { return s.Patch(s.ctx, memory, more) }).Should(Succeed())
	s.Expect(memory.Data).To(Equal(map[string]string{"word": "kept", "more": "added"}))
}

func specChangeRollsOut(s *space) {
	plane, err := read(s.ctx, super, &controlplanev1.NestedControlPlane{ObjectMeta: s.meta})()
	s.Expect(err).NotTo(HaveOccurred())
	patch, memory := client.MergeFrom(plane.DeepCopy()), resource.MustParse("300Mi")
	plane.Spec.APIServer.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: memory}
	s.Expect(super.Patch(s.ctx, plane, patch)).To(Succeed())

	s.Eventually(read(s.ctx, super, plane)).Should(And(
		haveCondition(controlplanev1.ReadyCondition, "True", HaveField("ObservedGeneration", plane.Generation)),
		haveCondition(clusterv1.RollingOutCondition, "False"),
	))
	server, err := read(s.ctx, super, &corev1.Pod{ObjectMeta: s.part("apiserver-0")})()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(server.Spec.Containers[0].Resources.Requests.Memory().String()).To(Equal(memory.String()))

	// The test's own connection went with the old pod.
	s.Eventually(read(s.ctx, s, &corev1.ServiceAccount{ObjectMeta: s.named("default")})).ShouldNot(BeNil())
	s.start(s.pod("after", busybox, ""))
}

func deletionLeavesNothing(t *testing.T, subject *tenant) {
	// In the default namespace, since no tenant will be left to delete one of the test's.
	s := &space{WithT: NewWithT(t), tenant: subject, ctx: t.Context(), namespace: "default"}
	s.create(&corev1.Service{ObjectMeta: s.named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	s.start(s.pod("running", busybox, ""))
	s.start(s.cellPod("apart", busybox, ""))
	cell := s.cellOf("apart")
	traces := func() ([]string, error) { return tracesOf(s.ctx, subject) }
	for _, kind := range []string{"namespace", "pod", "secret", "service", "statefulset.apps", "persistentvolumeclaim", "persistentvolume"} {
		s.Expect(traces()).To(ContainElement(HavePrefix(kind + "/")))
	}

	s.Expect(deleteTenant(s.ctx, subject.meta.Namespace, subject.meta.Name)).To(Succeed())
	// Only volumes may outlast the wait: their provisioner deletes them after the claims.
	s.Expect(traces()).NotTo(ContainElement(Not(HavePrefix("persistentvolume/"))))
	s.Eventually(traces).Should(BeEmpty())
	s.Eventually(vmsOf(cell.Name)).Should(oneVM(ec2.Terminated))
}

// tracesOf lists, as "kind/name", all that the super cluster has of a tenant that is alone in its namespace.
func tracesOf(ctx context.Context, subject *tenant) ([]string, error) {
	const kinds = "pods,secrets,services,statefulsets,persistentvolumeclaims"
	namespace := subject.meta.Namespace
	var traces []string
	for _, args := range [][]string{
		{kinds + ",clusters.cluster.x-k8s.io,nestedclusters,nestedcontrolplanes,nestedetcds,nestedapiservers,nestedcontrollermanagers", "-n", namespace, "-o", "name"},
		{kinds + ",configmaps,namespaces", "-A", "-l", keys.Tenant + "=" + subject.mapping.ID, "-o", "name"},
		{"secrets,persistentvolumes", "-A", "-l", keys.RetainedFor + "=" + subject.mapping.ID, "-o", "name"},
		{"deletedtenantrecords", "--field-selector", "metadata.name=" + subject.mapping.ID, "-o", "name"},
	} {
		out, err := super.kubectl(ctx, append([]string{"get"}, args...)...)
		if err != nil {
			return nil, err
		}
		traces = slices.AppendSeq(traces, strings.FieldsSeq(out))
	}
	var volumes corev1.PersistentVolumeList
	if err := super.List(ctx, &volumes); err != nil {
		return nil, fmt.Errorf("listing volumes: %w", err)
	}
	for _, volume := range volumes.Items {
		if claim := volume.Spec.ClaimRef; claim != nil && claim.Namespace == namespace {
			traces = append(traces, "persistentvolume/"+volume.Name)
		}
	}
	return traces, nil
}
