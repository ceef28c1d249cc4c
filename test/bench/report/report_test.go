package report

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

// begin opens the directory anew, as each stage's process does.
func begin(g *WithT, dir, stage string) (*Report, *Stage) {
	r, err := Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
	r.Begin(stage, Origin{Commit: "abc1234", Machine: "Z80, 2 cores, 8 GiB", Settings: "RUNS=3"})
	return r, r.Stage(stage)
}

func printed(g *WithT, dir string) string {
	r, err := Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
	var tables strings.Builder
	g.Expect(r.Print(&tables)).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(dir, tableFile))).To(BeEquivalentTo(tables.String()))
	return tables.String()
}

func TestMedian(t *testing.T) {
	for _, c := range []struct {
		runs Runs
		want float64
	}{
		{Runs{7}, 7},
		{Runs{9, 1}, 5},
		{Runs{100, 1, 2}, 2},
		{Runs{4, 1, 30, 2}, 3},
		{Runs{0.1, 0.2}, 0.15},
	} {
		NewWithT(t).Expect(c.runs.Median()).To(Equal(c.want), "%v", c.runs)
	}
}

func TestTheMedianIsJudged(t *testing.T) {
	for _, c := range []struct {
		target target
		runs   Runs
		want   verdict
	}{
		{atMost("", 5), nil, notRun},
		{atMost("", 5), Runs{5}, met},
		{atMost("", 5), Runs{5.001}, missed},
		{atMost("", 5), Runs{4, 60, 5}, met},
		{atMost("", 5), Runs{6, 1, 6}, missed},
		{atMost("", 0), Runs{0, 1}, missed},
		{atLeast("", 0.36), Runs{0.36}, met},
		{atLeast("", 0.36), Runs{0.3599}, missed},
		{target{"", 2, 4}, Runs{1}, missed},
		{target{"", 2, 4}, Runs{3}, met},
		{target{"", 2, 4}, Runs{5}, missed},
	} {
		NewWithT(t).Expect(c.target.judge(c.runs)).To(Equal(c.want), "%v against %s", c.runs, c.target)
	}
}

func TestOnlyAMissOfTheNamedStagesIsAnError(t *testing.T) {
	g := NewWithT(t)
	r, _ := begin(g, t.TempDir(), "empty")
	for stage, figures := range map[string]map[string]float64{
		"good": {"wake_units": 4, "restart_s": 1000},
		"bad":  {"create_units": 5.5, "delete_units": 6, "lean_throughput_ratio": 0.3},
	} {
		r.Begin(stage, Origin{})
		for key, value := range figures {
			r.Stage(stage).Add(key, value)
		}
	}
	g.Expect(r.Misses("empty", "good")).To(Succeed())
	g.Expect(r.Misses("good", "bad")).To(MatchError("create_units is 5.5, and its target is ≤ 5\nlean_throughput_ratio is 0.3, and its target is ≥ 0.36"))
}

func TestAReportKeepsEarlierStagesAndJudgesEachFigure(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for key, runs := range map[string]Runs{"lean_throughput_ratio": {0.35994}, "create_units": {9, 5, 4}, "weight_ratio": {3.5}, "aside": {7}} {
		r, stage := begin(g, dir, "of-"+key)
		for _, value := range runs {
			stage.Add(key, value)
		}
		r.Draw("a < b", key, load.Distribution{0.01, 1})
		g.Expect(r.Save()).To(Succeed())
	}
	g.Expect(printed(g, dir)).To(And(
		MatchRegexp(`lean_throughput_ratio +0.3599 +≥ 0.36 +MISSED`), MatchRegexp(`create_units +5 +≤ 5 +met +9 5 4\n`),
		MatchRegexp(`weight_ratio +3.5 .*MISSED`), MatchRegexp(`idle_writes +- +≤ 0 +not run`), MatchRegexp(`aside +7`),
		MatchRegexp(`of-aside +abc1234 +Z80, 2 cores, 8 GiB +RUNS=3`),
	))
	g.Expect(os.ReadFile(filepath.Join(dir, mediansFile))).To(MatchJSON(`{"lean_throughput_ratio": 0.3599, "create_units": 5, "weight_ratio": 3.5, "aside": 7}`))

	r, err := Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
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
	for _, name := range []string{"first", "second"} {
		r, stage := begin(g, dir, name)
		stage.Add("of_"+name, 1)
		g.Expect(r.Save()).To(Succeed())
	}
	r, _ := begin(g, dir, "first")
	g.Expect(r.figures()).To(Equal(map[string]Runs{"of_second": {1}}))
}

func TestAValueThatIsNoNumberFailsItsStageAndLosesNoOther(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	r, stage := begin(g, dir, "stage")
	stage.Add("create_units", math.NaN())
	stage.Add("delete_units", math.Inf(1))
	stage.Add("wake_units", 1)
	g.Expect(r.Save()).To(MatchError("create_units is NaN\ndelete_units is +Inf"))
	g.Expect(printed(g, dir)).To(And(MatchRegexp(`create_units .*not run`), MatchRegexp(`wake_units +1 .*met`)))
}

func TestOperationsAreShownBesideAPlainCluster(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	r, stage := begin(g, dir, "stage")
	for _, seconds := range []time.Duration{9, 3, 1} {
		stage.AddTiming("logs", "20 lines", seconds*time.Second, 2*time.Second)
		stage.AddTiming("backup", "5 objects", seconds*time.Second, 0)
		stage.AddTiming("logs", "100 lines", 10*seconds*time.Second, 3*time.Second)
	}
	g.Expect(r.Save()).To(Succeed())
	g.Expect(printed(g, dir)).To(MatchRegexp(`backup +5 objects +3 +- +-\nlogs +20 lines +3 +2 +1.50\nlogs +100 lines +30 +3 +10.00\n`))
}
