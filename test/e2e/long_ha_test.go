//go:build e2e && long

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// etcdShell is etcd's patch for a shell that can kill the member and empty its volume.
var etcdShell = "patch: {spec: " + fmt.Sprintf(sidecar, ", volumeMounts: [{name: data, mountPath: /volume}]") + "}"

func (p *plane) inMember(ordinal int, script string) (string, error) {
	return p.admin("exec", p.part(fmt.Sprint("etcd-", ordinal)).Name, "-c", "shell", "--", "sh", "-c", script)
}

// destroyMember ends a member as a failed disk would.
func (p *plane) destroyMember(ordinal int) {
	p.THelper()
	p.Expect(p.inMember(ordinal, "killall -STOP etcd && rm -r /volume/* && killall -9 etcd && echo gone")).To(Equal("gone\n"))
}

func (p *plane) etcdLeader() (leader int) {
	p.THelper()
	for leader = range 3 {
		if out, _ := p.inMember(leader, "wget -qO- 127.0.0.1:2381/metrics | grep ^etcd_server_is_leader"); strings.HasSuffix(out, " 1\n") {
			return leader
		}
	}
	p.t.Fatal("no member leads")
	return 0
}

// etcdEvents returns a function for Eventually that counts etcd's steps of one kind.
func (p *plane) etcdEvents(reason string) func() (int, error) {
	return func() (int, error) {
		out, err := p.admin("get", "events", "--field-selector", "involvedObject.kind=NestedEtcd,reason="+reason, "-o", "name")
		return len(strings.Fields(out)), err
	}
}

// awaitStep returns as soon as etcd takes one more step of a kind after act.
func (p *plane) awaitStep(reason string, act func()) {
	p.THelper()
	before, err := p.etcdEvents(reason)()
	p.Expect(err).NotTo(HaveOccurred())
	act()
	p.Eventually(p.etcdEvents(reason), waitTimeout, 100*time.Millisecond).Should(BeNumerically(">", before))
}

func TestLongEtcdGrowsAndShrinks(t *testing.T) {
	withAndWithoutKills(t, func(t *testing.T, interrupt func()) {
		p := newPlane(t, superNamespace(t), "elastic", "{}")
		have := 1
		for _, want := range []int{3, 5, 3, 1} {
			p.whileWriting(fmt.Sprintf("etcd %d to %d", have, want), func() {
				p.awaitStep(map[bool]string{true: "AddLearner", false: "RemoveMember"}[want > have], func() { p.change("{etcd: {replicas: %d}}", want) })
				interrupt()
				p.settle(haveVoters(want))
			})
			p.Eventually(func() ([]string, error) {
				out, err := p.admin("get", "persistentvolumeclaims", "-o", "name")
				return strings.Fields(out), err
			}).Should(HaveLen(want))
			have = want
		}
	})
}

func TestLongAMemberRestartsDuringGrowth(t *testing.T) {
	p := newPlane(t, superNamespace(t), "jumpy", "{}")
	p.whileWriting("etcd 1 to 3, with the second member restarted", func() {
		p.change("{etcd: {replicas: 3}}")
		p.await(HaveField("Status.Etcd.Members", HaveLen(3)))
		p.Expect(p.admin("delete", "pod", "jumpy-etcd-1")).To(ContainSubstring("deleted"))
		p.settle(haveVoters(3))
	})
}

func TestLongManyTenantsStartTogether(t *testing.T) {
	g, namespace, tenants := NewWithT(t), superNamespace(t), []string{"a", "b", "c", "d", "e"}
	for _, name := range tenants {
		createPlane(t, namespace, name, "{etcd: {replicas: 3}}")
	}
	for _, name := range tenants {
		awaitPlane(t, namespace, name).settle(haveVoters(3))
	}
	g.Expect(super.kubectl(t.Context(), "get", "pods", "-n", namespace, "-l", keys.Component+"=etcd", "-o", "jsonpath={..restartCount}")).
		To(WithTransform(strings.Fields, And(HaveLen(3*len(tenants)), HaveEach("0"))))
	g.Expect(super.kubectl(t.Context(), "get", "events", "-n", namespace, "--field-selector=reason=RemoveMember", "-o", "name")).To(BeEmpty())
}

