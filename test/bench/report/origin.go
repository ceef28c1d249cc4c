package report

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"
)

// Origin says what was measured, and where.
type Origin struct {
	// Commit ends in -dirty if the checkout had changes.
	Commit  string `json:"commit"`
	Machine string `json:"machine"`
	// Settings are the sizes that the benchmark was given.
	Settings string `json:"settings"`
}

var cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.+)$`)

// OriginHere returns that of the working directory's checkout on this machine.
func OriginHere(ctx context.Context, settings string) (Origin, error) {
	commit, err := exec.CommandContext(ctx, "git", "describe", "--always", "--dirty", "--exclude=*").Output()
	if err != nil {
		return Origin{}, fmt.Errorf("asking git for the commit: %w", err)
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return Origin{}, err
	}
	memory, memoryErr := proc.Meminfo()
	cpus, cpuErr := os.ReadFile("/proc/cpuinfo")
	if err := errors.Join(memoryErr, cpuErr); err != nil {
		return Origin{}, err
	}
	// Linux names no model on arm64.
	model := runtime.GOARCH
	if match := cpuModel.FindSubmatch(cpus); match != nil {
		model = string(match[1])
	}
	machine := fmt.Sprintf("%s, %d cores, %.0f GiB", model, runtime.NumCPU(), float64(*memory.MemTotalBytes)/(1<<30))
	return Origin{Commit: strings.TrimSpace(string(commit)), Machine: machine, Settings: settings}, nil
}
