//go:build e2e && long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

func generate(t *testing.T, namespace, name, flavor, version string) *plane {
	g := NewWithT(t)
	manifests, err := super.command(t.Context(), "", "clusterctl", "generate", "cluster", name,
		"--infrastructure=nested", "--flavor="+flavor, "--target-namespace="+namespace, "--kubernetes-version="+version)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(super.command(t.Context(), manifests, "kubectl", "apply", "-f", "-")).To(ContainSubstring("created"))
	return awaitPlane(t, namespace, name)
}

const addOn = `
apiVersion: v1
kind: ConfigMap
metadata: {name: add-on}
data:
  manifests: "{apiVersion: v1, kind: Namespace, metadata: {name: added}}"
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata: {name: add-on}
spec:
  clusterSelector: {matchLabels: {add-on: wanted}}
  resources: [{kind: ConfigMap, name: add-on}]
`

func TestLongClusterClass(t *testing.T) {
	const cluster = "clusters.cluster.x-k8s.io/classy"
	p := generate(t, superNamespace(t), "classy", "topology", parts.Oldest.Version)
	p.Expect(super.command(p.ctx, addOn, "kubectl", "apply", "-n", p.meta.Namespace, "-f", "-")).To(ContainSubstring("created"))
	p.Expect(p.admin("label", cluster, "add-on=wanted")).To(ContainSubstring("labeled"))
	p.Eventually(read(p.ctx, p, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "added"}})).ShouldNot(BeNil())

	p.Expect(p.admin("patch", cluster, "--type=merge", "-p", fmt.Sprintf(
		"spec: {topology: {version: %s, controlPlane: {replicas: 2}, variables: [{name: etcdMembers, value: 3}, {name: expose, value: {nodePort: {}}}]}}",
		parts.Super.Version))).To(ContainSubstring("patched"))
	p.settle(haveVoters(3), HaveField("Status.Version", parts.Super.Version), HaveField("Status.ReadyReplicas", HaveValue(BeEquivalentTo(2))), haveCondition("Exposed", "True"))
	var described string
	p.Eventually(func() (_ string, err error) {
		described, err = super.command(p.ctx, "", "clusterctl", "describe", "cluster", "classy", "-n", p.meta.Namespace, "--color=false")
		return described, err
	}).Should(And(MatchRegexp(`Cluster \S+/classy, \S+ +2/2 +2 +2 +2 +True +Available`), MatchRegexp(`NestedControlPlane \S+ \S+ +2/2 `), Not(ContainSubstring("False"))))
	t.Log("\n" + described)
}

func TestLongFlavors(t *testing.T) {
	t.Run("ha", func(t *testing.T) {
		p := generate(t, superNamespace(t), "ha", "ha", parts.Super.Version)
		p.settle(haveVoters(3), HaveField("Status.ReadyReplicas", HaveValue(BeEquivalentTo(3))))
		p.whileWriting("kubectl scale from 3 to 1", func() {
			p.Expect(p.admin("scale", "nestedcontrolplane/ha", "--replicas=1")).To(ContainSubstring("scaled"))
			p.settle()
		})
		p.Eventually(p.admin).WithArguments("get", "poddisruptionbudgets", "-o", "name").Should(Equal("poddisruptionbudget.policy/ha-etcd\n"))
	})
	t.Run("ci", func(t *testing.T) {
		p := generate(t, superNamespace(t), "ci", "ci", parts.Super.Version)
		p.Expect(p.admin("get", "persistentvolumeclaims", "-o", "name")).To(BeEmpty())
		s := p.lastingSpace("work")
		p.change("{etcd: {resources: {requests: {cpu: 30m}}}}")
		for _, members := range []int{3, 1} {
			p.change("{etcd: {replicas: %d}}", members)
			p.settle(haveVoters(members))
		}
		p.nested("rotate", "--ca", "--overlap=0s", "--wait")
		p.settle(haveCondition("Rotating", "False"))
		p.reopen()
		s.tenant = p.tenant
		s.start(s.pod("still-here", busybox, ""))
	})
}

