package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/shard"
)

// maxShards bounds the leases that a standby polls.
const maxShards = 100

// candidacy checks the flags. The candidate has yet to get its Leases.
func candidacy(d *daemon.Daemon, o options) (shard.Candidate, error) {
	host, _ := os.Hostname()
	c := shard.Candidate{Election: d.Election, Identity: cmp.Or(os.Getenv("POD_NAME"), host) + "_" + string(uuid.NewUUID()), Shards: []string{o.Shard}}
	if !pflag.CommandLine.Changed("leader-elect-lease-duration") {
		c.LeaseDuration = max(c.LeaseDuration, 4*c.RetryPeriod)
	}
	switch {
	case o.shards < 1 || o.shards > maxShards:
		return c, fmt.Errorf("--shards must be from 1 to %d", maxShards)
	case o.shards > 1 && (!c.Enabled || pflag.CommandLine.Changed("shard")):
		return c, errors.New("--shards needs --leader-elect, and cannot go with --shard")
	case c.Enabled && (c.RetryPeriod <= 0 || min(c.LeaseDuration, c.RenewDeadline) <= c.RetryPeriod):
		return c, errors.New("--leader-elect-retry-period must be above zero, and below the lease's duration and the renew deadline")
	case pflag.CommandLine.Changed("shard"):
		return c, nil
	}
	c.Shards, c.Open = nil, true
	for i := range o.shards {
		c.Shards = append(c.Shards, strconv.Itoa(i))
	}
	return c, nil
}

// runElected serves the webhook at once, and a shard from when one is won. To lose it ends the process.
func runElected(ctx context.Context, mgr ctrl.Manager, o syncer.Options, c shard.Candidate) error {
	api, err := coordinationclient.NewForConfig(mgr.GetConfig())
	if err != nil {
		return err
	}
	c.Leases = api.Leases(o.Namespace)
	var won atomic.Pointer[shard.Term]
	lead := manager.RunnableFunc(func(ctx context.Context) error {
		replica := &standby{mgr: mgr, options: o}
		term, err := replica.campaign(ctx, c)
		if err != nil {
			return err
		}
		won.Store(term)
		ctrl.Log.Info("Leading", "shard", term.Shard)
		if err := replica.lead(ctx, term); err != nil {
			return err
		}
		return term.Keep(ctx)
	})
	if err := errors.Join(syncer.Serve(ctx, mgr, o), mgr.Add(lead)); err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil || won.Load() == nil {
		return err
	}
	return won.Load().Resign(context.WithoutCancel(ctx))
}
