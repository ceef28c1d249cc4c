// Package report keeps a benchmark's figures, and shows them against their targets.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

const (
	runsFile    = "bench-runs.json"
	mediansFile = "bench.json"
	tableFile   = "bench.txt"
	curvesFile  = "bench-latency.json"
	drawingFile = "bench-latency.svg"
)

// Report is what the stages that have run in a directory have found.
type Report struct {
	dir    string
	stages map[string]*Stage
	// curves has, for each chart and each of its lines, the seconds at every percentile.
	curves map[string]map[string][]float64
}

// Stage is what one stage found when it last ran.
type Stage struct {
	Origin
	Figures map[string]Runs `json:"figures"`
	Timings []*Timing       `json:"timings,omitempty"`

	// invalid names the values that were no numbers, which JSON cannot hold.
	invalid error
}

// Timing is the seconds that an operation takes at one size.
type Timing struct {
	Operation string `json:"operation"`
	Size      string `json:"size"`
	Nested    Runs   `json:"nested"`
	// Plain is empty if a plain cluster has no such operation.
	Plain Runs `json:"plain,omitempty"`
}

// Open reads what a directory holds, if anything.
func Open(dir string) (*Report, error) {
	r := &Report{dir: dir, stages: map[string]*Stage{}, curves: map[string]map[string][]float64{}}
	return r, errors.Join(read(filepath.Join(dir, runsFile), &r.stages), read(filepath.Join(dir, curvesFile), &r.curves))
}

// Begin drops what a stage found before, so that one which fails does not show that as its own.
func (r *Report) Begin(name string, origin Origin) {
	r.stages[name] = &Stage{Origin: origin, Figures: map[string]Runs{}}
}

// Stage returns a stage that has begun, or else nil.
func (r *Report) Stage(name string) *Stage { return r.stages[name] }

// Add records one run's value of a figure, and prints it.
func (s *Stage) Add(key string, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		s.invalid = errors.Join(s.invalid, fmt.Errorf("%s is %v", key, value))
		return
	}
	s.Figures[key] = append(s.Figures[key], rounded(value))
	fmt.Println(key, rounded(value))
}

// AddTiming records one run of an operation, and prints it. The time in a plain cluster is zero if there is none.
func (s *Stage) AddTiming(operation, size string, nested, plain time.Duration) {
	i := slices.IndexFunc(s.Timings, func(t *Timing) bool { return t.Operation == operation && t.Size == size })
	if i < 0 {
		i, s.Timings = len(s.Timings), append(s.Timings, &Timing{Operation: operation, Size: size})
	}
	t := s.Timings[i]
	t.Nested = append(t.Nested, rounded(nested.Seconds()))
	if plain > 0 {
		t.Plain = append(t.Plain, rounded(plain.Seconds()))
	}
	fmt.Printf("%s, %s: %v\n", operation, size, nested.Round(time.Millisecond))
}

// Draw records a line of a chart, in place of an earlier run's.
func (r *Report) Draw(chart, line string, d load.Distribution) {
	if r.curves[chart] == nil {
		r.curves[chart] = map[string][]float64{}
	}
	r.curves[chart][line] = nil
	for percent := range 101 {
		r.curves[chart][line] = append(r.curves[chart][line], d.Percentile(float64(percent)))
	}
}

// figures returns those of all stages. No two stages have the same key.
func (r *Report) figures() map[string]Runs {
	all := map[string]Runs{}
	for _, s := range r.stages {
		maps.Copy(all, s.Figures)
	}
	return all
}

// Save writes the runs, their medians, the tables and the charts. A value that was no number is an error, after the rest is written.
func (r *Report) Save() (err error) {
	medians := map[string]float64{}
	for key, runs := range r.figures() {
		medians[key] = runs.Median()
	}
	for _, s := range r.stages {
		err = errors.Join(err, s.invalid)
	}
	var tables bytes.Buffer
	in := func(file string) string { return filepath.Join(r.dir, file) }
	return errors.Join(
		err, os.MkdirAll(r.dir, 0o755), write(in(runsFile), r.stages), write(in(mediansFile), medians), write(in(curvesFile), r.curves),
		r.Print(&tables), os.WriteFile(in(tableFile), tables.Bytes(), 0o644), os.WriteFile(in(drawingFile), r.drawing(), 0o644),
	)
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
