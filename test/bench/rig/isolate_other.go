//go:build !linux

package rig

import (
	"errors"
	"os/exec"
	"syscall"
)

var errLinux = errors.New("the benchmark needs Linux")

// Isolate needs Linux.
func Isolate(*exec.Cmd) error { return errLinux }

// Enter needs Linux.
func Enter(string) error { return errLinux }

func child() *syscall.SysProcAttr { return nil }
