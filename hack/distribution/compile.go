package distribution

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// Compiler builds static programs of a checkout, which are the same whatever its git state.
type Compiler struct {
	Root string
	// OS and Arch are this machine's if empty.
	OS, Arch string
	// Version, if set, is given to each program's main.version.
	Version string
	// TrimPath makes them the same wherever the checkout is, at the cost of sharing no build cache.
	TrimPath bool
}

// Compile writes the programs, which are folders under cmd/, to a file or to a directory whose path ends in a separator.
func (c Compiler) Compile(ctx context.Context, out string, programs ...string) error {
	ldflags := "-ldflags=-s -w"
	if c.Version != "" {
		ldflags += " -X main.version=" + c.Version
	}
	args := []string{"build", "-buildvcs=false", fmt.Sprint("-trimpath=", c.TrimPath), ldflags, "-o", out}
	for _, program := range programs {
		args = append(args, "./cmd/"+program)
	}
	build := exec.CommandContext(ctx, "go", args...)
	build.Dir, build.Env = c.Root, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+cmp.Or(c.OS, runtime.GOOS), "GOARCH="+cmp.Or(c.Arch, runtime.GOARCH))
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}
