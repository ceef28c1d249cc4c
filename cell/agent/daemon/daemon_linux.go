// Package daemon keeps a program running for as long as the agent does.
package daemon

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var restartBackoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: 10 * time.Second, Steps: 100}

// backoffResetAfter is how long a program must run for restartBackoff to start over.
const backoffResetAfter = time.Minute

// Daemon is a program that should always run.
type Daemon struct {
	Path string
	Args []string
	// Env is added to the agent's own.
	Env []string
	// Log gets each line of output, after the program's name.
	Log io.Writer
	// OnExit is called each time that the program exits. The error has its last line of output.
	OnExit func(error)
}

// Run runs the program, and restarts it whenever it exits, until the context ends.
func (d Daemon) Run(ctx context.Context) {
	// The kernel sends Pdeathsig when the thread that started the program ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for backoff := restartBackoff; ; {
		began := time.Now()
		err := d.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		d.OnExit(err)
		if time.Since(began) > backoffResetAfter {
			backoff = restartBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
		}
	}
}

func (d Daemon) runOnce(ctx context.Context) error {
	name := filepath.Base(d.Path)
	output, input := io.Pipe()
	last := make(chan string, 1)
	go func() { last <- d.relay(name, output) }()

	cmd := exec.CommandContext(ctx, d.Path, d.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), d.Env...), input, input
	// The program dies with the agent, so that a restarted agent does not run a second copy. Containers are not its
	// children, and keep running.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	_ = input.Close()
	if err == nil {
		return fmt.Errorf("%s ended: %s", name, <-last)
	}
	return fmt.Errorf("%s ended with %w: %s", name, err, <-last)
}

func (d Daemon) relay(name string, output io.Reader) (last string) {
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if line = strings.TrimSpace(line); line != "" {
			last = line
			_, _ = fmt.Fprintf(d.Log, "%s: %s\n", name, line)
		}
		if err != nil {
			return last
		}
	}
}
