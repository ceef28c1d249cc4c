package wide

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

// step is an operation on a control plane, as the commands that a user gives for it.
type step struct {
	name     string
	commands [][]string
}

// Backup times a backup to a volume, and its restore in place.
func (t Timer) Backup(ctx context.Context, s *supercluster.Super) error {
	const claim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	return t.onNewTenants(ctx, s, parts.Super, func(tenant string) ([]step, error) {
		// A claim is bound near its first tenant's etcd, so each tenant has its own.
		return []step{
			{"nested backup", [][]string{{"nested", "backup", tenant, "--claim=" + tenant, "--name=" + tenant, "--wait", kubectl.Timeout}}},
			{"nested restore --in-place", [][]string{{"nested", "restore", tenant, "--from=" + tenant, "--in-place", "--wait", kubectl.Timeout}}},
		}, s.Create(ctx, fmt.Sprintf(claim, tenant))
	})
}

// Rotate times a rotation of all keys, until the new ones sign.
func (t Timer) Rotate(ctx context.Context, s *supercluster.Super) error {
	return t.onNewTenants(ctx, s, parts.Super, func(tenant string) ([]step, error) {
		return []step{{"nested rotate", [][]string{{"nested", "rotate", tenant, "--ca", "--service-account-key", "--wait", kubectl.Timeout}}}}, nil
	})
}

// Upgrade times one from the oldest minor version to the next.
func (t Timer) Upgrade(ctx context.Context, s *supercluster.Super) error {
	return t.onNewTenants(ctx, s, parts.Oldest, func(tenant string) ([]step, error) {
		controlPlane, version := "nestedcontrolplane/"+tenant, parts.Super.Version
		return []step{{"upgrade", [][]string{
			{"patch", controlPlane, "--type=merge", "--patch=spec: {version: " + version + "}"},
			{"wait", controlPlane, "--for=jsonpath={.status.version}=" + version, kubectl.Timeout},
			{"wait", controlPlane, "--for=condition=RollingOut=false", kubectl.Timeout},
			{"wait", controlPlane, "--for=condition=Ready", kubectl.Timeout},
		}}}, nil
	})
}

// onNewTenants takes a tenant for each run, as an upgrade or a rotation cannot follow another at once.
func (t Timer) onNewTenants(ctx context.Context, s *supercluster.Super, release parts.Kubernetes, prepare func(tenant string) ([]step, error)) error {
	for _, objects := range sizes(2000) {
		for range t.Runs {
			name := "tenant-" + strings.ToLower(rand.Text()[:6])
			tenant, err := s.StartTenant(ctx, name, "--version="+release.Version)
			if err != nil {
				return err
			}
			steps, err := prepare(name)
			if err = errors.Join(err, fill(ctx, tenant, objects)); err != nil {
				return err
			}
			for _, next := range steps {
				began := time.Now()
				if err := s.RunEach(ctx, next.commands...); err != nil {
					return err
				}
				t.Results.AddTiming(next.name, fmt.Sprint(objects, " objects"), time.Since(began), 0)
			}
			if err := s.Purge(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill creates ConfigMaps of 8 KiB that do not compress.
func fill(ctx context.Context, tenant supercluster.Cluster, objects int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range objects {
		group.Go(func() error {
			data := make([]byte, 8<<10)
			_, _ = rand.Read(data)
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("data-", i)}, BinaryData: map[string][]byte{"data": data}}
			_, err := tenant.Target.API.ConfigMaps(tenant.Namespace).Create(ctx, object, metav1.CreateOptions{})
			return err
		})
	}
	return group.Wait()
}
