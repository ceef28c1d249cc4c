package rig

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/simulated"
)

// Simulation is a syncer with idle tenants, whose API servers are simulated.
type Simulation struct {
	Syncer  *Syncer
	Tenants []*simulated.Server

	rig      *Rig
	template *simulated.Template
}

// Simulate starts a simulation with no tenants yet.
func (r *Rig) Simulate(ctx context.Context) (*Simulation, error) {
	model, _, err := r.StartPlane(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := load.NewTarget(ctx, model.Admin, metav1.NamespaceDefault); err != nil {
		return nil, err
	}
	// For the controller manager to make the rest of what a new cluster has.
	if err := Sleep(ctx, 10*time.Second); err != nil {
		return nil, err
	}
	s := &Simulation{rig: r}
	if s.template, err = simulated.NewTemplate(model.Admin); err != nil {
		return nil, err
	}
	s.Syncer, err = r.StartSyncer()
	return s, err
}

// Grow adds tenants until there are so many, and returns the syncer's usage once all are ready and it is quiet.
func (s *Simulation) Grow(ctx context.Context, tenants int) (Usage, error) {
	for len(s.Tenants) < tenants {
		tenant := &simulated.Server{Template: s.template}
		if err := s.rig.serveTenant(ctx, fmt.Sprint("simulated-", len(s.Tenants)), tenant); err != nil {
			return Usage{}, err
		}
		s.Tenants = append(s.Tenants, tenant)
	}
	if err := s.rig.AwaitTenants(ctx); err != nil {
		return Usage{}, err
	}
	return s.Syncer.Quiet(ctx)
}

// serveTenant makes known a tenant whose API server is a handler.
func (r *Rig) serveTenant(ctx context.Context, name string, api http.Handler) error {
	address, err := r.allocate(ctx, name)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "443"))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: api}
	r.onClose(server.Close)
	go func() {
		own := filepath.Join(r.Super.dir(), workload.Own)
		r.fail(server.ServeTLS(listener, workload.CertFile(own), workload.KeyFile(own)))
	}()
	return r.register(ctx, name, infrav1.DefaultProfile, address)
}
