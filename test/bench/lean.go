package main

import (
	"context"
	"slices"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

const (
	// leanTenants tenants, or as many namespaces of the plain cluster, each have leanClients clients.
	leanTenants = 4
	leanClients = 8
	leanNodes   = 20
)

// leanRig has room for so many pods and those that warm it up.
func leanRig(pods int) rig.Options {
	return rig.Options{Lean: true, Nodes: max(leanNodes, 2+pods/rig.PodsPerNode)}
}

// lean has the same pods created and deleted in a plain cluster and in tenants, with nothing else running.
func (b *bench) lean(ctx context.Context) error {
	pods := b.pods * 3 / 10
	work := load.Work{Pods: pods, Clients: leanClients, Image: load.Pause}
	return b.withRig(ctx, "lean", leanRig(pods), func(ctx context.Context, r *rig.Rig) error {
		plain, err := r.StartPlainCluster(ctx)
		if err != nil {
			return err
		}
		namespaces, err := warmTargets(ctx, r, slices.Repeat([]*rig.Plane{plain}, leanTenants))
		if err != nil {
			return err
		}
		if _, err := load.Delete(ctx, leanClients, namespaces...); err != nil {
			return err
		}
		direct, err := measureDirect(ctx, plain, work, namespaces)
		if err != nil {
			return err
		}
		directGone, err := load.Delete(ctx, leanClients, namespaces...)
		if err != nil {
			return err
		}

		f, err := startFleet(ctx, r, leanTenants)
		if err != nil {
			return err
		}
		if _, _, err := b.light(ctx, "lean_", namespaces[0], f); err != nil {
			return err
		}
		plain.Stop()
		if _, err := load.Delete(ctx, leanClients, f.targets...); err != nil {
			return err
		}
		nested, err := f.measure(ctx, work)
		if err != nil {
			return err
		}
		b.addCosts("lean_", direct, nested)
		gone, err := load.Delete(ctx, leanClients, f.targets...)
		if err != nil {
			return err
		}
		b.Add("lean_direct_delete_p50_s", directGone.Percentile(50))
		b.Add("lean_delete_p50_s", gone.Percentile(50))
		b.Add("lean_delete_p50_ratio", gone.Percentile(50)/directGone.Percentile(50))
		b.Add("lean_delete_all_ratio", gone.Percentile(100)/directGone.Percentile(100))
		return nil
	})
}
