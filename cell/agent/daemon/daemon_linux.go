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

var restarts = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: 10 * time.Second, Steps: 100}

// steady is how long a program must run for its next restart to be quick again.
const steady = time.Minute

// Daemon is a program that should always run.
type Daemon struct {
	Path string
	Args []string
	// Env is added to the agent's own.
	Env []string
	// Log gets each line of output, after the program's name.
	Log io.Writer
	// Ended is told each time that the program ends, and of its last line.
	Ended func(error)
}

// Run returns when the context has ended, and the program with it.
func (d Daemon) Run(ctx context.Context) {
	// The kernel sends Pdeathsig when the thread that started the program ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for backoff := restarts; ; {
		began := time.Now()
		err := d.once(ctx)
		if ctx.Err() != nil {
			return
		}
		d.Ended(err)
		if time.Since(began) > steady {
			backoff = restarts
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
		}
	}
}

func (d Daemon) once(ctx context.Context) error {
	name := filepath.Base(d.Path)
	output, input := io.Pipe()
	last := make(chan string, 1)
	go func() { last <- d.relay(name, output) }()

	cmd := exec.CommandContext(ctx, d.Path, d.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), d.Env...), input, input
	// An agent that starts again must find no second copy running. Containers are not the program's children, and go on.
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
