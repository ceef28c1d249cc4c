package integration

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// A running session sees its watches break, and lists again from an API server with the same credentials.
func TestAnEtcdThatComesUpEmptyOrOlderDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		identity func(was types.UID) types.UID
		revision int
		says     string
	}{
		"empty": {func(types.UID) types.UID { return "another" }, 1 << 30, "another cluster's data"},
		"older": {func(was types.UID) types.UID { return was }, 2, "older data"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := ownTenant(t, infrav1.TenantProfileSpec{})
			s, m := newSpace(t, own), management(t)
			system := await[*corev1.Namespace](s.inTenant, metav1.NamespaceSystem)
			var lost atomic.Bool
			breakWatches := interpose(t, own, func(w http.ResponseWriter, r *http.Request) bool {
				if !lost.Load() {
					return false
				}
				w.Header().Set("Content-Type", "application/json")
				switch {
				case r.URL.Path == "/api/v1/namespaces" && r.URL.Query().Has("fieldSelector"):
					_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "NamespaceList", "metadata": {"resourceVersion": "%d"}, "items": [{"metadata": {"uid": %q}}]}`,
						c.revision, c.identity(system.UID))
				case r.URL.Path != "/api/v1/pods":
					return false
				case r.URL.Query().Has("watch"):
					http.Error(w, "", http.StatusGone)
				default:
					_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "PodList"}`)
				}
				return true
			})
			s.run(s.pod("steady"), "10.0.0.9")

			lost.Store(true)
			breakWatches()
			s.Eventually(own.ready).Should(notReady(infrav1.ReplacedReason, c.says))
			s.Consistently(get[*corev1.Pod](s.inSuper, "steady")).Should(HaveField("DeletionTimestamp", BeNil()))

			lost.Store(false)
			if name == "older" {
				s.Consistently(own.ready).Should(HaveField("Reason", infrav1.ReplacedReason), "though the revision has caught up")
			}
			change(m, own.Name, func(nc *infrav1.NestedCluster) { delete(nc.Annotations, keys.Identity) })
			s.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))
		})
	}
}

func TestAnAPIServerThatIsLostWhileItsObjectsAreFirstReadIsReported(t *testing.T) {
	t.Parallel()
	own := ownTenant(t, infrav1.TenantProfileSpec{})
	g := NewWithT(t)
	var lost, replaced, back atomic.Bool
	interpose(t, own, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/v1/pods" {
			lost.Store(true)
		}
		if !lost.Load() || back.Load() || r.URL.Path != "/api/v1/namespaces" || !r.URL.Query().Has("fieldSelector") {
			return false
		}
		if !replaced.Load() {
			http.Error(w, "no etcd", http.StatusInternalServerError)
			return true
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "NamespaceList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"uid": "another"}}]}`)
		return true
	})
	g.Eventually(own.ready).Should(notReady(infrav1.UnreachableReason, "no etcd"))
	replaced.Store(true)
	g.Eventually(own.ready).Should(notReady(infrav1.ReplacedReason, "another cluster's data"))
	back.Store(true)
	g.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))
}

func TestDataThatWentBackWhileNoSyncerRanIsNoticed(t *testing.T) {
	t.Parallel()
	own, m := ownTenant(t, infrav1.TenantProfileSpec{}), management(t)
	s := newSpace(t, own)
	await[*infrav1.NestedCluster](m, own.Name, HaveField("Status.Progress", Not(BeNil())))
	pause := func(paused bool) { change(m, own.Name, func(c *clusterv1.Cluster) { c.Spec.Paused = &paused }) }
	last := s.pod("last")
	s.inTenant.create(last)
	await[*corev1.Pod](s.inSuper, last.Name)
	pause(true)
	s.Eventually(own.ready).Should(HaveField("Reason", clusterv1.PausedReason))
	s.Expect(strconv.ParseInt(last.ResourceVersion, 10, 64)).To(BeNumerically("<=", await[*infrav1.NestedCluster](m, own.Name).Status.Progress.Revision))
	change(m, own.Name, func(nc *infrav1.NestedCluster) { nc.Status.Progress.Revision += 1000 }, "status")
	pause(false)
	s.Eventually(own.ready).Should(notReady(infrav1.ReplacedReason, "older data"))
	s.Expect(own.Create(s.ctx, &corev1.Service{ObjectMeta: s.inTenant.named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})).
		To(MatchError(ContainSubstring("older data")))
	change(m, own.Name, func(nc *infrav1.NestedCluster) { delete(nc.Annotations, keys.Identity) })
	s.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))
}

func TestALossThatTheFirstReleaseMarkedStillStopsTheSync(t *testing.T) {
	t.Parallel()
	own, m := ownTenant(t, infrav1.TenantProfileSpec{}), management(t)
	identity := await[*infrav1.NestedCluster](m, own.Name).Annotations[keys.Identity]
	change(m, own.Name, func(nc *infrav1.NestedCluster) { nc.Annotations[keys.Identity] += "-before-data-loss" })
	recorded := HaveField("Annotations", HaveKeyWithValue(keys.Identity, identity))
	await[*infrav1.NestedCluster](m, own.Name, recorded, HaveField("Spec.DataLossDetected", BeTrue()))
	m.g.Eventually(own.ready).Should(notReady(infrav1.ReplacedReason, "older data"))

	change(m, own.Name, func(nc *infrav1.NestedCluster) { delete(nc.Annotations, keys.Identity) })
	await[*infrav1.NestedCluster](m, own.Name, recorded, HaveField("Spec.DataLossDetected", BeFalse()))
	m.g.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))
}

func TestAWebhookURLThatABackupHasLeakedIsRevoked(t *testing.T) {
	t.Parallel()
	source, clone := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{})), newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{}))
	const name = "nested-services"
	leaked := await[*registrationv1.MutatingWebhookConfiguration](source.inTenant, name).Webhooks[0].ClientConfig
	caller, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: leaked.CABundle}})
	source.Expect(err).NotTo(HaveOccurred())
	call := func() (int, error) {
		response, err := caller.Post(*leaked.URL, "application/json", strings.NewReader("{}"))
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	source.Expect(call()).To(Equal(http.StatusOK))

	change(clone.inTenant, name, func(c *registrationv1.MutatingWebhookConfiguration) {
		c.Webhooks[0].ClientConfig, c.Webhooks[0].Rules = leaked, nil
	})
	source.Eventually(call).Should(Equal(http.StatusForbidden))
	source.Eventually(func() error {
		return source.inTenant.Create(source.ctx, &corev1.Service{ObjectMeta: source.inTenant.named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	}).Should(Succeed())
}
