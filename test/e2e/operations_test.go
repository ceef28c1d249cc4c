//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestAnAdminCanTellWhatHoldsAPodAndWhoseItIs(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	nested := func(args ...string) (string, error) {
		return super.kubectl(s.ctx, append([]string{"nested", "-n", sharedNamespace}, args...)...)
	}
	refused, homeless := s.pod("refused", busybox, ""), s.pod("homeless", busybox, "")
	refused.Spec.HostNetwork, homeless.Spec.NodeSelector = true, map[string]string{"example.com/pool": "none"}
	s.create(refused, homeless, s.pod("unpulled", "example.com/absent:1", ""))
	s.start(s.pod("well", busybox, ""))
	for pod, want := range map[string]string{
		"refused": `Synced +Held +Refused: .*(?i:host)`, "homeless": `Held +(Unschedulable|Refused)`, "unpulled": `Started +Held +Container main: \w*ImagePull`, "well": `Ready +Done`,
	} {
		s.Eventually(nested).WithArguments("why", "red", s.namespace+"/"+pod).Should(MatchRegexp(want))
	}
	s.Expect(nested("whose", "pod/well", "-n", s.copyMeta("").Namespace)).To(MatchRegexp(`e2e/red +Pod +%s +well `, s.namespace))
	s.Expect(nested("whose", "statefulset", "red-etcd")).To(ContainSubstring("e2e/red "))
	s.Expect(super.kubectl(s.ctx, "events", "-n", sharedNamespace, "--for", "nestedcluster/red")).To(MatchRegexp(`Normal +Ready `))
	s.Expect(nested("top")).To(MatchRegexp(`(?m)^red +[1-9]`))
	s.Eventually(nested).WithArguments("describe", "red").Should(And(MatchRegexp(`apiserver +v1\.\S+, 1/1, Ready`), MatchRegexp(`certificate to expire .*, in 36\dd`)))
	s.Eventually(nested).WithArguments("doctor").Should(And(MatchRegexp(`Provider +OK`), MatchRegexp(`Network policies +OK`)))
}

func TestTheShippedReaderGetsEachTenantsMetrics(t *testing.T) {
	t.Parallel()
	sharedTenants(t)
	g, ctx := NewWithT(t), t.Context()
	g.Expect(super.kubectl(ctx, "apply", "-f", "../../deploy/monitoring/reader.yaml")).Error().NotTo(HaveOccurred())
	token, err := super.kubectl(ctx, "create", "token", "nested-metrics", "-n", providerNamespace)
	g.Expect(err).NotTo(HaveOccurred())
	scraper, err := rest.HTTPClientFor(&rest.Config{BearerToken: strings.TrimSpace(token), TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(func(g Gomega) (series []string) {
		var pods corev1.PodList
		g.Expect(super.List(ctx, &pods, client.InNamespace(providerNamespace))).To(Succeed())
		for _, pod := range pods.Items {
			if pod.Labels["app.kubernetes.io/name"] == names.WakerDeployment {
				continue // It has no metrics.
			}
			ports := pod.Spec.Containers[0].Ports
			response, err := scraper.Get(fmt.Sprintf("https://%s:%d/metrics", pod.Status.PodIP, ports[len(ports)-1].ContainerPort))
			g.Expect(err).NotTo(HaveOccurred())
			text, err := io.ReadAll(response.Body)
			g.Expect([]error{err, response.Body.Close()}).To(HaveEach(Succeed()))
			g.Expect(response.StatusCode).To(Equal(http.StatusOK), pod.Name)
			for line := range strings.Lines(string(text)) {
				if strings.Contains(line, `tenant="e2e/red"`) {
					series = append(series, strings.TrimSpace(line))
				}
			}
		}
		return series
	}).Should(ContainElements(
		`nested_tenant_condition{reason="Ready",tenant="e2e/red",type="Ready"} 1`, HavePrefix("nested_control_plane_condition{"),
		HavePrefix(`nested_certificate_expiration_timestamp_seconds{of="component"`), HavePrefix("nested_tenant_pods{"),
		MatchRegexp(`^nested_sync_latency_seconds_count.* [1-9]`), HavePrefix("nested_sync_queue_depth{"), HavePrefix("nested_sync_errors_total{"),
	))
}
