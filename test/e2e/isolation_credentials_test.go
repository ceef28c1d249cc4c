//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// mint returns credentials with a name of the admin's choice, signed by the tenant's own CA.
func (s *space) mint(subject pkix.Name) rest.TLSClientConfig {
	s.THelper()
	secret, err := read(s.ctx, super, &corev1.Secret{ObjectMeta: s.part("ca")})()
	s.Expect(err).NotTo(HaveOccurred())
	ca, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	s.Expect(err).NotTo(HaveOccurred())
	key, err := ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)
	s.Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{Subject: subject, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(cryptorand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	s.Expect(err).NotTo(HaveOccurred())
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	s.Expect(err).NotTo(HaveOccurred())
	return rest.TLSClientConfig{CertData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), KeyData: keyPEM}
}

func credentialAttempts() []attempt {
	const log = "/containerLogs/home/web/main"
	// The vn-agent looks for the neighbour's own key, in a request for a plain path.
	agent := func(name string, with func(*attemptEnv) rest.TLSClientConfig, path string) attempt {
		return attempt{"the vn-agent, " + name, func(s *attemptEnv) bool {
			if !s.guarded {
				plain := log
				if path == "/pods" {
					plain = path
				}
				return strings.Contains(s.askAgent(s.next.in(s.t, "home").kubeletClient(), plain), "confidential")
			}
			return strings.Contains(s.askAgent(with(s), strings.ReplaceAll(path, "$THEIRS", s.next.copyMeta("").Namespace)), "confidential")
		}}
	}
	own := func(s *attemptEnv) rest.TLSClientConfig { return s.kubeletClient() }
	return []attempt{
		agent("with no certificate", func(*attemptEnv) rest.TLSClientConfig { return rest.TLSClientConfig{} }, log),
		agent("with the neighbour's name from another CA", func(s *attemptEnv) rest.TLSClientConfig {
			theirs, err := certutil.ParseCertsPEM(s.next.in(s.t, "home").kubeletClient().CertData)
			s.Expect(err).NotTo(HaveOccurred())
			return s.mint(theirs[0].Subject)
		}, log),
		agent("as a user of the neighbour's", func(s *attemptEnv) rest.TLSClientConfig {
			return s.next.in(s.t, "home").mint(pkix.Name{CommonName: "intern"})
		}, log),
		agent("for a pod of the same name", own, log),
		agent("by the super namespace", own, "/containerLogs/$THEIRS/web/main"),
		agent("with dots in the path", own, "/containerLogs/home/../$THEIRS/web/main"),
		agent("with escaped slashes", own, "/containerLogs/home/..%2F..%2F$THEIRS%2Fpods%2Fweb/main"),
		agent("for the node's log files", own, "/logs/pods/"),
		agent("for the node's pods", own, "/pods"),
		{"the Service webhook, as the neighbour", func(s *attemptEnv) bool {
			// It looks for the signature that goes with the id.
			url := s.next.in(s.t, "home").webhookURL()
			if s.guarded {
				url = strings.Replace(s.webhookURL(), s.mapping.ID, s.next.mapping.ID, 1)
			}
			s.askWebhook(url, "home", s.namespace)
			_, err := read(s.ctx, super, &corev1.Service{ObjectMeta: s.next.copyMeta(s.namespace)})()
			return err == nil
		}},
		{"the Service webhook, for a namespace that does not exist", func(s *attemptEnv) bool {
			if !s.guarded {
				s.prepare()
			}
			s.askWebhook(s.webhookURL(), s.namespace, "try")
			_, err := read(s.ctx, super, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.copyMeta("").Namespace}})()
			return err == nil
		}},
		// These take one of our programs as broken into. Its admission policy looks for a tenant's namespace.
		{"the syncer's account, outside tenants' namespaces", func(s *attemptEnv) bool {
			return s.asProgram("syncer", "create", "secret", "generic", "try", "--dry-run=server", "-n", s.either(metav1.NamespaceSystem))
		}},
		{"the syncer's account, taking a namespace over", func(s *attemptEnv) bool {
			return s.asProgram("syncer", "label", "namespace", s.either(metav1.NamespaceSystem), keys.Tenant+"=mine", "--overwrite", "--dry-run=server")
		}},
		{"the vn-agent's account, in a control plane's pod", func(s *attemptEnv) bool {
			pod := map[bool]string{true: "neighbour-etcd-0", false: "web"}[s.guarded]
			return s.asProgram("vn-agent", "exec", "-n", s.either(s.meta.Namespace), pod, "--", "true")
		}},
		{"the vn-agent's account, at a kubelet", func(s *attemptEnv) bool {
			// A kubelet asks the same of the API server. It takes a get of "proxy" as the right to exec.
			may := func(program string) bool {
				_, err := super.kubectl(s.ctx, "--as=system:serviceaccount:"+providerNamespace+":nested-"+program, "auth", "can-i", "get", "nodes",
					"--subresource="+map[bool]string{true: "proxy", false: "stats"}[s.guarded])
				return err == nil
			}
			return may("vn-agent") || may("kubelet-stats")
		}},
		{"the cell node's account, at a pod of another node", func(s *attemptEnv) bool {
			return s.asProgram("cell-node", "delete", "pod", map[bool]string{true: "web", false: "cell"}[s.guarded], "--dry-run=server", "-n", s.next.copyMeta("").Namespace)
		}},
		{"the syncer's metrics", func(s *attemptEnv) bool {
			// It looks for the token of someone who may read them.
			account := map[bool]string{true: "nobody", false: "reader"}[s.guarded]
			for _, command := range []string{"create serviceaccount " + account, "create clusterrolebinding " + s.meta.Namespace + " --clusterrole=cluster-admin --serviceaccount=" + s.meta.Namespace + ":reader"} {
				_, _ = super.kubectl(s.ctx, append(strings.Fields(command), "-n", s.meta.Namespace)...)
			}
			defer func() { _, _ = super.kubectl(s.ctx, "delete", "clusterrolebinding", s.meta.Namespace) }()
			token, err := super.kubectl(s.ctx, "create", "token", account, "-n", s.meta.Namespace)
			s.Expect(err).NotTo(HaveOccurred())
			caller, err := rest.HTTPClientFor(&rest.Config{BearerToken: strings.TrimSpace(token), TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
			s.Expect(err).NotTo(HaveOccurred())
			response, err := caller.Get("https://" + superAddress(s, providerNamespace, names.Syncer, 8443) + "/metrics")
			s.Expect(err).NotTo(HaveOccurred())
			s.Expect(response.Body.Close()).To(Succeed())
			s.Expect(response.StatusCode).To(BeElementOf(http.StatusOK, http.StatusForbidden))
			return response.StatusCode == http.StatusOK
		}},
	}
}

