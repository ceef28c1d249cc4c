package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/savedlog"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

var virtualNode = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: names.CellNode}}

// ask calls the node's kubelet API at the address on its Node, which it verifies with the node's CA.
func (w *world) ask(caller rest.Config, path string) func() (string, error) {
	return func() (string, error) {
		node := await(w, virtualNode)
		caller.CAData = await(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: names.CellAuthority}}).Data[corev1.TLSCertKey]
		api, err := rest.HTTPClientFor(&caller)
		if err != nil {
			return "", err
		}
		return fetch(api, fmt.Sprintf("https://%s:%d%s", node.Status.Addresses[0].Address, node.Status.DaemonEndpoints.KubeletEndpoint.Port, path))
	}
}

func fetch(api *http.Client, url string) (string, error) {
	response, err := api.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%d: %s", response.StatusCode, body)
	}
	return string(body), err
}

func admin() rest.Config {
	return rest.Config{TLSClientConfig: rest.TLSClientConfig{CertData: super.Config.CertData, KeyData: super.Config.KeyData}}
}

// account returns the credentials of a ServiceAccount with those rights on nodes.
func (w *world) account(name string, subresources ...string) rest.Config {
	account, token := &corev1.ServiceAccount{ObjectMeta: w.named(name)}, &authenticationv1.TokenRequest{}
	meta := metav1.ObjectMeta{Name: w.name + "-" + name}
	w.create(account,
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: subresources, Verbs: []string{"get"}}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: w.name, Name: name}},
		})
	w.Expect(super.Admin.SubResource("token").Create(w.ctx, account, token)).To(Succeed())
	return rest.Config{BearerToken: token.Status.Token}
}

func (v *vm) answers(path, body string) {
	v.kubelet.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, body+r.Header.Get("Authorization"))
	})
}

func TestTheKubeletAPIChecksItsCallers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	scraper, reader := w.account("scraper", "nodes/metrics"), w.account("reader", "nodes/proxy")
	v, logs := w.run(w.pod("web")), "/containerLogs/"+w.name+"/web/main"
	v.answers(logs, "hello")
	w.Eventually(w.ask(admin(), logs)).Should(Equal("hello"))
	w.Expect(w.ask(reader, logs)()).To(Equal("hello"), "the cell must not see the token")
	w.Expect(w.ask(rest.Config{}, logs)()).Error().To(MatchError(HavePrefix("401")))
	w.Expect(w.ask(scraper, logs)()).Error().To(MatchError(HavePrefix("403")))
	w.Expect(w.ask(scraper, "/metrics/resource")()).Error().NotTo(HaveOccurred())

	v.kubelet.Handle("/exec/", http.RedirectHandler("/elsewhere", http.StatusFound))
	w.Expect(w.ask(admin(), "/exec/"+w.name+"/web/main")()).Error().To(MatchError(HavePrefix("502")))
}

func TestACellReportsUsageOnlyForItsOwnPod(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	honest, liar := w.pod("honest"), w.pod("liar")
	series := func(pod string, value int) string {
		return fmt.Sprintf("pod_memory_working_set_bytes{namespace=%q,pod=%q} %d\n", w.name, pod, value)
	}
	summary := func(pods ...*corev1.Pod) string {
		var all statsv1.Summary
		for _, pod := range pods {
			all.Pods = append(all.Pods, statsv1.PodStats{PodRef: statsv1.PodReference{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}})
		}
		content, err := json.Marshal(all)
		w.Expect(err).NotTo(HaveOccurred())
		return string(content)
	}
	const node = "# TYPE pod_memory_working_set_bytes gauge\n# TYPE node_memory_working_set_bytes gauge\nnode_memory_working_set_bytes "
	a, b := w.run(honest), w.run(liar)
	a.answers("/metrics/resource", node+"10\n"+series("honest", 1))
	a.answers("/stats/summary", summary(honest))
	b.answers("/metrics/resource", node+"20\n"+series("liar", 2)+series("honest", 999)+
		"# TYPE pod_cpu_usage_seconds_total gauge\n"+strings.Replace(series("liar", 999), "memory_working_set_bytes", "cpu_usage_seconds_total", 1))
	b.answers("/stats/summary", summary(honest, liar))
	w.Eventually(w.ask(admin(), "/metrics/resource")).Should(SatisfyAll(
		ContainSubstring(series("honest", 1)), ContainSubstring(series("liar", 2)), ContainSubstring("node_memory_working_set_bytes 30 "), Not(ContainSubstring("} 999"))))
	w.Eventually(w.ask(admin(), "/stats/summary")).Should(WithTransform(func(body string) ([]statsv1.PodStats, error) {
		var all statsv1.Summary
		err := json.Unmarshal([]byte(body), &all)
		return all.Pods, err
	}, ConsistOf(HaveField("PodRef.Name", "honest"), HaveField("PodRef.Name", "liar"))))

	t.Log("the node's own metrics have type, run time and cost")
	labels := `\{class="` + w.name + `",market="on-demand",tenant="[^"]*",type="t3.nano"\} `
	w.Eventually(func() (string, error) { return fetch(http.DefaultClient, "http://"+running.Metrics+"/metrics") }).Should(SatisfyAll(
		MatchRegexp("nested_cells"+labels+"2"), MatchRegexp("nested_cell_seconds_total"+labels+"[0.]*[1-9]"), MatchRegexp("nested_cell_cost_dollars_total"+labels+"[0.]*[1-9]")))
}

func TestAFinishedPodsLogOutlivesItsVM(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pod, logs := w.pod("job"), "/containerLogs/"+w.name+"/job/main"
	v := w.run(pod)
	const stamp = "2026-01-01T00:00:00.000000000Z "
	v.answers(logs, stamp+"first\n"+strings.Repeat(stamp+"middle\n", 50_000)+stamp+"last\n")
	v.finish()
	w.Eventually(gone(cellOf(pod))).Should(BeTrue())
	w.Expect(w.alive()).To(BeEmpty())
	await(w, pod, inPhase(corev1.PodSucceeded))

	w.Eventually(w.ask(admin(), logs+"?tailLines=2&follow=true")).Should(Equal("middle\nlast\n"))
	whole, err := w.ask(admin(), logs+"?timestamps=true")()
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(len(whole)).To(BeNumerically("~", savedlog.MaxBytes-20, 20))
	w.Expect(whole[:len(stamp)+7]).To(Equal(stamp + "middle\n"))
	w.Expect(w.ask(admin(), logs+"?tailLines=many")()).Error().To(MatchError(ContainSubstring("400: tailLines")))
}
