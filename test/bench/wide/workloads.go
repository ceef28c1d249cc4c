package wide

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

const (
	chart         = "test/bench/wide/chart"
	objectsPerApp = 5
)

// Helm times an install until its pods are ready.
func (t Timer) Helm(ctx context.Context, s *supercluster.Super) error {
	p, err := startPair(ctx, s, "helm")
	if err != nil {
		return err
	}
	for _, objects := range sizes(200) {
		values := fmt.Sprintf("--set=apps=%d,image=%s", objects/objectsPerApp, load.Pause)
		if err := t.compareIn(p, "helm install --wait", fmt.Sprint(objects, " objects"), func(c supercluster.Cluster) (time.Duration, error) {
			began := time.Now()
			if err := c.Helm(ctx, "install", "apps", chart, values, "--wait", kubectl.Timeout); err != nil {
				return 0, err
			}
			took := time.Since(began)
			// In the foreground, so that no pod is still stopping during the next install.
			return took, c.Helm(ctx, "uninstall", "apps", "--cascade=foreground", "--wait", kubectl.Timeout)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Service times the creation of one more.
func (t Timer) Service(ctx context.Context, s *supercluster.Super) error {
	p, err := startPair(ctx, s, "services")
	if err != nil {
		return err
	}
	made := 0
	for _, services := range sizes(400) {
		var manifest strings.Builder
		for ; made < services; made++ {
			fmt.Fprintf(&manifest, "---\n{apiVersion: v1, kind: Service, metadata: {name: web-%d}, spec: {selector: {app: web-%[1]d}, ports: [{port: 80}]}}\n", made)
		}
		if err := p.each(func(c supercluster.Cluster) error { return c.Create(ctx, manifest.String()) }); err != nil {
			return err
		}
		if err := t.compareIn(p, "create service", fmt.Sprint(services, " Services"), func(c supercluster.Cluster) (time.Duration, error) {
			name := "more-" + rand.String(5)
			return c.Time(ctx, "create", "service", "clusterip", name, "--tcp=80")
		}); err != nil {
			return err
		}
	}
	return nil
}