func TestLongAnHATenantKeepsServing(t *testing.T) {
	withAndWithoutKills(t, func(t *testing.T, interrupt func()) {
		p := newPlane(t, superNamespace(t), "sturdy", fmt.Sprintf("{version: %s, replicas: 2, etcd: {replicas: 3, %s}}", parts.Oldest.Version, etcdShell))
		p.Expect(p.admin("get", "poddisruptionbudgets", "-o", "name")).To(And(ContainSubstring("etcd"), ContainSubstring("apiserver"), ContainSubstring("controller-manager")))
		p.Expect(p.admin("get", "pods", "-l", "nested.cluster.x-k8s.io/component=apiserver", "-o", "jsonpath={..nodeName}")).To(And(ContainSubstring("node-1"), ContainSubstring("node-2")))
		s := p.lastingSpace("work")
		s.start(s.pod("client", agnhost, ""))
		p.Eventually(s.sh("client", callAPI)).Should(Equal("200"))

		p.whileWriting("loss of the leader and its data", func() {
			p.awaitStep("RemoveMember", func() { p.destroyMember(p.etcdLeader()) })
			interrupt()
			p.await(haveCondition("Ready", "False"))
			p.settle(haveVoters(3))
		})
		p.whileWriting("deletion of a member's claim", func() {
			p.awaitStep("DeleteVolume", func() {
				p.Expect(p.admin("delete", "persistentvolumeclaim", "data-sturdy-etcd-1", "--wait=false")).To(ContainSubstring("deleted"))
			})
			p.await(haveCondition("Ready", "False"))
			p.settle(haveVoters(3))
		})

		p.Expect(p.tryChange("{version: v1.35.0}")).To(MatchError(ContainSubstring("cannot skip a minor version")))
		p.whileWriting("upgrade from 1.33 to 1.34", func() {
			p.change("{version: %s}", parts.Super.Version)
			p.await(HaveField("Status.Versions", HaveLen(2)))
			interrupt()
			p.settle(HaveField("Status.Version", parts.Super.Version))
		})
		p.Expect(p.api.ServerVersion()).To(HaveField("GitVersion", parts.Super.Version))
		p.Expect(p.tryChange("{version: " + parts.Oldest.Version + "}")).To(MatchError(ContainSubstring("cannot go down")))

		old := *p.config
		p.whileWriting("CA rotation", func() {
			p.nested("rotate", "--ca", "--overlap=0s")
			p.await(HaveField("Status.Rotation.Phase", controlplanev1.Switching))
			interrupt()
			p.settle(HaveField("Status.Rotation.Phase", controlplanev1.Rotated))
		})
		_, err := kubernetes.NewForConfigOrDie(&old).CoreV1().Nodes().List(p.ctx, metav1.ListOptions{})
		p.Expect(err).To(Or(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"), MatchError(ContainSubstring("system:anonymous"))))
		p.reopen()
		p.Expect(string(p.config.CAData)).NotTo(ContainSubstring(string(old.CAData)))
		s = p.space("work")
		p.Eventually(s.sh("client", callAPI+"; cmp -s ca.crt /scratch/ca.crt || echo ' new CA'")).Should(Equal("200 new CA\n"))
		p.Expect(read(p.ctx, s, &corev1.Pod{ObjectMeta: s.named("client")})()).To(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("RestartCount", BeZero()))))
		p.Expect(p.kubectl(p.ctx, "get", "configmap", "-n", "kube-system", "extension-apiserver-authentication", "-o", "jsonpath={.data.client-ca-file}")).
			To(And(HavePrefix(string(p.config.CAData)), WithTransform(func(pem string) int { return strings.Count(pem, "BEGIN") }, Equal(2))), "the tenant's CA and the user CA")
	})
}