func TestLongTenantsShareAnExternalEtcd(t *testing.T) {
	g, ctx, namespace := NewWithT(t), t.Context(), superNamespace(t)
	ca, cert, key := hubCertificate(t)
	endpoint := "https://" + hub + ":2479"
	stop := serve(t, "2479", program(t, parts.Etcd), "--listen-client-urls="+endpoint, "--advertise-client-urls="+endpoint, "--listen-peer-urls=http://127.0.0.1:2480",
		"--cert-file="+cert, "--key-file="+key, "--client-cert-auth", "--trusted-ca-file="+saved(t, ca.Cert), "--auto-compaction-retention=5m")
	connect := func(pair pki.Pair) *etcd.Peer {
		config, err := pki.Mutual(pair, ca.Cert)
		g.Expect(err).NotTo(HaveOccurred())
		peer, err := etcd.Dial(config, endpoint, "")
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = peer.Close() })
		return peer
	}
	pair, err := ca.Issue(certs.Subject{Name: "root"})
	g.Expect(err).NotTo(HaveOccurred())
	root := connect(pki.Pair(pair))
	g.Expect(root.UserAddWithOptions(ctx, "root", "", &clientv3.UserAddOptions{NoPassword: true})).NotTo(BeNil())
	g.Expect(root.UserGrantRole(ctx, "root", "root")).NotTo(BeNil())
	g.Expect(root.AuthEnable(ctx)).NotTo(BeNil())
	store := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: providerNamespace, Name: namespace}, Data: pki.Pair(ca.Pair).Data()}
	store.Data["endpoints"], store.Data["ca.crt"] = []byte(endpoint+"\n"), ca.Cert
	g.Expect(super.Create(ctx, store)).To(Succeed())
	defer func() { g.Expect(super.Delete(ctx, store)).To(Succeed()) }()

	spec := "{etcd: {external: {secretName: " + store.Name + "}}}"
	a, b := newPlane(t, namespace, "a", spec), newPlane(t, namespace, "b", spec)
	g.Expect(a.admin("get", "statefulsets", "-o", "name")).NotTo(ContainSubstring("etcd"))
	s := a.lastingSpace("only-in-a")
	s.start(s.pod("web", busybox, ""))
	g.Expect(b.kubectl(ctx, "get", "namespaces")).NotTo(ContainSubstring("only-in-a"))
	prefix := func(p *plane) string {
		out, err := p.admin("get", "nestedapiserver", p.part("apiserver").Name, "-o", "jsonpath={.spec.etcdPrefix}")
		g.Expect(err).NotTo(HaveOccurred())
		return out + "/"
	}
	ofA, ofB := prefix(a), prefix(b)
	files, err := read(ctx, super, &corev1.Secret{ObjectMeta: b.part("apiserver-certs")})()
	g.Expect(err).NotTo(HaveOccurred())
	asB := connect(pki.Pair{Cert: files.Data["etcd-client.crt"], Key: files.Data["etcd-client.key"]})
	g.Expect(asB.Get(ctx, ofB, clientv3.WithPrefix(), clientv3.WithCountOnly())).To(HaveField("Count", BeNumerically(">", 100)))
	g.Expect(asB.Get(ctx, ofA, clientv3.WithPrefix())).Error().To(MatchError(ContainSubstring("permission denied")))

	a.nested("delete", "--wait")
	a.nested("undelete", "--wait")
	g.Eventually(func() (string, error) { return a.kubectl(ctx, "get", "namespaces") }).Should(ContainSubstring("only-in-a"))
	a.nested("delete", "--purge", "--wait")
	g.Expect(root.Get(ctx, ofA, clientv3.WithPrefix(), clientv3.WithCountOnly())).To(HaveField("Count", BeZero()))
	g.Expect(root.UserList(ctx)).To(HaveField("Users", ConsistOf("root", "nested-"+strings.Split(ofB, "/")[2])))

	t.Log("A deletion does not hang once the store is gone, and a purge says what it waits for")
	stop()
	b.nested("delete", "--wait", "--timeout=3m")
	b.nested("delete", "--purge")
	g.Eventually(func() (string, error) { return b.admin("nested", "list", "--deleted", "-o", "wide") }).Should(ContainSubstring("the external etcd at"))
}
