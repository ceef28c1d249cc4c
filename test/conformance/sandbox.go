package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// shutdownTimeout is how long an interrupted ginkgo gets to clean up and write its report.
const shutdownTimeout = 2 * time.Minute

// up starts the sandbox, or brings it up to date, and adds the images.
func (r runner) up(ctx context.Context, sets []imageSet) error {
	args := []string{"up"}
	if !r.target.tenant {
		args = append(args, "--bare")
	}
	say("Starting the sandbox")
	if err := r.sandboxCommand(ctx, args...).Run(); err != nil {
		return fmt.Errorf("bin/sandbox up: %w", err)
	}
	say("Adding the tests' images")
	for _, set := range sets {
		images, err := set(ctx, r.cache)
		if err != nil {
			return err
		}
		if err := r.sandbox.Provide(ctx, r.cache, images); err != nil {
			return err
		}
	}
	return nil
}

// inside returns a command that runs on the sandbox's network.
func (r runner) inside(ctx context.Context, command ...string) *exec.Cmd {
	return r.sandboxCommand(ctx, append([]string{"exec", "--"}, command...)...)
}

func (r runner) sandboxCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(r.cache.Root, "bin", "sandbox"), args...)
	cmd.Stderr = os.Stderr
	// Ginkgo's workers must each get the interrupt, and only once: at a second one they skip their cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = shutdownTimeout
	return cmd
}
