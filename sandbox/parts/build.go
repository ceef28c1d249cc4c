package parts

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
)

// build leaves out -trimpath and cgo where it can, so that it shares Go's build cache with the rest of the project.
func (c Cache) build(ctx context.Context, p Part, dir string) error {
	if err := debian.Ensure(ctx, c.Progress, p.CgoNeeds...); err != nil {
		return err
	}
	ldflags := "-s -w"
	if p.Portable && len(p.CgoNeeds) > 0 {
		ldflags += " -linkmode=external -extldflags=-static"
	}
	for _, name := range slices.Sorted(maps.Keys(p.Stamp)) {
		ldflags += fmt.Sprintf(" -X %s=%s", name, p.Stamp[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Programs)) {
		args := []string{"build"}
		if strings.HasSuffix(name, ".test") {
			args = []string{"test", "-c", "-vet=off"}
		}
		args = append(args, "-buildvcs=false", fmt.Sprint("-trimpath=", p.Portable), "-tags", strings.Join(p.Tags, ","), "-ldflags", ldflags,
			"-o", filepath.Join(dir, "bin", name), p.Programs[name])
		if _, err := c.goCommand(ctx, p, args...); err != nil {
			return err
		}
	}
	return nil
}

// Source returns the read-only directory of a module that the part pins, and downloads it if need be.
func (c Cache) Source(ctx context.Context, p Part, module string) (string, error) {
	out, err := c.goCommand(ctx, p, "mod", "download", "-json", module)
	if err != nil {
		return "", err
	}
	var download struct{ Dir string }
	if err := json.Unmarshal(out, &download); err != nil {
		return "", fmt.Errorf("locating %s: %w", module, err)
	}
	return download.Dir, nil
}

func (c Cache) goCommand(ctx context.Context, p Part, args ...string) ([]byte, error) {
	cgo := "0"
	if len(p.CgoNeeds) > 0 {
		cgo = "1"
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = filepath.Join(c.Root, p.Module)
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOOS="+c.OS, "GOARCH="+c.Arch, "CGO_ENABLED="+cgo)
	triplet := triplets[c.Arch]
	if c.Arch != runtime.GOARCH {
		cmd.Env = append(cmd.Env, "CC="+triplet+"-gcc", "PKG_CONFIG_LIBDIR=/usr/lib/"+triplet+"/pkgconfig")
	}
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s in %s: %w\n%s%s", args[0], p.Module, err, out, stderr.Bytes())
	}
	return out, nil
}