func TestLongPodsKeepAccessThroughANewTokenKey(t *testing.T) {
	p := newPlane(t, superNamespace(t), "keyed", "{replicas: 2}")
	s := p.lastingSpace("work")
	legacy := &corev1.Secret{ObjectMeta: s.named("legacy"), Type: corev1.SecretTypeServiceAccountToken}
	legacy.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	s.create(legacy)
	s.start(s.pod("client", agnhost, "while sleep 0.5; do ("+callAPI+"; echo) >> /scratch/codes; done"))
	p.Eventually(read(p.ctx, s, legacy)).Should(HaveField("Data", HaveKey("token")))
	accepted := func(token []byte) (string, error) {
		return p.kubectl(p.ctx, "get", "--raw=/api", "--kubeconfig=/dev/null", "--insecure-skip-tls-verify", "--server="+p.config.Host, "--token="+string(token))
	}
	first := legacy.DeepCopy().Data["token"]
	p.Expect(accepted(first)).To(ContainSubstring("APIVersions"))

	p.nested("rotate", "--service-account-key", "--overlap=100s", "--wait")
	p.Expect(accepted(first)).To(ContainSubstring("APIVersions"))
	p.settle(HaveField("Status.Rotation.Phase", controlplanev1.Rotated))

	p.Expect(accepted(first)).Error().To(MatchError(ContainSubstring("logged in")))
	p.Expect(read(p.ctx, s, legacy)()).NotTo(BeNil())
	p.Expect(accepted(legacy.Data["token"])).To(ContainSubstring("APIVersions"))
	p.Expect(s.sh("client", callAPI)()).To(Equal("200"))
	p.Expect(s.sh("client", "sort -u /scratch/codes")()).To(And(ContainSubstring("200"), Not(ContainSubstring("401"))))
}

func TestLongEtcdRecovers(t *testing.T) {
	p := newPlane(t, superNamespace(t), "frail", "{etcd: {replicas: 3, quotaMiB: 32, "+etcdShell+"}}")
	s := p.lastingSpace("work")
	precious := &corev1.ConfigMap{ObjectMeta: s.named("precious")}
	s.create(precious)

	t.Log("History fills the quota")
	bulk := &corev1.ConfigMap{ObjectMeta: s.named("bulk")}
	s.create(bulk)
	write := func() error {
		bulk.ResourceVersion, bulk.Data = "", map[string]string{"text": time.Now().String() + strings.Repeat("x", 900<<10)}
		return p.Update(p.ctx, bulk)
	}
	p.Eventually(write, waitTimeout, time.Millisecond).Should(MatchError(ContainSubstring("database space exceeded")))
	p.Eventually(write).Should(Succeed())

	t.Log("Live data fills it")
	p.Eventually(func() (*controlplanev1.NestedControlPlane, error) {
		_ = p.Create(p.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: "bulk-"}, Data: bulk.Data})
		return p.controlPlane()
	}).Should(haveCondition("Available", "False", HaveField("Reason", controlplanev1.QuotaExceededReason), HaveField("Message", ContainSubstring("spec.etcd.quotaMiB"))))
	p.change("{etcd: {quotaMiB: 256}}")
	p.settle()
	p.Eventually(write).Should(Succeed())

	t.Log("Two of three members are lost")
	p.destroyMember(0)
	p.destroyMember(1)
	p.await(haveCondition("Available", "False", HaveField("Reason", controlplanev1.QuorumLostReason)))
	p.change("{etcd: {recoverAt: %q}}", time.Now().UTC().Format(time.RFC3339))
	p.settle(haveVoters(3), HaveField("Status.Etcd.RecoveredID", Not(BeEmpty())))
	p.Eventually(read(p.ctx, s, precious.DeepCopy())).Should(HaveField("UID", precious.UID))
	p.Eventually(write).Should(Succeed())
	s.start(s.pod("after", busybox, ""))
}
