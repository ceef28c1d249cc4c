package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// Process is a running program.
type Process struct {
	Name  string
	cmd   *exec.Cmd
	ended context.Context
	// release says that its end is intended.
	release func() bool
}

// start runs a program until the rig stops. If it ends by itself, so does the rig's context.
func (r *Rig) start(name string, env []string, command ...string) (*Process, error) {
	log, err := os.OpenFile(filepath.Join(r.Logs, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append([]string{"HOME=" + r.dir}, env...), log, log, child()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended, end := context.WithCancel(context.Background())
	p := &Process{Name: name, cmd: cmd, ended: ended}
	p.release = context.AfterFunc(ended, func() { r.fail(fmt.Errorf("%s has ended; see %s", name, log.Name())) })
	go func() {
		_ = cmd.Wait()
		end()
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes = append(r.processes, p)
	return p, nil
}

// End sends a signal and waits for the process to exit.
func (p *Process) End(signal os.Signal) {
	p.release()
	_ = p.cmd.Process.Signal(signal)
	<-p.ended.Done()
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Usage is what processes have used.
type Usage struct {
	CPU time.Duration
	// Memory is resident and anonymous, in bytes.
	Memory float64
}

// Since returns the growth from an earlier reading.
func (u Usage) Since(before Usage) Usage { return Usage{u.CPU - before.CPU, u.Memory - before.Memory} }

// Measure returns the sum over the processes with those ids.
func Measure(pids ...int) (sum Usage, err error) {
	for _, pid := range pids {
		proc, err := procfs.NewProc(pid)
		if err != nil {
			return sum, err
		}
		stat, err := proc.Stat()
		if err != nil {
			return sum, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return sum, err
		}
		sum.CPU += time.Duration(stat.CPUTime() * float64(time.Second))
		sum.Memory += float64(status.RssAnon)
	}
	return sum, nil
}

// PIDs returns the processes' ids.
func PIDs(processes ...*Process) (pids []int) {
	for _, p := range processes {
		pids = append(pids, p.PID())
	}
	return pids
}
