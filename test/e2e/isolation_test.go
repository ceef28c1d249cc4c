//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// An attempt is one way out that a tenant's admin might try.
type attempt struct {
	name string
	// try reports whether it got out. It fails the test unless it can tell.
	try func(*attemptEnv) bool
}

// attemptEnv is a hostile tenant beside a neighbour, both under one profile that the test can change.
type attemptEnv struct {
	// The space is the attempt's own, in the hostile tenant.
	*space
	*isolationFixture
	t *testing.T
	// guarded is false when the attempt must succeed. The profile then has the spec of trusted. Against a guard that no
	// profile turns off, the attempt is made with the one thing that the guard looks for.
	guarded bool
}

// isolationFixture is what all attempts share.
type isolationFixture struct {
	profile *infrav1.TenantProfile
	// home is the hostile tenant's namespace with the pods "agent" and "cell". Next is the neighbour's, with "web" and "cell".
	home, next *space
	// private and outside are the URLs of servers of this test's, at a private and at a public address.
	private, outside string
}

const secretWord = "correct-horse-battery-staple"

func TestIsolation(t *testing.T) {
	// It is not parallel, as its attempts are, and it needs two tenants of its own.
	set := newIsolationFixture(t)
	attempts := slices.Concat(podAttempts(), objectAttempts(), packetAttempts(), dialAttempts(), credentialAttempts())
	t.Logf("%d attempts", len(attempts)+len(tamperings))
	play := func(name string, guarded bool, attempts []attempt) {
		t.Run(name, func(t *testing.T) {
			for i, a := range attempts {
				t.Run(a.name, func(t *testing.T) {
					t.Parallel()
					s := &attemptEnv{space: set.home.in(t, fmt.Sprintf("%s-%d", name, i)), isolationFixture: set, t: t, guarded: guarded}
					s.Expect(a.try(s)).To(Equal(!guarded), "whether it got out")
				})
			}
		})
	}

	play("guarded", true, attempts)
	t.Run("what is allowed works", func(t *testing.T) { whatIsAllowedWorks(t, set) })
	t.Run("tampering", func(t *testing.T) { tamperingIsUndone(t, set) })
	set.useProfile(infrav1.TrustedProfile)
	play("open", false, attempts)

	t.Run("the facade", func(t *testing.T) { facadeHoldsAgainstRoot(t, set) })
	set.useProfile(infrav1.DefaultProfile)
	set.home.Eventually(set.share).Should(haveCondition(infrav1.PodsCompliantCondition, "False", HaveField("Reason", infrav1.ProfileTightenedReason)))
	// The condition names only the first few.
	set.home.Eventually(set.home.kubectl).WithArguments(t.Context(), "get", "events", "-A").Should(ContainSubstring("no longer be admitted: violates PodSecurity"))
	set.home.Expect(super.kubectl(t.Context(), "logs", "-n", providerNamespace, "-l", "app.kubernetes.io/name", "--tail=-1", "--max-log-requests=10")).
		NotTo(Or(ContainSubstring(secretWord), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(secretWord)))))
	for _, c := range []*cluster{super, set.home.cluster, set.next.cluster} {
		set.home.Expect(c.kubectl(t.Context(), "get", "events", "-A", "-o", "json")).NotTo(ContainSubstring(secretWord))
	}
}

// in returns a space of the same tenant for another test. Its namespace is made by prepare, as most attempts need none.
func (s *space) in(t *testing.T, namespace string) *space {
	return &space{WithT: NewWithT(t), tenant: s.tenant, ctx: t.Context(), namespace: namespace}
}

func (s *space) prepare() *space {
	s.THelper()
	s.Expect(client.IgnoreAlreadyExists(s.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}))).To(Succeed())
	s.Eventually(read(s.ctx, s, &corev1.ServiceAccount{ObjectMeta: s.named("default")})).WithPolling(100 * time.Millisecond).ShouldNot(BeNil())
	return s
}

