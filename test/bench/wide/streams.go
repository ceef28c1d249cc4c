package wide

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

// Streams times logs and cp.
func (t Timer) Streams(ctx context.Context, s *supercluster.Super) error {
	p, err := startPair(ctx, s, "streams")
	if err != nil {
		return err
	}
	return errors.Join(t.logs(ctx, p), t.cp(ctx, p, filepath.Join(s.Scratch, "file")))
}

func (t Timer) logs(ctx context.Context, p pair) error {
	// More would not fit into the 10 MiB at which a kubelet starts a new file.
	for _, lines := range sizes(100_000) {
		pod := fmt.Sprint("logs-", lines)
		script := fmt.Sprintf(`seq %d | sed 's|^|GET /shop/basket 200 request=|'`, lines)
		if err := p.each(func(c supercluster.Cluster) error {
			return c.RunEach(ctx,
				[]string{"run", pod, "--image=" + supercluster.Busybox, "--restart=Never", "--", "sh", "-c", script},
				[]string{"wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/" + pod, kubectl.Timeout},
			)
		}); err != nil {
			return err
		}
		if err := t.compareIn(p, "logs", fmt.Sprint(lines, " lines"), func(c supercluster.Cluster) (time.Duration, error) {
			var log strings.Builder
			c.Out = &log
			took, err := c.Time(ctx, "logs", pod)
			read := strings.Count(log.String(), "\n")
			if err == nil && read != lines {
				err = fmt.Errorf("read %d lines with %s", read, c.Kubeconfig)
			}
			return took, err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (t Timer) cp(ctx context.Context, p pair, local string) error {
	const pod, remote = "files", "files:file"
	if err := p.each(func(c supercluster.Cluster) error { return c.StartShell(ctx, pod) }); err != nil {
		return err
	}
	for _, mib := range sizes(100) {
		content, size := make([]byte, mib<<20), fmt.Sprint(mib, " MiB")
		_, _ = rand.Read(content)
		if err := os.WriteFile(local, content, 0o600); err != nil {
			return err
		}
		if err := t.compareIn(p, "cp to a pod", size, func(c supercluster.Cluster) (time.Duration, error) {
			return c.Time(ctx, "cp", local, remote)
		}); err != nil {
			return err
		}
		if err := t.compareIn(p, "cp from a pod", size, func(c supercluster.Cluster) (time.Duration, error) {
			if err := os.Remove(local); err != nil {
				return 0, err
			}
			// Kubernetes can drop a stream's last buffers.
			took, err := c.Time(ctx, "cp", remote, local, "--retries=2")
			back, readErr := os.ReadFile(local)
			if err = errors.Join(err, readErr); err == nil && !bytes.Equal(back, content) {
				err = fmt.Errorf("the file came back changed with %s", c.Kubeconfig)
			}
			return took, err
		}); err != nil {
			return err
		}
	}
	return nil
}
