package pool

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// served is the one namespace whose objects the running controllers reconcile. In the others, the tests call Reconcile.
const served = "default"

var provider *installed.Provider

func TestMain(m *testing.M) {
	installed.Suite{Setup: func(_ context.Context, p *installed.Provider, mgr ctrl.Manager) error {
		provider = p
		base := reconciler.Base{
			Writer: ssa.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
			Clock:  clock.RealClock{}, Scope: daemon.Scope{Namespace: served}, Concurrency: 10,
		}
		return errors.Join((&Reconciler{base}).SetupWithManager(mgr), (&ClaimReconciler{base}).SetupWithManager(mgr))
	}}.Main(m)
}

var errKilled = errors.New("the manager was killed")

// fixture has the pool "ci". Neither Cluster API nor the syncer runs, so it reports for them.
type fixture struct {
	*WithT
	ctx       context.Context
	api       client.Client
	namespace string
	// base has the manager's rights, and no cache unless a test gives it one.
	base reconciler.Base
	// writesLeft is how many more writes reach the server. The last of them gets no answer, and no later request does.
	writesLeft atomic.Int32
	writes     atomic.Int32
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newFixture(t *testing.T, namespace string, size int32) *fixture {
	f := &fixture{WithT: NewWithT(t), ctx: t.Context(), api: provider.Admin, namespace: namespace}
	if namespace == "" {
		created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "pool-"}}
		f.Expect(f.api.Create(f.ctx, created)).To(Succeed())
		f.namespace = created.Name
	}
	f.revive()
	config := rest.CopyConfig(provider.As("manager"))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if f.writesLeft.Load() == 0 {
				return nil, errKilled
			}
			response, err := next.RoundTrip(r)
			if err != nil || r.Method == http.MethodGet {
				return response, err
			}
			f.writes.Add(1)
			if f.writesLeft.Add(-1) == 0 {
				return nil, errors.Join(errKilled, response.Body.Close())
			}
			return response, nil
		})
	})
	manager, err := client.New(config, client.Options{Scheme: f.api.Scheme(), Mapper: f.api.RESTMapper()})
	f.Expect(err).NotTo(HaveOccurred())
	f.base = reconciler.Base{Writer: ssa.Writer{Client: manager, Live: manager}, Clock: clock.RealClock{}}
	pool := &v1alpha1.TenantPool{ObjectMeta: f.meta("ci"), Spec: v1alpha1.TenantPoolSpec{Size: size}}
	pool.Spec.Template.Spec.Version = "v1.34.3"
	f.Expect(f.api.Create(f.ctx, pool)).To(Succeed())
	return f
}

// filled returns a fixture whose pool has its members, all ready.
func filled(t *testing.T, size int32) *fixture {
	t.Parallel()
	f := newFixture(t, "", size)
	f.fill()
	return f
}

func (f *fixture) fill() {
	f.THelper()
	f.Expect(f.reconcilePool()).To(Succeed())
	f.makeReady(f.available()...)
}

func (f *fixture) revive() { f.writesLeft.Store(-1) }

func (f *fixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: name}
}

func (f *fixture) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: f.namespace, Name: name}
}

func (f *fixture) reconcilePool() error {
	_, err := (&Reconciler{f.base}).Reconcile(f.ctx, ctrl.Request{NamespacedName: f.key("ci")})
	return err
}

func (f *fixture) reconcileClaim(name string) error {
	_, err := (&ClaimReconciler{f.base}).Reconcile(f.ctx, ctrl.Request{NamespacedName: f.key(name)})
	return err
}

