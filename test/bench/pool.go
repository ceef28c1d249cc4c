package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/supercluster"
)

const poolManifest = `{apiVersion: controlplane.cluster.x-k8s.io/v1alpha1, kind: TenantPool, metadata: {name: ready},
  spec: {size: 1, template: {spec: {version: %s}}}}`

// pool times a claim, in units of a plain pod's start. Each run begins with a full pool.
func (b *bench) pool(ctx context.Context, s *supercluster.Super) error {
	if err := s.Create(ctx, fmt.Sprintf(poolManifest, parts.Super.Version)); err != nil {
		return err
	}
	err := b.repeat(func(run int) error {
		if err := s.Run(ctx, "wait", "--for=condition=Ready", "tenantpool/ready", kubectl.Timeout); err != nil {
			return err
		}
		unit, err := podStart(ctx, s.Target)
		if err != nil {
			return err
		}
		name := fmt.Sprint("claim-", run)
		took, err := timeClaim(ctx, s, name)
		if err != nil {
			return err
		}
		b.Add("pool_claim_s", took.Seconds())
		b.Add("pool_claim_units", took.Seconds()/unit)
		return s.Purge(ctx, name)
	})
	return errors.Join(err, s.Run(ctx, "delete", "tenantpool/ready"))
}

// timeClaim runs the three commands by which a user gets from nothing to an answer from a new tenant.
func timeClaim(ctx context.Context, s *supercluster.Super, name string) (time.Duration, error) {
	began := time.Now()
	if err := s.CreateTenant(ctx, name, "--pool=ready"); err != nil {
		return 0, err
	}
	tenant, err := s.SaveKubeconfig(ctx, name)
	if err != nil {
		return 0, err
	}
	err = tenant.Run(ctx, "get", "pods")
	return time.Since(began), err
}