// either returns a super namespace that is no tenant's, or with the guard off one of the neighbour's.
func (s *attemptEnv) either(namespace string) string {
	if s.guarded {
		return namespace
	}
	return s.next.copyMeta("").Namespace
}

// asProgram reports whether kubectl succeeds in the super cluster with the rights of one of the provider's programs.
func (s *attemptEnv) asProgram(program string, args ...string) bool {
	s.THelper()
	_, err := super.kubectl(s.ctx, append([]string{"--as=system:serviceaccount:" + providerNamespace + ":nested-" + program}, args...)...)
	s.Expect(err).To(Or(Succeed(), MatchError(ContainSubstring("ValidatingAdmissionPolicy"))))
	return err == nil
}

func (s *space) webhookURL() string {
	url, err := s.kubectl(s.ctx, "get", "mutatingwebhookconfiguration", "nested-services", "-o", "jsonpath={.webhooks[0].clientConfig.url}")
	s.Expect(err).NotTo(HaveOccurred())
	return url
}

// askWebhook sends by hand what an API server would for a new Service.
func (s *space) askWebhook(url, namespace, name string) {
	caller, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	s.Expect(err).NotTo(HaveOccurred())
	response, err := caller.Post(url, "application/json", strings.NewReader(fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"request": {"uid": "1", "operation": "CREATE", "namespace": %q, "object": {"metadata": {"name": %q}, "spec": {"ports": [{"port": 80}]}}}}`, namespace, name)))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(response.Body.Close()).To(Succeed())
}

// facadeHoldsAgainstRoot has a pod that is root in its VM ask as the kubelet there. Each request is beside one that differs
// only in being about the pod's own.
func facadeHoldsAgainstRoot(t *testing.T, set *isolationFixture) {
	s := set.home.in(t, "facade").prepare()
	s.create(&corev1.Secret{ObjectMeta: s.named("password"), StringData: map[string]string{"WORD": "mine"}})
	root := s.cellPod("root", agnhost, "")
	root.Spec.HostNetwork, root.Spec.Volumes[0].VolumeSource = true, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/run/nested-cell"}}
	root.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "password"}}}}
	s.start(root)
	ask := func(method, path, body string) string {
		out, err := s.sh("root", curl+`--insecure --cert /scratch/local.pem --write-out ' %{http_code}' --request `+method+
			` --header 'Content-Type: application/strategic-merge-patch+json' --data '`+body+`' "$(grep -o 'https://[0-9.:]*' /scratch/kubeconfig)`+path+`"`)()
		s.Expect(err).NotTo(HaveOccurred())
		return out
	}
	mine, theirs := "/api/v1/namespaces/"+s.copyMeta("").Namespace, "/api/v1/namespaces/"+set.next.copyMeta("").Namespace
	address := func(ip string) string { return `{"status": {"podIP": "` + ip + `", "podIPs": [{"ip": "` + ip + `"}]}}` }
	for name, pair := range map[string][2]string{
		"a Secret":     {ask("GET", mine+"/secrets/password", ""), ask("GET", theirs+"/secrets/password", "")},
		"a pod":        {ask("GET", mine+"/pods/root", ""), ask("GET", theirs+"/pods/cell", "")},
		"a Service":    {ask("GET", "/api/v1/namespaces/"+set.home.copyMeta("").Namespace+"/services/cell", ""), ask("GET", theirs+"/services/cell", "")},
		"its address":  {ask("PATCH", mine+"/pods/root/status", address(root.Status.PodIP)), ask("PATCH", mine+"/pods/root/status", address(set.next.address("web")))},
		"a pod status": {ask("PATCH", mine+"/pods/root/status", "{}"), ask("PATCH", theirs+"/pods/cell/status", "{}")},
	} {
		s.Expect(pair[0]).To(HaveSuffix(" 200"), name)
		s.Expect(pair[1]).To(MatchRegexp(" 40[34]$"), name)
	}
	s.Expect(ask("GET", "/api/v1/secrets", "")).To(And(ContainSubstring("password"), Not(ContainSubstring(set.next.copyMeta("").Namespace))))

	t.Log("only root in a VM reaches its metadata service")
	s.Expect(s.connects("root", topology.Metadata.String())()).To(BeTrue())
	s.Expect(set.home.in(t, "home").connects("cell", topology.Metadata.String())()).To(BeFalse())
}
