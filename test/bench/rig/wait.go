package rig

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Sleep returns early, with the cause, if the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// until tries until there is no error, and says which was the last if that never happens.
func until(ctx context.Context, what string, try func(context.Context) error) (last error) {
	if wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 15*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	}) != nil {
		return errors.Join(fmt.Errorf("waiting for %s: %w", what, last), context.Cause(ctx))
	}
	return nil
}
