package waker

import (
	"crypto/tls"
	"net"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

const coreAgent = "manager/v1.14.2 cluster-api-controller-manager (linux/amd64) cluster.x-k8s.io/unknown"

func TestWhoCountsAsAUser(t *testing.T) {
	pod := map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/pod-name": {"web"}}
	for name, c := range map[string]struct {
		user  authenticationv1.UserInfo
		agent string
		want  bool
	}{
		"an admin":               {authenticationv1.UserInfo{Username: "kubernetes-admin"}, "kubectl/v1.34.3", true},
		"a token used outside":   {authenticationv1.UserInfo{Username: "system:serviceaccount:kube-system:argocd"}, "argocd", true},
		"Cluster API":            {authenticationv1.UserInfo{Username: "kubernetes-admin"}, coreAgent, false},
		"the syncer":             {authenticationv1.UserInfo{Username: "kubernetes-admin"}, "nested-syncer", false},
		"a pod of the tenant":    {authenticationv1.UserInfo{Username: "system:serviceaccount:default:web", Extra: pod}, "operator", false},
		"a built-in controller":  {authenticationv1.UserInfo{Username: "system:serviceaccount:kube-system:job-controller"}, "kube-controller-manager/v1.34.3", false},
		"a load balancer":        {authenticationv1.UserInfo{Username: "system:anonymous"}, "ELB-HealthChecker/2.0", false},
		"a token that is no use": {authenticationv1.UserInfo{}, "curl", false},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(byUser(auditv1.Event{User: c.user, UserAgent: c.agent})).To(Equal(c.want))
		})
	}
}

func TestIdleTime(t *testing.T) {
	g, a, now := NewWithT(t), activity{streams: map[types.UID]time.Time{}}, time.Now()
	pass := func(probes int) time.Duration {
		for range probes {
			now = now.Add(10 * time.Second)
			a.record([]auditv1.Event{{UserAgent: coreAgent}}, now)
		}
		return a.idle(now)
	}
	exec := func(stage auditv1.Stage) {
		a.record([]auditv1.Event{{AuditID: "exec", Stage: stage, User: authenticationv1.UserInfo{Username: "someone"}}}, now)
	}
	g.Expect(pass(0)).To(BeZero(), "nothing has been heard")
	g.Expect(pass(4)).To(Equal(30 * time.Second))
	exec(auditv1.StageResponseStarted)
	g.Expect(pass(100)).To(BeZero(), "a shell is open")
	exec(auditv1.StageResponseComplete)
	g.Expect(pass(2)).To(Equal(20 * time.Second))
	now = now.Add(time.Hour)
	g.Expect(pass(0)).To(BeZero(), "the reports have stopped")
	g.Expect(pass(2)).To(Equal(10 * time.Second))
}

func TestARequestIsHeldUntilTheServerIsUp(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	issue := func(root pki.Pair, leaf pki.Leaf) pki.Pair {
		ca, err := pki.LoadAuthority(root, time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		pair, err := ca.Ensure(pki.Pair{}, leaf, time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		return pair
	}
	listen := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		g.Expect(err).NotTo(HaveOccurred())
		return listener
	}
	root, err := pki.NewAuthority("tenant", time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	other, err := pki.NewAuthority("tenant", time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	own := issue(root, pki.Leaf{Name: "server", Hosts: []string{"127.0.0.1"}})
	serving, err := pki.Mutual(own, root.Cert)
	g.Expect(err).NotTo(HaveOccurred())
	front, back, asleep := listen("127.0.0.1:0"), listen("127.0.0.1:0"), listen("127.0.0.1:0")
	g.Expect(asleep.Close()).To(Succeed())
	files := own.Data()
	files[workload.CAFile], files[workload.ClientCAFile], files[workload.TokenPublicKeysFile] = root.Cert, root.Cert, must(pki.NewTokenKey()).Cert
	w := must(Load(files, asleep.Addr().String()))
	go func() { _ = w.Serve(t.Context(), front, back) }()

	call := func(to net.Listener, path string, as pki.Pair, agent string) (string, error) {
		reply, err := kubernetes.NewForConfigOrDie(&rest.Config{
			Host: "https://" + to.Addr().String(), UserAgent: agent, TLSClientConfig: rest.TLSClientConfig{CAData: root.Cert, CertData: as.Cert, KeyData: as.Key},
		}).RESTClient().Get().AbsPath(path).DoRaw(t.Context())
		if err != nil {
			return "", err
		}
		return string(reply), nil
	}
	admin, person := issue(root, pki.Leaf{Name: "admin", Groups: []string{"system:masters"}, Client: true}), issue(root, pki.Leaf{Name: "person", Client: true})
	g.Expect(call(front, "/", admin, coreAgent)).Error().To(HaveOccurred())
	g.Expect(call(front, "/", pki.Pair{}, "scanner")).Error().To(HaveOccurred())
	g.Expect(call(front, "/", issue(other, pki.Leaf{Name: "stranger", Client: true}), "kubectl")).Error().To(HaveOccurred())
	madeUp := &rest.Config{Host: "https://" + front.Addr().String(), BearerToken: "made-up", TLSClientConfig: rest.TLSClientConfig{CAData: root.Cert}}
	g.Expect(kubernetes.NewForConfigOrDie(madeUp).RESTClient().Get().MaxRetries(0).Do(t.Context()).Error()).To(MatchError(ContainSubstring("asleep")))
	g.Expect(call(back, StatePath, admin, "")).To(ContainSubstring(`"wanted":false`))
	g.Expect(call(back, StatePath, person, "")).Error().To(MatchError(apierrors.IsForbidden, "IsForbidden"))

	answer := make(chan string, 1)
	go func() { reply, _ := call(front, "/", person, "kubectl"); answer <- reply }()
	g.Expect(call(back, WantedPath, admin, "")).To(ContainSubstring(`"wanted":true`))
	server := newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte("hello " + r.TLS.PeerCertificates[0].Subject.CommonName))
	}))
	defer func() { _ = server.Close() }()
	awake := tls.NewListener(listen(asleep.Addr().String()), serving)
	go func() { _ = server.Serve(awake) }()
	g.Eventually(answer).Should(Receive(Equal("hello person")))
	g.Expect(w.wanted()).To(BeFalse())
}
