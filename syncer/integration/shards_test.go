package integration

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestATenantMovesBetweenShardsWithAllThatItHas(t *testing.T) {
	t.Parallel()
	own := ownTenant(t, infrav1.TenantProfileSpec{})
	s := newSpace(t, own)
	home := side{super.Admin, s.WithT, s.ctx, metav1.NamespaceDefault}
	move := func(to string) {
		change(home, own.Name, func(nc *infrav1.NestedCluster) { nc.Labels[keys.Shard] = to })
	}
	on := func(name string) OmegaMatcher { return HaveField("Labels", HaveKeyWithValue(keys.Shard, name)) }
	settled := func(name string) {
		await[*infrav1.NestedCluster](home, own.Name, HaveField("Status.Shard", infrav1.ShardStatus{Name: name}))
		s.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))
	}
	reader := s.podWithToken("reader")
	reader.Spec.Volumes = append(reader.Spec.Volumes, corev1.Volume{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "data"}}})
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("data")})
	copied := s.run(reader, "10.7.0.1")
	doomed := s.pod("doomed")
	s.run(doomed, "10.7.0.2")
	digests := func() (all []string) {
		for _, copied := range []client.Object{
			await[*corev1.Pod](s.inSuper, "reader"), await[*corev1.Secret](s.inSuper, "data"), await[*corev1.Secret](s.inSuper, podtranslate.TokenSecret(reader.UID)),
		} {
			all = append(all, copied.GetAnnotations()[keys.Hash])
		}
		return all
	}
	unmoved := digests()

	move("other")
	s.Eventually(own.ready).Should(HaveField("Reason", infrav1.MovingReason))
	s.inTenant.remove(doomed, client.GracePeriodSeconds(0))
	s.inTenant.create(s.pod("late"))
	s.Consistently(absent[*corev1.Pod](s.inSuper, "late")).Should(BeTrue())

	other, err := newProcess()
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { s.Expect(other.remove()).To(Succeed()) })
	_, host, err := kubeconfigOf(own.server)
	other.shard = "other"
	other.route(own.address, host)
	s.Expect(errors.Join(err, other.start())).To(Succeed())
	settled("other")
	await[*corev1.Pod](s.inSuper, "late", on("other"))
	await[*corev1.Pod](s.inSuper, "doomed", HaveField("DeletionTimestamp", Not(BeNil())))
	await[*corev1.Secret](s.inSuper, "data", on("other"))
	await[*corev1.Namespace](s.inSuper, s.inSuper.namespace, on("other"))
	s.Consistently(digests).Should(Equal(unmoved), "a move writes each copy once")

	replaceByAStandby(s, other)

	// A shard that cannot let go keeps the tenant for as long as it has a leader.
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: shardlease.Name("other")},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("other"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(600))},
	}
	home.create(lease)
	s.Expect(other.stop()).To(Succeed())
	move("0")
	s.Consistently(get[*corev1.Pod](s.inSuper, "reader")).Should(on("other"))
	lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(-time.Hour)))
	s.Expect(super.Admin.Update(s.ctx, lease)).To(Succeed())
	settled("0")

	s.Consistently(get[*corev1.Pod](s.inSuper, "reader")).Should(And(on("0"), HaveField("UID", copied.UID), HaveField("DeletionTimestamp", BeNil())))
	await[*corev1.Pod](s.inTenant, "reader", HaveField("UID", reader.UID), HaveField("Status.Phase", corev1.PodRunning))
}

func TestACopyWithAnotherShardsLabelIsTakenBack(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	s.inTenant.create(s.pod("astray"))
	first := await[*corev1.Pod](s.inSuper, "astray")
	change(s.inSuper, "astray", func(p *corev1.Pod) { p.Labels[keys.Shard] = "former" })
	await[*corev1.Pod](s.inSuper, "astray", HaveField("Labels", HaveKeyWithValue(keys.Shard, "0")), HaveField("UID", first.UID))
}

// It is not parallel, as the window is that of all tenants.
func TestABacklogOfPodsStaysOutOfTheSchedulersQueue(t *testing.T) {
	const window, backlog = 32, 100
	greedy, small := newSpace(t, trusted), newSpace(t, hardened)
	for i := range backlog {
		greedy.inTenant.create(greedy.pod(fmt.Sprint("pod-", i)))
	}
	small.inTenant.create(small.pod("only"))
	only := await[*corev1.Pod](small.inSuper, "only")
	var copies corev1.PodList
	// No scheduler runs, so each keeps its place for as long as it may.
	greedy.Eventually(func() ([]corev1.Pod, error) {
		err := super.Admin.List(t.Context(), &copies, client.InNamespace(greedy.inSuper.namespace))
		return copies.Items, err
	}).WithPolling(time.Second).Should(HaveLen(backlog))
	inSecond, before := map[int64]int{}, 0
	for _, pod := range copies.Items {
		inSecond[pod.CreationTimestamp.Unix()]++
		if !pod.CreationTimestamp.After(only.CreationTimestamp.Time) {
			before++
		}
	}
	greedy.Expect(inSecond).To(HaveEach(BeNumerically("<=", window)))
	greedy.Expect(before).To(BeNumerically("<", backlog))
}
