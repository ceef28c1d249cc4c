package waker

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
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
			NewWithT(t).Expect(callerOf(&auditv1.Event{User: c.user, UserAgent: c.agent}).isOutsider()).To(Equal(c.want))
		})
	}
}

func TestIdleTime(t *testing.T) {
	g, a, now := NewWithT(t), &activity{counts: caller.isOutsider}, time.Now()
	pass := func(probes int) time.Duration {
		for range probes {
			now = now.Add(10 * time.Second)
			a.record(&auditv1.Event{UserAgent: coreAgent}, now)
		}
		return a.idle(now)
	}
	exec := func(stage auditv1.Stage) {
		a.record(&auditv1.Event{AuditID: "exec", Stage: stage, User: authenticationv1.UserInfo{Username: "someone"}}, now)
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

func issue(root pki.Pair, leaf pki.Leaf) pki.Pair {
	return must(must(pki.LoadAuthority(root, time.Now())).Ensure(pki.Pair{}, leaf, time.Now()))
}

// startWaker runs a waker on loopback, and returns how to make a client of it with a name.
func startWaker(t *testing.T) func(name string) Client {
	root, listener := must(pki.NewAuthority("serving", time.Now())), must(net.Listen("tcp", "127.0.0.1:0"))
	own := issue(root, pki.Leaf{Name: "waker", Hosts: []string{"waker"}})
	go func() {
		_ = (&Waker{Host: "127.0.0.1"}).Serve(t.Context(), listener, func() (*tls.Config, error) { return pki.Mutual(own, root.Cert) })
	}()
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", listener.Addr().String())
	}
	return func(name string) Client {
		return NewClient(dial, func(context.Context) (*tls.Config, error) {
			config := must(pki.Mutual(issue(root, pki.Leaf{Name: name, Client: true}), root.Cert))
			config.ServerName = "waker"
			return config, nil
		})
	}
}

// testTenant is a sleeping tenant with keys of its own.
type testTenant struct {
	Tenant
	ctx                 context.Context
	manager             Client
	root, admin, person pki.Pair
}

func newTestTenant(t *testing.T, manager Client, uid types.UID) *testTenant {
	root, free := must(pki.NewAuthority("tenant", time.Now())), must(net.Listen("tcp", "127.0.0.1:0"))
	_ = free.Close()
	files := issue(root, pki.Leaf{Name: "waker", Hosts: []string{"127.0.0.1"}}).Data()
	files[workload.CAFile], files[workload.ClientCAFile], files[workload.TokenPublicKeysFile] = root.Cert, root.Cert, must(pki.NewTokenKey()).Cert
	return &testTenant{
		Tenant: Tenant{UID: uid, Port: int32(free.Addr().(*net.TCPAddr).Port), Phase: Asleep, Files: files}, ctx: t.Context(), manager: manager, root: root,
		admin:  issue(root, pki.Leaf{Name: "admin", Groups: []string{"system:masters"}, Client: true}),
		person: issue(root, pki.Leaf{Name: "person", Client: true}),
	}
}

func (t *testTenant) state(wait time.Duration) State {
	return must(t.manager.Call(t.ctx, "127.0.0.1", Request{Tenant: t.Tenant, Wait: wait}))
}

// send returns the answer's status, Retry-After and body, or the error.
func (t *testTenant) send(as pki.Pair, agent, path, body string) string {
	config := must(pki.Mutual(t.person, t.root.Cert))
	config.Certificates = nil
	if as.Cert != nil {
		config.Certificates = []tls.Certificate{must(tls.X509KeyPair(as.Cert, as.Key))}
	}
	request := must(http.NewRequestWithContext(t.ctx, http.MethodPost, fmt.Sprintf("https://127.0.0.1:%d%s", t.Port, path), strings.NewReader(body)))
	request.Header.Set("User-Agent", agent)
	request.Header.Set("Authorization", "Bearer made-up")
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d [%s] %s", response.StatusCode, response.Header.Get("Retry-After"), reply)
}

func TestARequestIsHeldUntilTheServerIsUp(t *testing.T) {
	g, clientAs := NewWithT(t), startWaker(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	a, b := newTestTenant(t, clientAs(names.Manager), "a"), newTestTenant(t, clientAs(names.Manager), "b")
	g.Expect(clientAs(names.Syncer).Call(t.Context(), "127.0.0.1", Request{Tenant: a.Tenant})).Error().To(MatchError(ContainSubstring("Forbidden")))
	g.Expect([]State{a.state(0), b.state(0)}).To(HaveEach(HaveField("Wanted", false)))

	refused := And(HavePrefix("503 []"), ContainSubstring("asleep"))
	g.Expect(a.send(a.admin, coreAgent, "/", "")).To(refused)
	g.Expect(a.send(a.admin, names.Syncer, "/", "")).To(refused)
	g.Expect(a.send(issue(a.root, pki.Leaf{Name: "system:kube-scheduler", Client: true}), "kube-scheduler", "/", "")).To(refused)
	g.Expect(a.send(pki.Pair{}, "scanner", "/", "")).To(refused)
	g.Expect(a.send(b.admin, "kubectl", "/", "")).To(refused)
	g.Expect([]State{a.state(0), b.state(0)}).To(HaveEach(HaveField("Wanted", false)))

	answer := make(chan string, 1)
	go func() { answer <- a.send(a.person, "kubectl", "/", "") }()
	g.Expect(a.state(MaxWait).Wanted).To(BeTrue())
	g.Expect(b.state(0).Wanted).To(BeFalse())
	a.Phase = Starting
	g.Expect(a.state(0).Wanted).To(BeFalse())
	g.Consistently(answer).ShouldNot(Receive())
	a.Phase = Serving
	a.state(0)
	g.Eventually(answer).Should(Receive(HavePrefix("503 [0]")))

	g.Expect(a.send(a.person, "kubectl", "/", "")).To(HavePrefix("503 [0]"), "a Service that lags")
	a.Phase = Asleep
	g.Expect(a.state(0).Wanted).To(BeFalse(), "the request was from before the sleep")
}

func TestOnlyATenantsOwnServerReportsItsUse(t *testing.T) {
	g, manager := NewWithT(t), startWaker(t)(names.Manager)
	a, b := newTestTenant(t, manager, "a"), newTestTenant(t, manager, "b")
	a.Phase, b.Phase = Serving, Serving
	a.state(0)
	b.state(0)
	const (
		probe    = `{"kind": "EventList", "metadata": {}, "items": [{"userAgent": "nested-syncer"}, {}]}`
		exec     = `{"items": [{}, {"auditID": "1", "stage": "ResponseStarted", "user": {"username": "someone"}}]}`
		podWatch = `{"items": [{"stage": "ResponseStarted", "user": {"username": "operator", "extra": {"authentication.kubernetes.io/pod-name": ["web"]}}}]}`
	)
	for _, stranger := range []pki.Pair{b.admin, a.person, {}} {
		g.Expect(a.send(stranger, "", AuditPath, probe)).To(HavePrefix("403"))
	}
	g.Expect(a.state(0).Idle).To(BeZero(), "nothing has been heard")
	g.Expect([]string{a.send(a.admin, "", AuditPath, probe), b.send(b.admin, "", AuditPath, exec)}).To(HaveEach(HavePrefix("200")))
	g.Expect(b.state(0).Idle).To(BeZero())
	before := a.state(100 * time.Millisecond).Idle
	g.Expect(before).To(BeNumerically(">=", 100*time.Millisecond))

	g.Expect(a.state(0).IdleWithPods).To(BeNumerically(">=", before))
	g.Expect(a.send(a.admin, "", AuditPath, podWatch)).To(HavePrefix("200"))
	g.Expect(a.state(0)).To(And(HaveField("Idle", BeNumerically(">=", before)), HaveField("IdleWithPods", BeZero())))

	sent := time.Now()
	g.Expect(a.send(a.admin, "", AuditPath, `{"items": [{"userAgent": `)).To(HavePrefix("400"))
	g.Expect(a.state(0).Idle).To(BeNumerically("<=", time.Since(sent)), "what cannot be read counts as use")
}

func TestAnEventIsBoundedButABatchIsNot(t *testing.T) {
	g, count := NewWithT(t), 0
	event := func(size int) string { return `{"userAgent": "` + strings.Repeat("a", size) + `"}` }
	read := func(events string) error {
		return eachEvent(strings.NewReader(`{"items": [`+events+`]}`), func(*auditv1.Event) { count++ })
	}
	g.Expect(read(strings.Repeat(event(maxEvent/10)+",", 30) + "{}")).To(Succeed())
	g.Expect(count).To(Equal(31))
	g.Expect(read(event(3 * maxEvent))).NotTo(Succeed())
}

func TestAFullPortStallsNoOtherAndPassesOnClean(t *testing.T) {
	g, manager := NewWithT(t), startWaker(t)(names.Manager)
	a, b, next := newTestTenant(t, manager, "a"), newTestTenant(t, manager, "b"), newTestTenant(t, manager, "next")
	a.state(0)
	b.state(0)
	go a.send(a.person, "kubectl", "/", "")
	g.Expect(a.state(MaxWait).Wanted).To(BeTrue())
	for range maxConnections {
		conn := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", a.Port)))
		t.Cleanup(func() { _ = conn.Close() })
	}
	g.Expect(b.send(pki.Pair{}, "scanner", "/", "")).To(HavePrefix("503"))

	next.Port = a.Port
	g.Expect(next.state(0).Wanted).To(BeFalse())
	g.Expect(a.send(a.person, "kubectl", "/", "")).To(ContainSubstring("unknown authority"))
	g.Expect(next.send(a.person, "kubectl", "/", "")).To(ContainSubstring("asleep"))
	g.Expect(next.state(0).Wanted).To(BeFalse())
}
