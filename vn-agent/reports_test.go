package vnagent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func TestPodsAreTheCallersOwnInItsNames(t *testing.T) {
	for path, want := range map[string][]string{
		"/pods":                    {"shop/db alpha-db-uid", "shop/web alpha-web-uid"},
		"/pods/?node=node-2":       {"shop/db alpha-db-uid"},
		"/pods?node=" + silentNode: nil,
	} {
		t.Run(path, func(t *testing.T) {
			g := NewWithT(t)
			body := alpha.get(g, path).Body
			var list corev1.PodList
			g.Expect(json.Unmarshal([]byte(body), &list)).To(Succeed(), body)
			var got []string
			for _, pod := range list.Items {
				got = append(got, fmt.Sprintf("%s/%s %s", pod.Namespace, pod.Name, pod.UID))
				g.Expect(pod.Labels).To(Equal(map[string]string{"app": pod.Name}))
			}
			g.Expect(got).To(Equal(want))
			for _, hidden := range []string{keys.Prefix, mapping.HelperContainer, alpha.Namespace("shop")} {
				g.Expect(body).NotTo(ContainSubstring(hidden))
			}
		})
	}
}

func TestMetricsAreTheCallersOwnInItsNames(t *testing.T) {
	for _, source := range []string{"cadvisor", "resource", "probes"} {
		t.Run(source, func(t *testing.T) {
			g := NewWithT(t)
			path, head := "/metrics/"+source, "# TYPE "+source+"_total counter\n"
			series := func(pod, more string) string {
				return fmt.Sprintf(`%s_total{container="app",id="/podalpha-%s-uid",namespace="shop",pod=%[2]q%s} 1 1700000000000`+"\n", source, pod, more)
			}
			g.Expect(alpha.get(g, path)).To(Equal(answer{Code: 200, Body: head + series("web", `,node="node-1"`) + series("db", `,node="node-2"`)}))
			g.Expect(alpha.get(g, path+"?node=node-1")).To(Equal(answer{Code: 200, Body: head + series("web", "")}))
			g.Expect(alpha.get(g, path+"?node=no-such-node")).To(Equal(answer{Code: 200}))
		})
	}
}

func TestTheSummaryIsTheCallersOwnInItsNames(t *testing.T) {
	g := NewWithT(t)
	var summary stats.Summary
	g.Expect(json.Unmarshal([]byte(alpha.get(g, "/stats/summary?node=node-1").Body), &summary)).To(Succeed())
	g.Expect(summary).To(Equal(stats.Summary{
		Node: stats.NodeStats{NodeName: firstNode},
		Pods: []stats.PodStats{{
			PodRef:      stats.PodReference{Namespace: "shop", Name: "web", UID: "alpha-web-uid"},
			Containers:  []stats.ContainerStats{{Name: "app"}},
			VolumeStats: []stats.VolumeStats{{Name: "data", PVCRef: &stats.PVCReference{Namespace: "shop", Name: "data"}}},
		}},
	}))
}

func TestASilentNodeIsLeftOutWithAWarning(t *testing.T) {
	g := NewWithT(t)
	got := beta.get(g, "/metrics/resource")
	g.Expect(got.Body).To(ContainSubstring("beta-web-uid"))
	g.Expect(got.Warning).To(ContainSubstring(silentNode))
	g.Expect(beta.get(g, "/metrics/resource?node="+silentNode).Code).To(Equal(http.StatusBadGateway))
}
