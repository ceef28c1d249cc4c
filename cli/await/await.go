// Package await polls for a change to complete, as --wait does, and prints its progress.
package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
)

// polls are frequent in the first seconds, within which most waits end, and then slow down to one a second.
var polls = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.01, Steps: math.MaxInt32, Cap: time.Second}

// A check returns one of these errors, wrapped or not, to end a wait that can no longer succeed.
var (
	ErrGone   = errors.New("it was deleted")
	ErrFailed = errors.New("it failed")
)

// Progress is the result of one check. The zero value means that the wait is over.
type Progress struct {
	// Lines describe the current state. Each is printed when it appears.
	Lines []string
	// Blocker is the most specific reason why the wait goes on. It is empty when the wait is over.
	Blocker string
}

// InPhase returns the Progress of something that is still in a phase. An empty phase is shown as Pending.
func InPhase(phase, detail string) Progress {
	return BlockedBy(message.Join(cmp.Or(phase, "Pending"), detail))
}

// BlockedBy returns a Progress whose only line is also its blocker.
func BlockedBy(line string) Progress { return Progress{Lines: []string{line}, Blocker: line} }

// Waiter waits for things, each for at most Timeout, and prints their progress to Out.
type Waiter struct {
	Out     io.Writer
	Timeout time.Duration
}

// Until calls check until it reports no blocker. The goal completes the phrase "waiting for". Errors are retried, so that the
// wait outlasts an outage of the super cluster, except for ErrGone, ErrFailed and a denial of access.
func (w Waiter) Until(ctx context.Context, goal string, check func(context.Context) (Progress, error)) error {
	start := time.Now()
	last := Progress{Blocker: "the super cluster did not answer"}
	limited, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	err := polls.DelayFunc().Until(limited, true, true, func(ctx context.Context) (bool, error) {
		current, err := check(ctx)
		switch {
		case errors.Is(err, ErrGone), errors.Is(err, ErrFailed), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return false, err
		case err != nil && ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil:
			current = BlockedBy(err.Error())
		}
		for _, line := range current.Lines {
			if !slices.Contains(last.Lines, line) {
				_, _ = fmt.Fprintf(w.Out, "%4ds  %s\n", int(time.Since(start).Seconds()), line)
			}
		}
		last = current
		return current.Blocker == "", nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted while waiting for %s, which goes on: %s", goal, last.Blocker)
	case wait.Interrupted(err):
		return fmt.Errorf("gave up after %s waiting for %s: %s", w.Timeout, goal, last.Blocker)
	}
	return fmt.Errorf("waiting for %s: %w", goal, err)
}