func (f *fixture) patch(obj client.Object, patch string) {
	f.THelper()
	f.Expect(f.api.Patch(f.ctx, obj, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func (f *fixture) pool() *v1alpha1.TenantPool {
	pool := &v1alpha1.TenantPool{}
	f.Expect(f.api.Get(f.ctx, f.key("ci"), pool)).To(Succeed())
	return pool
}

func (f *fixture) createClaim(name string, spec v1alpha1.TenantClaimSpec) {
	f.THelper()
	spec.Pool = "ci"
	f.Expect(f.api.Create(f.ctx, &v1alpha1.TenantClaim{ObjectMeta: f.meta(name), Spec: spec})).To(Succeed())
}

// claim returns nil for a claim that is gone.
func (f *fixture) claim(name string) *v1alpha1.TenantClaim {
	claim := &v1alpha1.TenantClaim{}
	err := f.api.Get(f.ctx, f.key(name), claim)
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.Expect(err).NotTo(HaveOccurred())
	return claim
}

// bind creates a claim, and returns the name of the tenant that it gets.
func (f *fixture) bind(name string) string {
	f.THelper()
	f.createClaim(name, v1alpha1.TenantClaimSpec{})
	f.Expect(f.reconcileClaim(name)).To(Succeed())
	f.Expect(f.claim(name).Bound()).To(BeTrue())
	return f.claim(name).Spec.ClusterName
}

func (f *fixture) member(name string) *member {
	m, err := readMember(f.ctx, f.api, f.key(name))
	f.Expect(err).NotTo(HaveOccurred())
	return m
}

func (f *fixture) controlPlanes(matches func(*v1alpha1.NestedControlPlane) bool) (names []string) {
	var list v1alpha1.NestedControlPlaneList
	f.Expect(f.api.List(f.ctx, &list, client.InNamespace(f.namespace))).To(Succeed())
	for i := range list.Items {
		if matches(&list.Items[i]) {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}

func (f *fixture) all() []string {
	return f.controlPlanes(func(*v1alpha1.NestedControlPlane) bool { return true })
}

func (f *fixture) available() []string {
	return f.controlPlanes(func(cp *v1alpha1.NestedControlPlane) bool { return (&member{cp: *cp}).available() })
}

func (f *fixture) claimed() []string {
	return f.controlPlanes(func(cp *v1alpha1.NestedControlPlane) bool { return cp.Labels[keys.Claim] != "" })
}

func (f *fixture) makeReady(names ...string) {
	f.THelper()
	for _, name := range names {
		f.report(&clusterv1.Cluster{ObjectMeta: f.meta(name)}, "Available", "True")
		f.report(&infrav1.NestedCluster{ObjectMeta: f.meta(name)}, "Ready", "True")
	}
}

func (f *fixture) report(obj client.Object, condition, status string) {
	f.THelper()
	patch := `{"status":{"conditions":[{"type":"` + condition + `","status":"` + status + `","reason":"Test","message":"","lastTransitionTime":"` +
		time.Now().UTC().Format(time.RFC3339) + `"}]}}`
	f.Expect(f.api.Status().Patch(f.ctx, obj, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

// frozenCache is a client whose reads show the objects as they once were.
type frozenCache struct {
	client.Client
	cache client.Reader
}

func (c frozenCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.cache.Get(ctx, key, obj, opts...)
}

func (c frozenCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.cache.List(ctx, list, opts...)
}

// freezeCache stops the manager's cache at this moment. The cache is a fake, as a real one cannot be held behind its server.
func (f *fixture) freezeCache() {
	lists := []client.ObjectList{
		&v1alpha1.TenantPoolList{}, &v1alpha1.TenantClaimList{}, &v1alpha1.NestedControlPlaneList{}, &infrav1.NestedClusterList{}, &clusterv1.ClusterList{},
	}
	for _, list := range lists {
		f.Expect(f.api.List(f.ctx, list, client.InNamespace(f.namespace))).To(Succeed())
	}
	f.base.Client = frozenCache{Client: f.base.Client, cache: fake.NewClientBuilder().WithScheme(f.api.Scheme()).WithLists(lists...).Build()}
}

func haveReason(reason string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(HaveField("Reason", reason)))
}
