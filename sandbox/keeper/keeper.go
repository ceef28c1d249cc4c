// Package keeper starts and stops a sandbox's background process on the host. The sandbox is up while that lives.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const (
	poll  = 20 * time.Millisecond
	grace = 30 * time.Second
)

// Start runs a copy of this program in the keeper's role, detached from the terminal, and returns once it has claimed
// dir.Keeper(). It inherits the files from descriptor 3 on.
func Start(ctx context.Context, dir state.Dir, files ...*os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := state.Copy(dir.Self(), self, 0o755); err != nil {
		return err
	}
	log, err := os.OpenFile(logPath(dir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	if err := withholdDescriptors(); err != nil {
		return err
	}
	cmd := exec.Command(dir.Self(), Command(dir, Role)[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", log, log, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	// An interrupt must not end the wait, because nothing can find a keeper that has not taken its lock yet.
	alive, died := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		_ = cmd.Wait()
		died(Stopped(dir))
	}()
	err = wait.PollUntilContextCancel(alive, poll, true, func(context.Context) (bool, error) {
		pid, err := dir.Keeper().PID()
		return pid != 0, err
	})
	if err != nil && alive.Err() != nil {
		return context.Cause(alive)
	}
	return err
}

// withholdDescriptors keeps from the keeper what this process inherited. A caller's lock or pipe would otherwise stay open
// for as long as the sandbox is up.
func withholdDescriptors() error {
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// Stopped returns an error with the end of the keeper's log.
func Stopped(dir state.Dir) error {
	return fmt.Errorf("the sandbox stopped; %s ends with:\n%s", logPath(dir), state.Tail(logPath(dir), 25))
}

// Stop ends the process that holds the lock file, if there is one, and returns when it is gone.
func Stop(ctx context.Context, p state.ProcessLock) error {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		pid, err := p.PID()
		if err != nil || pid == 0 {
			return err
		}
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("ending process %d: %w", pid, err)
		}
		err = wait.PollUntilContextTimeout(ctx, poll, grace, true, func(context.Context) (bool, error) {
			pid, err := p.PID()
			return pid == 0, err
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return fmt.Errorf("the holder of %s does not end", p)
}

func logPath(dir state.Dir) string { return dir.Join("keeper.log") }

// Role is the keeper's role.
const Role = "keeper"

// Subcommand is the hidden subcommand by which the sandbox's program is run in the background.
const Subcommand = "play"

// Command returns the command line that runs one of the driver's background roles.
func Command(dir state.Dir, role string, args ...string) []string {
	return append([]string{dir.Self(), Subcommand, string(dir), role}, args...)
}
