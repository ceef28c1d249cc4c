// Package apiserver gives tests a real etcd and kube-apiserver on loopback. The first use on a machine obtains both.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/checkout"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

// startTimeout is generous because test packages compile and run side by side.
const startTimeout = 3 * time.Minute

// Options change what is started.
type Options struct {
	// CRDDirs are directories or files of CRDs to install.
	CRDDirs []string
	// Flags are set on kube-apiserver over envtest's own. Names have no leading dashes.
	Flags map[string]string
}

// Server is a running API server. It has no controllers, so nothing is garbage-collected or scheduled.
type Server struct {
	// Config is an administrator's.
	Config *rest.Config

	env *envtest.Environment
}

// Start starts a server with no CRDs.
func Start() (*Server, error) {
	return StartWith(Options{})
}

// StartWith starts a server and returns when it serves the CRDs.
func StartWith(o Options) (*Server, error) {
	plane, err := controlPlane(context.Background())
	if err != nil {
		return nil, err
	}
	for name, value := range o.Flags {
		plane.APIServer.Configure().Set(name, value)
	}
	env := &envtest.Environment{
		ControlPlane:             plane,
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        o.CRDDirs,
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: startTimeout},
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  startTimeout,
	}
	config, err := env.Start()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the test API server: %w", err), env.Stop())
	}
	return &Server{Config: config, env: env}, nil
}

// Stop ends both processes and removes their data.
func (s *Server) Stop() error {
	return s.env.Stop()
}

// RepoRoot returns the checkout's top directory. It panics outside a checkout, where no test runs.
func RepoRoot() string {
	root, err := checkout.Root()
	if err != nil {
		panic(err)
	}
	return root
}

func controlPlane(ctx context.Context) (envtest.ControlPlane, error) {
	cache, err := parts.OpenHere(os.Stderr)
	if err != nil {
		return envtest.ControlPlane{}, err
	}
	etcd, err := cache.Program(ctx, parts.Etcd, "etcd")
	if err != nil {
		return envtest.ControlPlane{}, err
	}
	server, err := cache.Program(ctx, parts.Super.ControlPlane(), "kube-apiserver")
	if err != nil {
		return envtest.ControlPlane{}, err
	}
	return envtest.ControlPlane{Etcd: &envtest.Etcd{Path: etcd}, APIServer: &envtest.APIServer{Path: server}}, nil
}
