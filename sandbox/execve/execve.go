// Package execve replaces this process with another program, which inherits its files and signals and sets its exit
// code.
package execve

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// Error is a failure to start the program.
type Error struct{ err error }

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// ExitCode is the one that a shell would give: 127 for a program that is not there, and otherwise 126.
func (e *Error) ExitCode() int {
	if errors.Is(e.err, exec.ErrNotFound) || errors.Is(e.err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// Command runs the command in place of this process. It returns only if it fails, with an *Error.
func Command(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return &Error{err}
	}
	err = syscall.Exec(path, command, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) {
		// As with execvp, a file with no #! line is a shell script.
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, command[1:]...), os.Environ())
	}
	return &Error{fmt.Errorf("running %s: %w", path, err)}
}
