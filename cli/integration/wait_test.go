package integration_test

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestWaitShowsProgressUntilBothAreReady(t *testing.T) {
	u := newUser(t)
	c := u.start("create", "demo", "--wait")
	u.setConditions(&controlplanev1.NestedControlPlane{}, isFalse("EtcdAvailable", "Starting", "pulling"))
	u.Eventually(c.errOut).Should(Say("Waiting for etcd"))
	u.setConditions(&controlplanev1.NestedControlPlane{}, isTrue("EtcdAvailable"), isFalse("APIServerAvailable", "ImagePullFailed", "no image"))
	u.Eventually(c.errOut).Should(Say(`APIServerAvailable is False \(ImagePullFailed\): no image`))
	u.setConditions(&controlplanev1.NestedControlPlane{}, isTrue("EtcdAvailable"), isTrue("APIServerAvailable"), isTrue("Available"))
	u.setConditions(&clusterv1.Cluster{}, isTrue("Available"))
	u.setConditions(&infrav1.NestedCluster{}, isFalse("Ready", "Starting", "no DNS yet"))
	u.Eventually(c.errOut).Should(Say("Waiting for the syncer and DNS"))
	u.Expect(c.exit).NotTo(Receive())

	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"))
	u.Eventually(c.exit).Should(Receive(BeZero()))
	u.Expect(strings.Split(strings.TrimSpace(string(c.errOut.Contents())), "\n")).To(HaveLen(4))
}

func TestWaitGivesUpAndKeepsTheTenant(t *testing.T) {
	u := newUser(t)
	c := u.start("create", "demo", "--wait", "--timeout", "1ms")
	u.Expect(<-c.exit).To(Equal(1))
	u.Expect(c.errOut).To(Say(`error: gave up after 1ms waiting for tenant "demo" to be ready: .+`))
	u.Expect(u.objects()).To(ConsistOf(demoObjects))
}

func TestWaitEndsWhenTheTenantIsDeleted(t *testing.T) {
	u := newUser(t)
	c, cluster := u.start("create", "demo", "--wait"), &clusterv1.Cluster{}
	u.read("demo", cluster)
	u.Expect(super.Delete(u.ctx, cluster)).To(Succeed())
	u.Eventually(c.exit).Should(Receive(Equal(1)))
	u.Expect(c.errOut).To(Say("it was deleted"))
}

func TestAnInterruptedWaitSaysWhatHeldIt(t *testing.T) {
	u := newUser(t)
	var interrupt context.CancelFunc
	u.ctx, interrupt = context.WithCancel(u.ctx)
	defer interrupt()
	c := u.start("create", "demo", "--wait")
	u.setConditions(&controlplanev1.NestedControlPlane{}, isFalse("EtcdAvailable", "VolumeNotBound", "no default StorageClass"))
	u.Eventually(c.errOut).Should(Say("no default StorageClass"))
	interrupt()
	u.Expect(<-c.exit).To(Equal(1))
	u.Expect(c.errOut).To(Say("error: interrupted.*no default StorageClass"))
}

func TestWaitEndsAtOnceWhereTenantsCannotBeIsolated(t *testing.T) {
	u := newUser(t)
	c := u.start("create", "demo", "--wait")
	u.setConditions(&infrav1.NestedCluster{}, isFalse("Ready", infrav1.NotEnforcedReason, "set network.isolated: false"))
	u.Eventually(c.exit).Should(Receive(Equal(1)))
	u.Expect(c.errOut).To(Say("error: .*network.isolated: false"))
	u.Expect(u.objects()).To(ConsistOf(demoObjects))
}

func TestCreateWarnsWhereTenantsCannotBeIsolated(t *testing.T) {
	u := newUser(t)
	// The NestedCluster is left from an earlier try, so that its status need not come in time.
	nestedCluster := &infrav1.NestedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: "demo"}}
	nestedCluster.Spec.Profile = infrav1.DefaultProfile
	u.Expect(super.Create(u.ctx, nestedCluster)).To(Succeed())
	u.setConditions(&infrav1.NestedCluster{}, isFalse("Ready", infrav1.NotEnforcedReason, "set network.isolated: false"))
	c := u.start("create", "demo")
	u.Eventually(c.exit).Should(Receive(BeZero()))
	u.Expect(c.errOut).To(Say("Warning: .*network.isolated: false"))
}
