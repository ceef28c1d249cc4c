//go:build e2e && long

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// reach returns a function for Eventually that makes a verified request to a URL, by way of another address if one is given.
func (p *plane) reach(server, by string) func() (*corev1.Namespace, error) {
	return func() (*corev1.Namespace, error) {
		config := rest.CopyConfig(p.config)
		config.Host, config.Timeout = server, 5*time.Second
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, cmp.Or(by, address))
		}
		return kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Get(p.ctx, "default", metav1.GetOptions{})
	}
}

const gateway = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: traefik
  listeners: [{name: tls, port: 9443, protocol: TLS, tls: {mode: Passthrough}}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
`

func TestLongExposure(t *testing.T) {
	p := newPlane(t, superNamespace(t), "open", "{expose: {nodePort: {}}}")
	cp, err := p.controlPlane()
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(cp.Status.Endpoints).To(HaveLen(2))
	for _, endpoint := range cp.Status.Endpoints {
		p.Expect(p.reach(endpoint.URL, "")()).To(HaveField("Name", "default"))
	}
	p.Expect(p.config.Host).To(Equal(cp.Status.Endpoints[0].URL))
	server, err := read(p.ctx, super, &corev1.Pod{ObjectMeta: p.part("apiserver-0")})()
	p.Expect(err).NotTo(HaveOccurred())

	p.change("{expose: {ingress: {host: a.tenants.test, port: 9443, className: nginx}, gateway: {host: b.tenants.test, port: 9443, name: edge}}}")
	p.await(haveCondition("Exposed", "False", HaveField("Message", ContainSubstring("needs the Gateway API"))), haveCondition("Available", "True"))
	source, err := partsCache(p.WithT).Source(p.ctx, parts.GatewayAPI, "sigs.k8s.io/gateway-api")
	p.Expect(err).NotTo(HaveOccurred())
	crds := filepath.Join(source, "config/crd/standard")
	p.Expect(p.admin("apply", "--server-side", "-f", crds)).To(ContainSubstring("tlsroutes"))
	t.Cleanup(func() {
		p.Expect(super.kubectl(context.Background(), "delete", "-f", crds)).To(ContainSubstring("deleted"))
		p.Expect(super.kubectl(context.Background(), "delete", "ingressclass", "nginx", "--ignore-not-found")).Error().NotTo(HaveOccurred())
	})
	p.Eventually(func() (string, error) {
		return super.command(p.ctx, gateway, "kubectl", "apply", "-n", p.meta.Namespace, "-f", "-")
	}).Should(ContainSubstring("edge"))
	serve(t, "9443", "traefik", "--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.level=info",
		"--entrypoints.tls.address="+hub+":9443", "--providers.kubernetesgateway", "--providers.kubernetesingressnginx")
	p.settle(haveCondition("Exposed", "True"))
	proxy := hub + ":9443"
	for _, host := range []string{"a", "b"} {
		p.Eventually(p.reach("https://"+host+".tenants.test:9443", proxy)).Should(HaveField("Name", "default"))
	}

	t.Log("A new name reaches the certificate as well as the Ingress")
	p.change("{expose: {gateway: null, ingress: {host: c.tenants.test}}}")
	p.Eventually(p.reach("https://c.tenants.test:9443", proxy)).Should(HaveField("Name", "default"))
	p.Expect(p.admin("get", "tlsroutes", "-o", "name")).To(BeEmpty())

	t.Log("So does the address that a load balancer is given")
	p.change("{expose: {ingress: null, nodePort: null, loadBalancer: {}}}")
	p.await(haveCondition("Exposed", "False", HaveField("Message", ContainSubstring("load balancer"))))
	p.Expect(p.admin("patch", "service", "open-apiserver", "--subresource=status", "-p", "status: {loadBalancer: {ingress: [{ip: 10.200.0.99}]}}")).To(ContainSubstring("patched"))
	p.settle(HaveField("Status.Endpoints", ConsistOf(controlplanev1.Endpoint{Type: "LoadBalancer", URL: "https://10.200.0.99:6443"})))
	// A balancer would forward to the node port.
	port, err := p.admin("get", "service", "open-apiserver", "-o", "jsonpath={..nodePort}")
	p.Expect(err).NotTo(HaveOccurred())
	p.Eventually(p.reach("https://10.200.0.99:6443", net.JoinHostPort(topology.Nodes[0].IP.String(), port))).Should(HaveField("Name", "default"))
	p.Expect(read(p.ctx, super, server.DeepCopy())()).To(HaveField("UID", server.UID), "no new name restarts the API server")
}

// logIn goes through the authorization code flow as a browser would, and returns the ID token.
func logIn(g *WithT, issuer string, ca []byte) string {
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	g.Expect(err).NotTo(HaveOccurred())
	browser := &http.Client{Transport: transport}
	landing := func(response *http.Response, err error) url.Values {
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(response.Body.Close()).To(Succeed())
		return response.Request.URL.Query()
	}
	ctx := oidc.ClientContext(context.Background(), browser)
	provider, err := oidc.NewProvider(ctx, issuer)
	g.Expect(err).NotTo(HaveOccurred())
	app := oauth2.Config{ClientID: "kubernetes", ClientSecret: "secret", Endpoint: provider.Endpoint(), RedirectURL: issuer + "/done", Scopes: []string{"openid"}}
	form := landing(browser.Get(app.AuthCodeURL("state"))) //nolint:bodyclose // landing does.
	login := url.Values{"id": form["authRequestID"], "username": {"test-user@" + hub}, "password": {"verysecure"}}
	token, err := app.Exchange(ctx, landing(browser.PostForm(issuer+"/login/username", login)).Get("code")) //nolint:bodyclose // landing does.
	g.Expect(err).NotTo(HaveOccurred())
	return fmt.Sprint(token.Extra("id_token"))
}

func TestLongSettingsOnTheOldestAndTheNewestVersion(t *testing.T) {
	ca, cert, key := hubCertificate(t)
	issuer := "https://" + hub + ":9998"
	serve(t, "9998", program(t, parts.OIDCIssuer), hub+":9998", cert, key)
	for _, version := range []string{parts.Oldest.Version, parts.Newest.Version} {
		t.Run(version, func(t *testing.T) {
			p := newPlane(t, superNamespace(t), "typed", fmt.Sprintf(`{version: %s, scheduler: {}, audit: {level: Request}, featureGates: {ContainerStopSignals: true},
				oidc: {issuerURL: %q, clientID: kubernetes, certificateAuthority: %q}, apiServer: {extraArgs: [{name: event-ttl, value: 10m}]}}`, version, issuer, ca.Cert))
			p.Expect(p.api.ServerVersion()).To(HaveField("GitVersion", version))
			whoami := func(token string) (string, error) {
				return p.kubectl(p.ctx, "auth", "whoami", "--kubeconfig=/dev/null", "--certificate-authority="+saved(t, p.config.CAData), "--server="+p.config.Host, "--token="+token)
			}
			token := logIn(p.WithT, issuer, ca.Cert)
			p.Eventually(whoami).WithArguments(token).Should(ContainSubstring("oidc:id1"))
			p.Expect(whoami(token[:len(token)-8] + "AAAAAAAA")).Error().To(MatchError(ContainSubstring("Unauthorized")))

			s := p.lastingSpace("work")
			s.create(&corev1.Secret{ObjectMeta: s.named("password"), StringData: map[string]string{"not-for-logs": "x"}})
			s.keep("db", "hello")
			p.Expect(s.sh("db-0", "nslookup kubernetes.default.svc.cluster.local")()).To(ContainSubstring("Name:"))
			p.Expect(p.kubectl(p.ctx, "get", "--raw=/metrics")).To(MatchRegexp(`kubernetes_feature_enabled\{name="ContainerStopSignals".*\} 1`))
			log, err := p.admin("logs", "typed-apiserver-0")
			p.Expect(err).NotTo(HaveOccurred())
			for text, logged := range map[string]bool{`"username":"oidc:id1"`: true, `"name":"password"`: true, "not-for-logs": false} {
				p.Expect(strings.Contains(log, text)).To(Equal(logged), text)
			}
		})
	}
}

func TestLongSleep(t *testing.T) {
	p := newPlane(t, superNamespace(t), "idle", "{sleep: {afterIdleSeconds: 20}}")
	s := p.lastingSpace("work")
	s.start(s.pod("busy", agnhost, "while sleep 1; do "+callAPI+"; done"))
	asleep := HaveField("Annotations", HaveKey(keys.Asleep))

	t.Log("A user keeps it awake")
	p.Consistently(func() (*controlplanev1.NestedControlPlane, error) {
		p.Expect(p.kubectl(p.ctx, "get", "pods", "-n", "work")).To(ContainSubstring("busy"))
		return p.controlPlane()
	}, 40*time.Second, 5*time.Second).ShouldNot(asleep)

	for range 3 {
		t.Log("Its own pod, Cluster API and the syncer do not")
		p.Eventually(p.running).Should(BeEmpty())
		p.Consistently(p.controlPlane, 45*time.Second, time.Second).Should(asleep)

		t.Log("The first request wakes it, and succeeds")
		p.Expect(p.kubectl(p.ctx, "get", "pods", "-n", "work")).To(ContainSubstring("busy"))
		p.Eventually(s.sh("busy", callAPI)).Should(Equal("200"))
	}
}
