// Package supervise does the work of a PID namespace's first process: it keeps daemons running and reaps orphans.
package supervise

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// A daemon that ends this many times in a row, each time soon after it began, is not going to work.
const (
	attempts = 3
	soon     = 10 * time.Second
	pause    = 500 * time.Millisecond
)

// Daemon is a process that should always run.
type Daemon struct {
	// Name is that of its log.
	Name    string
	Command []string
	// After, if set, returns when what the daemon depends on is there.
	After func(context.Context) error
	// Namespaces are clone flags.
	Namespaces uintptr
	// Started, if set, is called after each start.
	Started func(pid int) error
}

// Run keeps the daemons running until ctx ends or one of them cannot be. It stops none: the caller exits, and the kernel
// ends the namespace. It collects every child's exit status, so the caller must start no other process meanwhile.
func Run(ctx context.Context, logs string, daemons []Daemon) error {
	s := &supervisor{logs: logs, exits: map[int]chan syscall.WaitStatus{}}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	go func() {
		for range children {
			s.reap()
		}
	}()
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range daemons {
		group.Go(func() error { return s.keep(ctx, d) })
	}
	return group.Wait()
}

type supervisor struct {
	logs string

	mu    sync.Mutex
	exits map[int]chan syscall.WaitStatus
}

func (s *supervisor) keep(ctx context.Context, d Daemon) error {
	if d.After != nil {
		if err := d.After(ctx); err != nil {
			return fmt.Errorf("before starting %s: %w", d.Name, err)
		}
	}
	logPath := filepath.Join(s.logs, d.Name+".log")
	for failures := 0; failures < attempts; failures++ {
		began := time.Now()
		exit, err := s.start(d, logPath)
		if err != nil {
			return fmt.Errorf("starting %s: %w", d.Name, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case status := <-exit:
			log.Printf("%s ended with wait status %#x", d.Name, status)
		}
		if time.Since(began) > soon {
			failures = -1
		}
		time.Sleep(pause)
	}
	return fmt.Errorf("%s keeps ending; %s ends with:\n%s", d.Name, logPath, state.Tail(logPath, 10))
}

func (s *supervisor) start(d Daemon, logPath string) (<-chan syscall.WaitStatus, error) {
	output, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	cmd := exec.Command(d.Command[0], d.Command[1:]...)
	cmd.Stdout, cmd.Stderr = output, output
	// With autogroups the kernel shares the CPU among sessions, and each container is one. In a single session, all the
	// daemons together would get no more than one container does.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: d.Namespaces, Setsid: true}

	// The lock keeps the reaper from collecting the process before it is known.
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	pid, exit := cmd.Process.Pid, make(chan syscall.WaitStatus, 1)
	s.exits[pid] = exit
	if d.Started != nil {
		if err := d.Started(pid); err != nil {
			return nil, err
		}
	}
	return exit, cmd.Process.Release()
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if exit, ok := s.exits[pid]; ok {
			exit <- status
			delete(s.exits, pid)
		}
	}
}
