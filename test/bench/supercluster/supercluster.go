// Package supercluster makes and uses tenants in a sandbox's super cluster, with the commands that a user has.
package supercluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

// Cluster is the benchmark's namespace in the super cluster or in a tenant.
type Cluster struct {
	kubectl.CLI
	Target load.Target
}

// open makes the namespace, and returns when it can have pods.
func open(ctx context.Context, cli kubectl.CLI) (Cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", cli.Kubeconfig)
	if err != nil {
		return Cluster{}, err
	}
	target, err := load.NewTarget(ctx, config, cli.Namespace)
	return Cluster{cli, target}, err
}

// Super is the cluster that KUBECONFIG names.
type Super struct {
	Cluster
	// Scratch is a directory for kubeconfigs and other files.
	Scratch string

	mu      sync.Mutex
	tenants []string
}

// With runs work in a new namespace, and then purges the tenants that it has made and deletes the namespace.
func With(ctx context.Context, namespace, scratch string, work func(*Super) error) error {
	cluster, err := open(ctx, kubectl.CLI{Kubeconfig: os.Getenv("KUBECONFIG"), Namespace: namespace})
	if err != nil {
		return err
	}
	s := &Super{Cluster: cluster, Scratch: scratch}
	err = work(s)
	var purges errgroup.Group
	for _, name := range s.tenants {
		purges.Go(func() error { return s.Run(ctx, purge(name)...) })
	}
	return errors.Join(err, purges.Wait(), s.Run(ctx, "delete", "namespace", namespace, kubectl.Timeout))
}

// SaveKubeconfig saves a tenant's kubeconfig, and returns kubectl for the tenant.
func (s *Super) SaveKubeconfig(ctx context.Context, name string) (kubectl.CLI, error) {
	tenant := kubectl.CLI{Kubeconfig: filepath.Join(s.Scratch, name+".kubeconfig"), Namespace: s.Namespace}
	text, err := s.Output(ctx, "nested", "kubeconfig", name)
	if err != nil {
		return tenant, err
	}
	return tenant, os.WriteFile(tenant.Kubeconfig, []byte(text), 0o600)
}

// Connect is like SaveKubeconfig, and also makes the namespace in the tenant.
func (s *Super) Connect(ctx context.Context, name string) (Cluster, error) {
	cli, err := s.SaveKubeconfig(ctx, name)
	if err != nil {
		return Cluster{}, err
	}
	return open(ctx, cli)
}
