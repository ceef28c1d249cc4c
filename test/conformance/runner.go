package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/conformance/results"
)

// quickTests has the full name of a test on each line.
//
//go:embed quick.txt
var quickTests string

// rerunProcs is low, so that a test that failed for want of CPU now has it.
const rerunProcs = 4

type options struct {
	target, focus, phase string
	procs                int
}

// runner has the commands.
type runner struct {
	options options
	target  target
	cache   parts.Cache
	sandbox sandbox.Sandbox
}

func newRunner(o options) (runner, error) {
	target, err := findTarget(o.target)
	if err != nil {
		return runner{}, err
	}
	if _, err := regexp.Compile(o.focus); err != nil {
		return runner{}, fmt.Errorf("focus: %w", err)
	}
	if o.procs < 0 {
		return runner{}, fmt.Errorf("procs %d: want at least 1", o.procs)
	}
	cache, err := parts.OpenHere(os.Stderr)
	if err != nil {
		return runner{}, err
	}
	dir, err := state.Named(os.Getenv(state.NameVariable))
	return runner{o, target, cache, sandbox.Sandbox{Dir: dir, Out: os.Stdout, Progress: os.Stderr}}, err
}

// dir holds the files of the target's full run. Every other kind of run has a directory in it.
func (r runner) dir(t target) string {
	return filepath.Join(r.cache.Root, "_artifacts", "conformance", t.name)
}

func (r runner) rerunDir(t target) string { return filepath.Join(r.dir(t), "rerun") }

func (r runner) suite(ctx context.Context) error {
	phases, err := findPhases(r.options.phase)
	if err != nil {
		return err
	}
	p := plan{
		dir: r.dir(r.target), phases: phases, focus: r.options.focus, procs: cmp.Or(r.options.procs, r.target.procs),
		images: allImages, stale: []string{r.rerunDir(r.target)},
	}
	if p.focus != "" {
		p.dir = filepath.Join(p.dir, "focus")
		p.stale = []string{p.dir}
	}
	_, err = r.execute(ctx, p)
	return err
}

func (r runner) quick(ctx context.Context) error {
	names := strings.Split(strings.TrimSpace(quickTests), "\n")
	run, err := r.execute(ctx, plan{
		dir: filepath.Join(r.dir(r.target), "quick"), phases: []phase{parallel}, focus: focusOn(names),
		procs: cmp.Or(r.options.procs, 8), images: []imageSet{images.CommonTests},
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		if run[name].Outcome != results.Passed {
			err = errors.Join(err, fmt.Errorf("quick.txt names a test that did not run: %s", name))
		}
	}
	return err
}

// rerun keeps its results apart, so that the first run's stand.
func (r runner) rerun(ctx context.Context) error {
	first, err := read(r.dir(r.target))
	if err != nil {
		return err
	}
	failed := first.Names(results.Failed)
	if len(failed) == 0 {
		return fmt.Errorf("%s records no failure", r.dir(r.target))
	}
	dir := r.rerunDir(r.target)
	_, err = r.execute(ctx, plan{
		dir: dir, phases: phases, focus: focusOn(failed), procs: cmp.Or(r.options.procs, rerunProcs),
		images: allImages, stale: []string{dir},
	})
	return err
}

func (r runner) report(context.Context) error {
	first, err := read(r.dir(r.target))
	if err != nil {
		return err
	}
	if len(first) == 0 {
		return fmt.Errorf("%s has no results; run: make conformance TARGET=%s", r.dir(r.target), r.target.name)
	}
	again, err := read(r.rerunDir(r.target))
	if err != nil {
		return err
	}
	return r.print(results.Record{First: first, Rerun: again})
}

func (r runner) print(record results.Record) (err error) {
	report := results.Report{Target: r.target.name, Record: record}
	if r.target.tenant {
		report.Super = &results.Record{}
		if report.Super.First, err = read(r.dir(super)); err != nil {
			return err
		}
		if report.Super.Rerun, err = read(r.rerunDir(super)); err != nil {
			return err
		}
	}
	_, err = fmt.Fprint(os.Stdout, "\n", report)
	return err
}

func read(dir string) (results.Run, error) {
	return results.Read(parallel.junit(dir), serial.junit(dir))
}
