// Package report keeps a benchmark's figures, and shows them against their targets.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

const (
	figuresFile = "bench.json"
	curvesFile  = "bench-latency.json"
	drawingFile = "bench-latency.svg"
	sourcesFile = "bench-stages.json"
)

// Report is what the stages that have run in a directory have found.
type Report struct {
	dir     string
	figures map[string]float64
	// curves has, for each chart and each of its lines, the seconds at every percentile.
	curves map[string]map[string][]float64
	// sources has the stage that set each figure.
	sources map[string]string
	stage   string
}

// Open reads what a directory holds, if anything.
func Open(dir string) (*Report, error) {
	r := &Report{dir: dir, figures: map[string]float64{}, curves: map[string]map[string][]float64{}, sources: map[string]string{}}
	return r, errors.Join(
		read(filepath.Join(dir, figuresFile), &r.figures), read(filepath.Join(dir, curvesFile), &r.curves), read(filepath.Join(dir, sourcesFile), &r.sources),
	)
}

// Begin drops the figures of a stage's last run, so that one which fails does not show them as its own.
func (r *Report) Begin(stage string) {
	r.stage = stage
	maps.DeleteFunc(r.figures, func(key string, _ float64) bool { return r.sources[key] == stage })
}

func read[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func write[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// Set records a figure to four digits, and prints it.
func (r *Report) Set(key string, value float64) {
	r.figures[key], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	r.sources[key] = r.stage
	fmt.Println(key, r.figures[key])
}

// Draw records a line of a chart.
func (r *Report) Draw(chart, line string, d load.Distribution) {
	if r.curves[chart] == nil {
		r.curves[chart] = map[string][]float64{}
	}
	r.curves[chart][line] = nil
	for percent := range 101 {
		r.curves[chart][line] = append(r.curves[chart][line], d.Percentile(float64(percent)))
	}
}

// Save writes the figures and the charts.
func (r *Report) Save() error {
	return errors.Join(
		os.MkdirAll(r.dir, 0o755), write(filepath.Join(r.dir, figuresFile), r.figures), write(filepath.Join(r.dir, curvesFile), r.curves),
		write(filepath.Join(r.dir, sourcesFile), r.sources), os.WriteFile(filepath.Join(r.dir, drawingFile), r.drawing(), 0o644),
	)
}

// target is the range that a figure is to be in.
type target struct {
	key         string
	least, most float64
}

func atMost(key string, most float64) target   { return target{key, math.Inf(-1), most} }
func atLeast(key string, least float64) target { return target{key, least, math.Inf(1)} }

var targets = []target{
	atLeast("throughput_ratio", 0.4), atMost("syncer_cpu_ratio", 0.3), atMost("syncer_cpu_ratio_token", 0.5), atMost("syncer_kb_per_pod", 12),
	atMost("writes_per_pod", 3.2), atMost("writes_per_pod_token", 5.2), atMost("uncached_reads", 0), atMost("uncached_reads_token", 0),
	atMost("light_p50_ratio", 1.9), atMost("fair_p99_s", 2), atMost("restart_s", 5), atMost("restart_writes_to_standing", 0),
	atMost("idle_writes", 0), atMost("syncer_kb_per_tenant", 1000), atMost("tenant_ready_s", 10), atMost("tenant_idle_mib", 190),
	atLeast("exec_ratio", 0.7), {"weight_ratio", 2.55, 3.45}, atMost("failover_s", 20), atMost("shard_pods_restarted", 0),
	atMost("node_update_writes", 0), atMost("churn_leaked_objects", 0),
	atMost("churn_syncer_memory_ratio", 1.1), atMost("churn_manager_memory_ratio", 1.1), atMost("shard_memory_share", 0.5),
}

func (t target) String() string {
	switch {
	case math.IsInf(t.least, 0):
		return fmt.Sprint("≤ ", t.most)
	case math.IsInf(t.most, 0):
		return fmt.Sprint("≥ ", t.least)
	}
	return fmt.Sprint(t.least, " to ", t.most)
}

// Print writes a table: the figures that have a target, and then the rest.
func (r *Report) Print(out io.Writer) error {
	table, rest := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), maps.Clone(r.figures)
	_, _ = fmt.Fprintln(table, "KEY\tMEASURED\tTARGET\t")
	for _, t := range targets {
		value, measured := rest[t.key]
		shown, verdict := fmt.Sprint(value), "met"
		if !measured {
			shown, verdict = "-", "not run"
		} else if value < t.least || value > t.most {
			verdict = "MISSED"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.key, shown, t, verdict)
		delete(rest, t.key)
	}
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		_, _ = fmt.Fprintf(table, "%s\t%v\t\t\n", key, rest[key])
	}
	return table.Flush()
}
