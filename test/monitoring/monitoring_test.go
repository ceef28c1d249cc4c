//go:build e2e

// Package monitoring checks deploy/monitoring against what the programs export. It needs promtool on PATH.
package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	_ "github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node" // It registers its own.
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers/statemetrics"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

const dir = "../../deploy/monitoring/"

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type group struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []group `json:"groups"`
}

func read(g Gomega, name string) []byte {
	text, err := os.ReadFile(dir + name)
	g.Expect(err).NotTo(HaveOccurred())
	return text
}

func promtool(g Gomega, args ...string) {
	out, err := exec.Command("promtool", args...).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
}

// exported returns the labels of each series' name.
func exported() map[string][]string {
	descs, all := make(chan *prometheus.Desc, 1000), map[string][]string{}
	for _, c := range []prometheus.Collector{metrics.Registry.(prometheus.Collector), statemetrics.Collector{}, engine.Metrics{}} {
		c.Describe(descs)
	}
	close(descs)
	for desc := range descs {
		if parts := regexp.MustCompile(`fqName: "(nested_\w+)".*variableLabels: {(.*)}}$`).FindStringSubmatch(desc.String()); parts != nil {
			all[parts[1]] = strings.Split(parts[2], ",")
		}
	}
	all["nested_sync_latency_seconds_bucket"] = append([]string{"le"}, all["nested_sync_latency_seconds"]...)
	return all
}

var (
	metricName = regexp.MustCompile(`\bnested_\w+`)
	// labelNames finds those of matchers, groupings, legends and summaries.
	labelNames = regexp.MustCompile(`(\w+)(?:=~?|![=~])"|(?:by|on) \(([\w, ]+)\)|{{(\w+)}}|\$labels\.(\w+)`)
)

func expectExported(g Gomega, query, text string) {
	known, labels := exported(), []string{"job"}
	for _, name := range metricName.FindAllString(query, -1) {
		g.Expect(known).To(HaveKey(name), query)
		labels = append(labels, known[name]...)
	}
	for _, match := range labelNames.FindAllStringSubmatch(query+text, -1) {
		g.Expect(labels).To(ContainElements(strings.Split(slices.Max(match[1:]), ", ")), query)
	}
}

func TestAlerts(t *testing.T) {
	g, file := NewWithT(t), ruleFile{}
	g.Expect(yaml.Unmarshal(read(g, "alerts.yaml"), &file)).To(Succeed())
	g.Expect(file.Groups[0].Rules).NotTo(BeEmpty())
	for _, r := range file.Groups[0].Rules {
		expectExported(g, r.Expr, r.Annotations["summary"])
		g.Expect(r.Annotations).To(And(HaveKey("summary"), HaveKey("remedy")), r.Alert)
		g.Expect(string(read(g, "alerts_test.yaml"))).To(ContainSubstring(`"`+r.Alert+`"`), "it has no test")
	}
	promtool(g, "check", "rules", dir+"alerts.yaml")
	promtool(g, "test", "rules", dir+"alerts_test.yaml")
}

func TestDashboard(t *testing.T) {
	g, queries := NewWithT(t), group{Name: "dashboard"}
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	g.Expect(json.Unmarshal(read(g, "dashboard.json"), &dashboard)).To(Succeed())
	for i, panel := range dashboard.Panels {
		g.Expect(panel.Targets).To(HaveLen(1))
		query := panel.Targets[0]
		g.Expect(query.Expr).To(MatchRegexp(metricName.String()))
		expectExported(g, query.Expr, query.LegendFormat)
		// promtool parses a query only as part of a rule.
		queries.Rules = append(queries.Rules, rule{Record: fmt.Sprint("panel", i), Expr: regexp.MustCompile(`\$__\w+`).ReplaceAllString(query.Expr, "5m")})
	}
	g.Expect(queries.Rules).NotTo(BeEmpty())
	text, err := yaml.Marshal(ruleFile{Groups: []group{queries}})
	g.Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(t.TempDir(), "queries.yaml")
	g.Expect(os.WriteFile(path, text, 0o600)).To(Succeed())
	promtool(g, "check", "rules", path)
}

func TestEveryMetricIsDocumented(t *testing.T) {
	g := NewWithT(t)
	page := string(read(g, "../../docs/monitoring.md"))
	for name := range exported() {
		g.Expect(page).To(ContainSubstring("`" + strings.TrimSuffix(name, "_bucket") + "`"))
	}
}
