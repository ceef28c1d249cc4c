package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/conformance/results"
)

type imageSet func(context.Context, parts.Cache) ([]ociimage.Image, error)

var allImages = []imageSet{images.CommonTests, images.RareTests}

// plan is one run of the suite.
type plan struct {
	dir    string
	phases []phase
	focus  string
	procs  int
	images []imageSet
	// stale lists the directories whose results this run makes obsolete.
	stale []string
}

// execute prints the results in the plan's directory, and fails unless some test ran and none failed.
func (r runner) execute(ctx context.Context, p plan) (_ results.Run, err error) {
	e2e, err := r.cache.Get(ctx, parts.Super.E2E())
	if err != nil {
		return nil, err
	}
	if err := r.up(ctx, p.images); err != nil {
		return nil, err
	}
	cluster := cluster{runner: r}
	defer func() { err = errors.Join(err, cluster.release(ctx)) }()
	if err := cluster.obtain(ctx); err != nil {
		return nil, err
	}
	if err := p.clear(); err != nil {
		return nil, err
	}
	var failures error
	for _, phase := range p.phases {
		if ctx.Err() == nil {
			failures = errors.Join(failures, r.ginkgo(ctx, p, phase, filepath.Join(e2e, "bin"), cluster.kubeconfig))
		}
	}
	run, err := read(p.dir)
	if err != nil {
		return nil, errors.Join(failures, err)
	}
	if err := r.print(results.Record{First: run}); err != nil {
		return nil, err
	}
	if len(run.Names(results.Passed)) == 0 && failures == nil {
		failures = errors.New("no test ran")
	}
	return run, errors.Join(failures, ctx.Err())
}

// clear removes what could be taken for this run's results.
func (p plan) clear() error {
	var err error
	for _, dir := range p.stale {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	for _, phase := range p.phases {
		err = errors.Join(err, os.RemoveAll(phase.junit(p.dir)))
	}
	return errors.Join(err, os.MkdirAll(p.dir, 0o755))
}

func (r runner) ginkgo(ctx context.Context, p plan, phase phase, bin, kubeconfig string) error {
	settings, err := r.sandbox.Dir.Settings()
	if err != nil {
		return err
	}
	if r.target.label != "" {
		phase.labels += " && " + r.target.label
	}
	args := []string{filepath.Join(bin, "ginkgo"), "--no-color", "--silence-skips", "--timeout=6h", "--label-filter=" + phase.labels}
	if phase.alone {
		args = append(args, "-v")
	} else {
		args = append(args, "--procs="+strconv.Itoa(p.procs))
	}
	if p.focus != "" {
		args = append(args, "--focus="+p.focus)
	}
	args = append(args, filepath.Join(bin, "e2e.test"), "--",
		"--provider=skeleton", "--report-dir="+p.dir, "--report-prefix="+phase.prefix(), "--disable-log-dump")
	if r.target.tenant {
		args = append(args, "--kubeconfig="+kubeconfig)
	} else {
		// The suite otherwise waits for the cell node to lose its taint.
		args = append(args, "--dns-domain="+settings.Domain, "--non-blocking-taints="+keys.CellNode)
	}

	log, err := os.Create(phase.log(p.dir))
	if err != nil {
		return err
	}
	say("Running the %s tests; their log is %s", phase.name, log.Name())
	began := time.Now()
	cmd := r.inside(ctx, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("the %s tests did not all pass (%w); see %s", phase.name, err, log.Name())
	}
	say("The %s tests took %s", phase.name, time.Since(began).Round(time.Second))
	return errors.Join(err, log.Close())
}

func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "==> "+format+"\n", args...)
}
