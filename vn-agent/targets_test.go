package vnagent_test

import (
	"context"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/testtarget"
)

func TestAPodInATarget(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	east := testtarget.Start(t, "10.1.0.0/24")
	node := addNode(ctx, g, east.Server.Config, "node-9")
	pod := kubelet.pods[0].DeepCopy()
	pod.Name, pod.ResourceVersion, pod.Spec.NodeName, pod.Annotations[keys.UID] = "distant", "", "node-9", "distant-uid"
	g.Expect(east.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}})).To(Succeed())
	g.Expect(east.Create(ctx, pod)).To(Succeed())
	g.Expect(east.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: targetcluster.Namespace, Name: names.KubeletTrust}, Data: map[string]string{"ca.crt": node.certificate},
	})).To(Succeed())
	kubelet.pods = append(kubelet.pods, pod)

	peers, at := targetcluster.PeerAddresses{}, targetcluster.PeerAddressesKey(alpha.Tenant)
	peers.SetPods("east", nil)
	g.Expect(client.IgnoreAlreadyExists(super.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: at.Namespace}}))).To(Succeed())
	g.Expect(super.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: at.Namespace, Name: at.Name}, Data: peers})).To(Succeed())

	kubeconfig, err := east.Kubeconfig(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	target := &v1alpha1.Target{ObjectMeta: metav1.ObjectMeta{Name: "east"}, Spec: v1alpha1.TargetSpec{KubeconfigSecret: "east"}}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: providerNamespace, Name: names.AgentTargets}, Data: map[string][]byte{"east": kubeconfig}}
	g.Expect(super.Create(ctx, target)).To(Succeed())
	g.Expect(super.Create(ctx, secret)).To(Succeed())
	target.Status.Identity = east.Identity
	g.Expect(super.Status().Update(ctx, target)).To(Succeed())
	get := func(path string) func() answer { return func() answer { return alpha.get(g, path) } }
	const log, summary = "/containerLogs/shop/distant/app", "/stats/summary?node=east.node-9"
	defer func() {
		g.Expect(super.Delete(context.Background(), target)).To(Succeed())
		g.Eventually(get(log)).Should(HaveField("Code", http.StatusNotFound))
	}()

	t.Run("has statistics, for a token that is worth no more", func(t *testing.T) {
		g := NewWithT(t)
		g.Eventually(get(summary)).Should(HaveField("Body", ContainSubstring("distant-uid")))
		g.Expect(may(withToken(east.Server.Config, *node.token.Load()), "list", "secrets", "")).To(BeFalse())
		provider, err := targetcluster.Config(kubeconfig)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(may(provider, "get", "nodes", "proxy")).To(BeFalse())
		g.Expect(get("/containerLogs/shop/never/app")()).To(HaveField("Code", http.StatusNotFound))
	})
	unreachable := And(HaveField("Code", http.StatusBadGateway), HaveField("Body", ContainSubstring("does not answer")))
	t.Run("is not said to be absent while the target fails", func(t *testing.T) {
		g := NewWithT(t)
		east.Cut(true)
		g.Expect(get(log)()).To(unreachable)
		g.Expect(get(summary)()).To(HaveField("Code", http.StatusBadGateway))
		g.Expect(beta.get(g, log)).To(HaveField("Code", http.StatusNotFound), "for a tenant that has nothing there")
		g.Expect(get(webLog)()).To(HaveField("Code", http.StatusOK))
	})
	t.Run("nor once the manager has taken the target off the list", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(super.Delete(ctx, secret)).To(Succeed())
		g.Eventually(get(summary)).Should(unreachable)
		g.Expect(get(log)()).To(unreachable)
		g.Expect(beta.get(g, log)).To(HaveField("Code", http.StatusNotFound), "for a tenant that has nothing there")
	})
}
