// Package rig runs a super cluster with simulated nodes, its tenants and the syncer's own binary as plain processes, on a
// network that has nothing else.
package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/enforcing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

const (
	superIP      = "10.0.0.1"
	superService = "10.96.0.1"
	services     = "10.96.0.0/16"
	plainIP      = "10.0.0.3"
	plainService = "10.0.0.4"
	webhookIP    = "10.0.0.2"
	webhookHost  = "nested-syncer." + installed.Namespace + ".svc"
	// kwokStages is the key in Programs of kwok's own directory of stages.
	kwokStages = "stages"
)

// Programs holds the path of each, by its name.
type Programs map[string]string

// Obtain gets the programs that are not the product's. It needs the host's network.
func Obtain(ctx context.Context, cache parts.Cache) (Programs, error) {
	source, err := cache.Source(ctx, parts.Kwok, "sigs.k8s.io/kwok")
	programs := Programs{kwokStages: filepath.Join(source, "kustomize/stage")}
	for _, part := range []parts.Part{parts.Etcd, parts.Super.ControlPlane(), parts.Super.Kubectl(), parts.Kwok} {
		for name := range part.Programs {
			if err == nil {
				programs[name], err = cache.Program(ctx, part, name)
			}
		}
	}
	return programs, err
}

// Options say what a rig is made of.
type Options struct {
	// Programs are those of Obtain, "syncer" and "kubectl-nested".
	Programs Programs
	// Scratch holds its data while it runs. Logs stay.
	Scratch, Logs string
	Nodes         int
	// Lean leaves out all that a pod can start without: controller managers, kwok, fsync, audit logs, the syncer's RBAC
	// and the product's tuning of Go's runtime.
	Lean bool
}

// Rig is a super cluster with the provider's objects in it.
type Rig struct {
	Options
	Super  *Plane
	Client client.Client
	// Start is how long the super cluster's stock processes took to show a default ServiceAccount.
	Start time.Duration

	dir       string
	authority *certs.Authority
	fail      context.CancelCauseFunc

	mu        sync.Mutex
	processes []*Process
	closers   []func() error
	syncers   []*Syncer
	planes    int
}

// With runs work on a new rig, and removes the rig.
func With(ctx context.Context, o Options, work func(context.Context, *Rig) error) (err error) {
	r := &Rig{Options: o}
	ctx, r.fail = context.WithCancelCause(ctx)
	if r.dir, err = os.MkdirTemp(o.Scratch, "rig-"); err != nil {
		return err
	}
	if err = errors.Join(os.MkdirAll(o.Logs, 0o755), r.startSuper(ctx)); err == nil {
		err = work(ctx, r)
	}
	err = errors.Join(err, context.Cause(ctx))
	r.fail(nil)
	for _, p := range slices.Backward(r.processes) {
		p.End(os.Kill)
	}
	for _, end := range r.closers {
		err = errors.Join(err, end())
	}
	return errors.Join(err, os.RemoveAll(r.dir))
}

func (r *Rig) startSuper(ctx context.Context) (err error) {
	if r.authority, err = certs.NewAuthority("bench"); err != nil {
		return err
	}
	r.Super = &Plane{Name: "super", rig: r, ip: superIP, stock: true}
	began := time.Now()
	if err := r.Super.start(ctx, superService); err != nil {
		return err
	}
	if _, err := load.NewTarget(ctx, r.Super.Admin, metav1.NamespaceDefault); err != nil {
		return err
	}
	r.Start = time.Since(began)
	provider, err := installed.On(ctx, r.Super.Admin)
	if err != nil {
		return err
	}
	r.Client = provider.Admin
	for _, profile := range infrav1.ShippedProfiles() {
		err = errors.Join(err, r.Client.Create(ctx, &profile))
	}
	// The simulated nodes have no CNI, and an isolated tenant starts no pod until the syncer's probe finds one.
	agent, failure := enforcing.Start(ctx, r.Client, installed.Namespace)
	if failure != nil {
		return errors.Join(err, failure)
	}
	r.onClose(func() error {
		agent.Close()
		return nil
	})
	return errors.Join(err, r.Super.startNodes(ctx), r.serveWebhook())
}

// StartPlainCluster starts a cluster that is like the super cluster, but has nothing of the provider in it.
func (r *Rig) StartPlainCluster(ctx context.Context) (*Plane, error) {
	p := &Plane{Name: "plain", rig: r, ip: plainIP, stock: true}
	if err := p.start(ctx, plainService); err != nil {
		return nil, err
	}
	return p, p.startNodes(ctx)
}

func (r *Rig) onClose(end func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closers = append(r.closers, end)
}
