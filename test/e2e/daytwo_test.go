//go:build e2e

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// callAPI is what a pod with client-go does: it reads the CA once, and its token each time.
const callAPI = `cd /var/run/secrets/kubernetes.io/serviceaccount; cp -n ca.crt /scratch/; ` +
	`curl -sS -m 5 --cacert /scratch/ca.crt -H "Authorization: Bearer $(cat token)" -o /dev/null -w '%{http_code}' https://kubernetes.default.svc/api`

func TestATenantSleepsAndARequestWakesIt(t *testing.T) {
	t.Parallel()
	p := newPlane(t, superNamespace(t), "dozy", "{}")
	s := p.lastingSpace("work")
	s.keep("db", "before")
	bare := s.start(s.pod("bare", busybox, ""))

	p.nested("sleep", "--wait")
	p.Eventually(p.running).Should(BeEmpty())
	p.Expect(p.admin("nested", "list")).To(MatchRegexp(`(?m)^dozy +Asleep `))

	// On a busy machine one kubectl call may time out. TestLongSleep checks that the first succeeds.
	p.Eventually(func() (string, error) { return p.kubectl(p.ctx, "get", "pods", "-n", "work") }).Should(ContainSubstring("db-0"))
	p.Eventually(s.kept("db")).Should(Equal("before\n"))
	p.Eventually(s.sh("bare", "nslookup kubernetes.default.svc.cluster.local")).Should(ContainSubstring("Name:"))
	p.Expect(read(p.ctx, s, &corev1.Pod{ObjectMeta: s.named("bare")})()).To(HaveField("UID", bare.UID))

	t.Log("With its pods kept, its DNS answers, and a pod's request wakes it")
	s.start(s.pod("caller", agnhost, ""))
	p.sleepKeepingPods()
	p.Expect(p.inCopy("work", "bare", "nslookup kubernetes.default.svc.cluster.local")).To(ContainSubstring("Name:"))
	p.Expect(p.controlPlane()).To(HaveField("Status.KeepsPods", true))
	p.Eventually(p.inCopy).WithArguments("work", "caller", callAPI).Should(Equal("200"))
	p.Expect(p.controlPlane()).To(HaveField("Annotations", Not(HaveKey(keys.Asleep))))
}

// sleepKeepingPods returns when the control plane has no pod.
func (p *plane) sleepKeepingPods() {
	p.THelper()
	p.nested("sleep", "--keep-pods", "--wait")
	p.Eventually(p.running).ShouldNot(ContainElement(HavePrefix(p.meta.Name + "-")))
}

// inCopy runs a script in a pod by way of the super cluster, so that the tenant's API server is not called.
func (p *plane) inCopy(namespace, pod, script string) (string, error) {
	return super.kubectl(p.ctx, "exec", "-n", p.mapping.Namespace(namespace), pod, "-c", "main", "--", "sh", "-c", script)
}

func TestARestoreInPlaceDeletesNoNewerVolume(t *testing.T) {
	t.Parallel()
	p := newPlane(t, superNamespace(t), "past", "{lifetime: {deletionProtection: true}}")
	for _, kind := range []string{"clusters.cluster.x-k8s.io", "nestedcluster", "nestedcontrolplane"} {
		p.Expect(p.admin("delete", kind, "past")).Error().To(MatchError(ContainSubstring("the tenant is protected")))
	}
	shelf := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.meta.Namespace, Name: "shelf"}, Spec: smallClaim()}
	p.Expect(super.Create(p.ctx, shelf)).To(Succeed())
	s := p.lastingSpace("old")
	s.keep("db", "old")
	secret := &corev1.Secret{ObjectMeta: s.named("password"), StringData: map[string]string{"word": "first"}}
	s.create(secret)
	p.nested("backup", "--claim=shelf", "--name=monday", "--wait")

	p.Expect(p.Delete(p.ctx, secret)).To(Succeed())
	later := p.lastingSpace("later")
	newer := map[*space]string{s: s.keep("cache", "newer"), later: later.keep("cache", "newer")}
	before := &corev1.NamespaceList{}
	p.Expect(p.List(p.ctx, before)).To(Succeed())
	p.nested("restore", "--from=monday", "--in-place", "--wait")

	p.Expect(read(p.ctx, s, secret)()).To(HaveField("Data", HaveKeyWithValue("word", []byte("first"))))
	p.Expect(p.Get(p.ctx, client.ObjectKey{Name: "later"}, &corev1.Namespace{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	after := &corev1.NamespaceList{}
	p.Expect(p.List(p.ctx, after)).To(Succeed())
	p.Expect(len(after.ResourceVersion)).To(BeNumerically(">", len(before.ResourceVersion)), "the revision is bumped")
	p.Eventually(s.kept("db")).Should(Equal("old\n"))
	for in, volume := range newer {
		p.Eventually(read(p.ctx, super, &corev1.PersistentVolumeClaim{ObjectMeta: in.copyMeta("scratch-cache-0")})).Should(And(
			HaveField("Labels", HaveKey(keys.SetAside)), HaveField("DeletionTimestamp", BeNil()), HaveField("Spec.VolumeName", volume)))
	}

	// A new claim of the same name gets the data back.
	later = p.lastingSpace("later")
	p.Expect(later.keep("cache", "again")).To(BeElementOf(slices.Collect(maps.Values(newer))))
	p.Expect(later.kept("cache")()).To(Equal("newer\nagain\n"))

	p.change("{lifetime: {deletionProtection: false, ttlSeconds: 1}}")
	p.Eventually(func() error { _, err := p.controlPlane(); return err }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	p.Expect(read(p.ctx, super, &controlplanev1.NestedBackup{ObjectMeta: metav1.ObjectMeta{Namespace: p.meta.Namespace, Name: "monday"}})()).
		To(HaveField("Status.Phase", controlplanev1.BackupCompleted))
}

func TestConnectAndShortLivedKubeconfigs(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	p := &plane{WithT: NewWithT(t), tenant: red, t: t, ctx: t.Context()}
	p.Expect(p.nested("connect", "--", "kubectl", "auth", "whoami")).To(ContainSubstring("kubernetes-admin"))
	p.Expect(p.nested("connect", "--", "kubectl", "config", "view")).To(ContainSubstring("server: https://127.0.0.1:"))
	p.Expect(p.admin("nested", "connect", "red", "--", "sh", "-c", "exit 7")).Error().To(MatchError(ContainSubstring("exit status 7")))

	path := filepath.Join(t.TempDir(), "kubeconfig")
	p.Expect(os.WriteFile(path, []byte(p.nested("kubeconfig", "--for=ci, $(x)", "--group=a,b", "--group=c", "--ttl=20m")), 0o600)).To(Succeed())
	ci, err := connect(path)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(ci.kubectl(p.ctx, "auth", "whoami", "-o", "json")).To(And(ContainSubstring(`"ci, $(x)"`), ContainSubstring(`"a,b"`), ContainSubstring(`"c"`)))
	p.Expect(ci.kubectl(p.ctx, "get", "secrets")).Error().To(MatchError(ContainSubstring("Forbidden")))
	p.Expect(certutil.ParseCertsPEM(ci.config.CertData)).To(ConsistOf(HaveField("NotAfter", BeTemporally("~", time.Now().Add(20*time.Minute), 5*time.Minute))))
}
