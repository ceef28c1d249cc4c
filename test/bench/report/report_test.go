package report

import (
	"encoding/xml"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

func TestAReportKeepsEarlierStagesAndJudgesEachFigure(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for key, value := range map[string]float64{"throughput_ratio": 0.39994, "restart_s": 5, "weight_ratio": 3.5, "aside": 7} {
		r, err := Open(dir)
		g.Expect(err).NotTo(HaveOccurred())
		r.Set(key, value)
		r.Draw("a < b", key, load.Distribution{0.01, 1})
		g.Expect(r.Save()).To(Succeed())
	}
	r, err := Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
	var table strings.Builder
	g.Expect(r.Print(&table)).To(Succeed())
	g.Expect(table.String()).To(And(
		MatchRegexp(`throughput_ratio +0.3999 +≥ 0.4 +MISSED`), MatchRegexp(`restart_s +5 +≤ 5 +met`),
		MatchRegexp(`weight_ratio +3.5 .*MISSED`), MatchRegexp(`idle_writes +- +≤ 0 +not run`), MatchRegexp(`aside +7`),
	))
	var drawn struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"g>polyline"`
	}
	g.Expect(xml.Unmarshal(r.drawing(), &drawn)).To(Succeed())
	g.Expect(drawn.Lines).To(And(HaveLen(4), HaveEach(HaveField("Points", And(HavePrefix("180,140 "), HaveSuffix("420,0 "))))))
}

func TestAStageThatBeginsAgainDropsOnlyItsOwnFigures(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for _, stage := range []string{"first", "second"} {
		r, err := Open(dir)
		g.Expect(err).NotTo(HaveOccurred())
		r.Begin(stage)
		r.Set("of_"+stage, 1)
		g.Expect(r.Save()).To(Succeed())
	}
	r, err := Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
	r.Begin("first")
	g.Expect(r.figures).To(Equal(map[string]float64{"of_second": 1}))
}