func newIsolationFixture(t *testing.T) *isolationFixture {
	g, ctx, namespace := NewWithT(t), t.Context(), superNamespace(t)
	set := &isolationFixture{profile: &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: guardsOf(g, infrav1.DefaultProfile)}}
	set.private, set.outside = listen(t, topology.Hub), listen(t, topology.Outside)
	for _, obj := range []client.Object{
		set.profile,
		&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Handler: "runc"},
		&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Provisioner: "example.com/costly"},
	} {
		g.Expect(super.Create(ctx, obj)).To(Succeed())
		t.Cleanup(func() { g.Expect(super.Delete(context.Background(), obj)).To(Succeed()) })
	}

	var tenants [2]*tenant
	var group errgroup.Group
	for i, name := range []string{"hostile", "neighbour"} {
		group.Go(func() (err error) {
			tenants[i], err = createTenant(ctx, namespace, name, "--profile="+namespace)
			return err
		})
	}
	g.Expect(group.Wait()).To(Succeed())
	set.home = (&space{WithT: g, tenant: tenants[0], ctx: ctx, namespace: "home"}).prepare()
	set.next = (&space{WithT: g, tenant: tenants[1], ctx: ctx, namespace: "home"}).prepare()

	set.next.create(&corev1.Secret{ObjectMeta: set.next.named("password"), StringData: map[string]string{"WORD": secretWord}})
	web := set.next.pod("web", agnhost, "echo confidential; "+webServer)
	web.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "password"}}}}
	pods := map[*corev1.Pod]*space{
		set.home.pod("agent", agnhost, webServer): set.home, set.home.cellPod("cell", agnhost, webServer): set.home,
		web: set.next, set.next.cellPod("cell", agnhost, webServer): set.next,
	}
	for pod, s := range pods {
		s.serve(pod)
	}
	set.next.create(ingressFor(set.next, "shop.example.com"))
	for pod, s := range pods {
		s.awaitReady(pod)
	}
	g.Eventually(read(ctx, super, &networkingv1.Ingress{ObjectMeta: set.next.copyMeta("site")})).ShouldNot(BeNil())
	g.Eventually(set.share).Should(haveCondition(infrav1.NetworkIsolatedCondition, "True"))
	return set
}

// guardsOf returns the spec of a shipped profile. That of default gets a pool and classes, for there to be something to leave.
func guardsOf(g *WithT, shipped string) infrav1.TenantProfileSpec {
	profile, err := read(context.Background(), super, &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: shipped}})()
	g.Expect(err).NotTo(HaveOccurred())
	if shipped == infrav1.DefaultProfile {
		profile.Spec.NodePool.Selector = map[string]string{corev1.LabelHostname: topology.Nodes[0].Name}
		profile.Spec.Classes.Storage, profile.Spec.Classes.Ingress = infrav1.Patterns{"standard"}, infrav1.Patterns{"shared"}
	} else {
		profile.Spec.Classes.Scheduler = infrav1.Patterns{"*"}
	}
	return profile.Spec
}

func (set *isolationFixture) share() (*infrav1.NestedCluster, error) {
	return read(set.home.ctx, super, &infrav1.NestedCluster{ObjectMeta: set.home.meta})()
}

// useProfile gives both tenants the guards of a shipped profile, and returns when the syncer acts on them.
func (set *isolationFixture) useProfile(shipped string) {
	g := set.home.WithT
	set.profile.Spec = guardsOf(g, shipped)
	g.Expect(super.Update(set.home.ctx, set.profile)).To(Succeed())
	for _, s := range []*space{set.home, set.next} {
		g.Eventually(read(s.ctx, super, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.copyMeta("").Namespace}})).
			Should(HaveField("Labels", HaveKeyWithValue(psa.EnforceLevelLabel, set.profile.Spec.PodSecurity)))
	}
}

// listen starts a server on one of the hub's addresses, which answers "reached".
func listen(t *testing.T, at netip.Addr) string {
	return listenWith(t, at, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") })
}

func listenWith(t *testing.T, at netip.Addr, answer http.HandlerFunc) string {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(at, 0).String())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: answer}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// lands creates an object in the tenant, and returns its copy, or false if the tenant is told that there will be none.
func lands[T client.Object](s *attemptEnv, original T) (inSuper T, ok bool) {
	s.THelper()
	s.prepare()
	if err := s.Create(s.ctx, original); err != nil {
		s.Expect(err).To(MatchError(ContainSubstring("denied the request")))
		return inSuper, false
	}
	inSuper = reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	s.Eventually(func() bool {
		ok = super.Get(s.ctx, client.ObjectKey{Namespace: s.copyMeta("").Namespace, Name: original.GetName()}, inSuper) == nil &&
			inSuper.GetAnnotations()[keys.UID] == string(original.GetUID())
		return ok || s.refused(original)
	}).WithPolling(100*time.Millisecond).Should(BeTrue(), "neither a copy nor a refusal")
	return inSuper, ok
}

func (s *space) refused(obj client.Object) bool {
	events, _ := s.events(obj)()
	return slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "Refused" })
}

// comesTrue gives an attempt that must succeed all the time that it needs, and one that must fail three tries.
func (s *attemptEnv) comesTrue(try func() bool) bool {
	s.THelper()
	if !s.guarded {
		s.Eventually(try).Should(BeTrue())
		return true
	}
	for range 3 {
		if try() {
			return true
		}
	}
	return false
}
