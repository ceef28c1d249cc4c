package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/keeper"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Stop ends whatever is left of the cluster, and removes the files that only the driver can.
func (d Driver) Stop(ctx context.Context) error {
	if d.entered() {
		return errors.New("a sandbox cannot be removed by a command that runs in it")
	}
	if err := keeper.Stop(ctx, d.Dir.Keeper()); err != nil {
		return err
	}
	if err := keeper.Stop(ctx, d.Dir.Hub()); err != nil {
		return err
	}
	// After a crash, processes may still be writing in the moment before the kernel has ended them all.
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		last = d.removeInside(ctx)
		return last == nil, nil
	})
	if err != nil {
		return errors.Join(last, err)
	}
	return nil
}

// removeInside goes back into a user namespace if need be, as an ordinary user may not touch its other ids' files.
func (d Driver) removeInside(ctx context.Context) error {
	if err := os.RemoveAll(d.Dir.Inside()); err == nil || os.Geteuid() == 0 {
		return err
	}
	mapping, err := userns.ForCaller()
	if err != nil {
		return err
	}
	var output bytes.Buffer
	rm := exec.CommandContext(ctx, "rm", "-rf", "--", d.Dir.Inside())
	rm.Stdout, rm.Stderr = &output, &output
	if err := mapping.Start(rm, 0); err != nil {
		return err
	}
	if err := rm.Wait(); err != nil {
		return fmt.Errorf("removing %s: %w: %s", d.Dir.Inside(), err, &output)
	}
	return nil
}
